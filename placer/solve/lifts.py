"""Copies of a scenario with one kind of limit loosened, for the diagnosis."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from placer.candidates import prices
from placer.physics.serving import least_gpus
from placer.scenario.model import Scenario

# In place of no limit, for fields that must have one.
AMPLE_MS = 1e7
LEAST_EFFICIENCY = 0.01


def _edited(
    scenario: Scenario, tables: tuple[str, ...], edit: Callable[[Any], Mapping[str, object]]
) -> Scenario:
    rows = {
        table: tuple(row.model_copy(update=edit(row)) for row in getattr(scenario, table)) for table in tables
    }
    return scenario.model_copy(update=rows)


@dataclass(frozen=True)
class Threshold:
    """A limit that is one number on each of some rows."""

    tables: tuple[str, ...]
    field: str
    lifted: float | None
    sign: int = 1
    """+1 where a larger number is looser."""

    def __call__(self, scenario: Scenario) -> Scenario:
        return self.loosened(scenario, dict.fromkeys(self.limits(scenario), math.inf))

    def limits(self, scenario: Scenario) -> dict[str, float]:
        rows = (row for table in self.tables for row in getattr(scenario, table))
        return {row.id: limit for row in rows if (limit := getattr(row, self.field)) is not None}

    def loosened(self, scenario: Scenario, by: Mapping[str, float]) -> Scenario:
        def edit(row: Any) -> dict[str, object]:
            if row.id not in by or (limit := getattr(row, self.field)) is None:
                return {}
            if by[row.id] == math.inf:
                return {self.field: self.lifted}
            return {self.field: round(limit + by[row.id]) if self.whole else limit + self.sign * by[row.id]}

        return _edited(scenario, self.tables, edit)

    @property
    def whole(self) -> bool:
        return isinstance(self.lifted, int)


def workload_it_mw(scenario: Scenario) -> float:
    """The least that all workloads draw together."""
    training = sum(job.gpus * prices.gpu_mw(scenario, job) for job in scenario.training)
    serving = sum(
        sum(least_gpus(scenario, each)) * prices.gpu_mw(scenario, each) for each in scenario.inference
    )
    return training + serving + sum(load.it_mw for load in scenario.loads)


def _power(scenario: Scenario) -> Scenario:
    # The spare MW are for optics.
    it_mw = 1.01 * workload_it_mw(scenario) + 10
    return _edited(
        scenario, ("campuses",), lambda campus: {"power_mw": max(campus.power_mw, it_mw * campus.pue)}
    )


def _diversity(scenario: Scenario) -> Scenario:
    lifted = _edited(scenario, ("training", "inference", "flows"), lambda _: {"survive_fraction": 0})
    return lifted.model_copy(update={"policy": scenario.policy.model_copy(update={"survive_fraction": 0})})


def _reach(scenario: Scenario) -> Scenario:
    endless = {"reach_km": None, "required_osnr_db": None, "max_dispersion_ps_per_nm": None}
    return _edited(
        _edited(scenario, ("optics",), lambda _: endless), ("line_systems",), lambda _: {"max_spans": None}
    )


def _unset(tables: tuple[str, ...], field: str) -> Callable[[Scenario], Scenario]:
    return lambda scenario: _edited(scenario, tables, lambda _: {field: None})


LIFTS: Mapping[str, Callable[[Scenario], Scenario]] = {
    "rtt": Threshold(("flows", "training"), "max_rtt_ms", None),
    "fiber_pairs": _unset(("routes",), "fiber_pairs"),
    "hut_racks": _unset(("routes",), "hut_racks"),
    "lease_count": _unset(("leases",), "max_count"),
    "tpot": Threshold(("inference",), "tpot_ms", AMPLE_MS),
    "user_rtt": Threshold(("inference",), "max_user_rtt_ms", None),
    "ttft": Threshold(("inference",), "ttft_ms", AMPLE_MS),
    "efficiency": Threshold(("training",), "min_efficiency", LEAST_EFFICIENCY, -1),
    "efficiency_after_failure": Threshold(("training",), "min_efficiency_after_failure", None, -1),
    "jitter": Threshold(("training",), "max_jitter_us", None),
    "delay_spread": Threshold(("training",), "max_delay_spread_ms", None),
    "max_campuses": Threshold(("training",), "max_campuses", 16),
    "reach": _reach,
    "diversity": _diversity,
    "power": _power,
    "allowed_campuses": _unset(("training", "inference", "loads"), "campuses"),
}
"""By the checker's name for each limit, in the order in which they are reported."""

"""Copies of a scenario with one kind of limit loosened, for the diagnosis."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from placer.candidates import prices
from placer.physics.serving import least_gpus
from placer.plan.rows import Finding
from placer.scenario.model import Scenario
from placer.scenario.sites import Campus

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
                looser = self.lifted is None or self.sign * self.lifted > self.sign * limit
                return {self.field: self.lifted} if looser else {}
            return {self.field: round(limit + by[row.id]) if self.whole else limit + self.sign * by[row.id]}

        return _edited(scenario, self.tables, edit)

    @property
    def whole(self) -> bool:
        return isinstance(self.lifted, int)


@dataclass(frozen=True)
class Supply:
    """A limit on how much of something a row has to give."""

    table: str
    field: str
    unit: str
    ample: Callable[[Scenario, Any], float | None] = lambda *_: None

    def __call__(self, scenario: Scenario) -> Scenario:
        return _edited(scenario, (self.table,), lambda row: {self.field: self.ample(scenario, row)})

    def limits(self, scenario: Scenario) -> dict[str, float]:
        return {row.id: getattr(row, self.field) for row in getattr(scenario, self.table)}

    def loosened(self, scenario: Scenario, by: Mapping[str, float]) -> Scenario:
        def edit(row: Any) -> dict[str, object]:
            limit = getattr(row, self.field)
            return {self.field: type(limit)(limit + by[row.id])} if row.id in by else {}

        return _edited(scenario, (self.table,), edit)


def with_room_for(scenario: Scenario, kind: str, findings: Sequence[Finding]) -> Scenario:
    """Loosened by the findings' shortfalls, or lifted where this kind has no amount."""
    lift = LIFTS[kind]
    if isinstance(lift, Threshold | Supply):
        return lift.loosened(scenario, {each.subject: each.shortfall or 0 for each in findings})
    return lift(scenario)


def offered_it_mw(scenario: Scenario) -> float:
    return sum(campus.power_mw / campus.pue for campus in scenario.campuses)


def workload_it_mw(scenario: Scenario) -> float:
    """The least that all workloads draw together."""
    training = sum(job.gpus * prices.gpu_mw(scenario, job) for job in scenario.training)
    serving = sum(
        sum(least_gpus(scenario, each)) * prices.gpu_mw(scenario, each) for each in scenario.inference
    )
    return training + serving + sum(load.it_mw for load in scenario.loads)


def _ample_mw(scenario: Scenario, campus: Campus) -> float:
    # The spare MW are for optics.
    return max(campus.power_mw, (1.01 * workload_it_mw(scenario) + 10) * campus.pue)


def _diversity(scenario: Scenario) -> Scenario:
    lifted = _edited(scenario, ("training", "inference", "flows"), lambda _: {"survive_fraction": 0})
    return lifted.model_copy(update={"policy": scenario.policy.model_copy(update={"survive_fraction": 0})})


def _reach(scenario: Scenario) -> Scenario:
    endless = {"reach_km": None, "required_osnr_db": None, "max_dispersion_ps_per_nm": None}
    return _edited(
        _edited(scenario, ("optics",), lambda _: endless), ("line_systems",), lambda _: {"max_spans": None}
    )


def _allowed_campuses(scenario: Scenario) -> Scenario:
    return _edited(scenario, ("training", "inference", "loads"), lambda _: {"campuses": None})


LIFTS: Mapping[str, Callable[[Scenario], Scenario]] = {
    "rtt": Threshold(("flows", "training"), "max_rtt_ms", None),
    "fiber_pairs": Supply("routes", "fiber_pairs", "pairs"),
    "hut_racks": Supply("routes", "hut_racks", "racks"),
    "lease_count": Supply("leases", "max_count", "wavelengths"),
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
    "power": Supply("campuses", "power_mw", "MW", _ample_mw),
    "allowed_campuses": _allowed_campuses,
}
"""By the checker's name for each limit, in the order in which they are reported."""

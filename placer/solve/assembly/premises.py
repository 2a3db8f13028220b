"""What a design has at each campus: the least that its work, its past and its blind orders call for."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from placer.candidates.horizon import Horizon
from placer.scenario.sites import Campus
from placer.scenario.timeline import Moment
from placer.scenario.workloads import GpuWorkload
from placer.solve.assembly.design import Design, Designs


@dataclass(frozen=True)
class Premises:
    peak_it_mw: float
    mean_it_mw: float
    has_hosted: bool
    is_open: bool
    gpus: Mapping[str, int]
    contracted_mw: float | None


def premises_of(horizon: Horizon, designs: Designs) -> dict[Moment, dict[str, Premises]]:
    found: dict[Moment, dict[str, Premises]] = {moment: {} for moment in horizon.moments}
    for campus in horizon.scenario.campuses:
        for moment, premises in _over_time(horizon, designs.moments, campus).items():
            found[moment][campus.id] = premises
    return found


def _over_time(horizon: Horizon, designs: Mapping[Moment, Design], campus: Campus) -> dict[Moment, Premises]:
    drawn = {moment: _it_mw(moment, design, campus.id) for moment, design in designs.items()}
    hosts = {
        moment: any(each.campus == campus.id for each in design.placed) for moment, design in designs.items()
    }
    hosted = _held(horizon, hosts, campus.already_open, None)
    opened = _held(horizon, hosts, campus.already_open, campus.lead_time_months)
    needed_mw = {moment: _in_blocks(campus, campus.pue * peak_mw) for moment, (peak_mw, _) in drawn.items()}
    contracted = _held(horizon, needed_mw, campus.contracted_mw, campus.lead_time_months)
    wanted = {moment: _gpus(moment, design, campus.id) for moment, design in designs.items()}
    fleets = {
        each.id: _held(
            horizon,
            {moment: gpus[each.id] for moment, gpus in wanted.items()},
            campus.installed_gpus.get(each.id, 0),
            each.lead_time_months,
        )
        for each in horizon.scenario.accelerators
    }
    return {
        moment: Premises(
            *drawn[moment],
            bool(hosted[moment]),
            bool(opened[moment]),
            {name: int(owned[moment]) for name, owned in fleets.items() if owned[moment]},
            contracted[moment] if campus.take_or_pay_fraction or campus.block_mw else None,
        )
        for moment in designs
    }


def _held(
    horizon: Horizon, needed: Mapping[Moment, float], at_first: float, lead_time_months: float | None
) -> dict[Moment, float]:
    """The running maximum, also over all futures while orders are blind."""
    least = dict(needed)
    for moments in [] if lead_time_months is None else horizon.blind(lead_time_months):
        least |= dict.fromkeys(moments, max(needed[moment] for moment in moments))
    held: dict[Moment, float] = {}
    for moment in horizon.moments:
        held[moment] = max(least[moment], held[moment.previous] if moment.previous else at_first)
    return held


def _it_mw(moment: Moment, design: Design, campus: str) -> tuple[float, float]:
    """At the peak, and on average."""
    optics_mw = sum(
        hop.wavelengths * hop.offer.watts / 1e6 for hop in design.hops if campus in hop.stretch.ends
    )
    here, workloads = (
        [each for each in design.placed if each.campus == campus],
        moment.scenario.index.workloads,
    )
    mean_mw = sum(each.it_mw * workloads[each.workload].average_draw for each in here)
    return sum(each.it_mw for each in here) + optics_mw, mean_mw + optics_mw


def _in_blocks(campus: Campus, mw: float) -> float:
    if not campus.block_mw:
        return mw
    return campus.contracted_mw + campus.block_mw * math.ceil(
        (mw - campus.contracted_mw) / campus.block_mw - 1e-7
    )


def _gpus(moment: Moment, design: Design, campus: str) -> Counter[str]:
    """Those in use, or more where the design buys ahead."""
    used: Counter[str] = Counter()
    for placed in design.placed:
        workload = moment.scenario.index.workloads[placed.workload]
        if placed.campus == campus and isinstance(workload, GpuWorkload):
            used[workload.accelerator] += placed.gpus
    return used | Counter({name: gpus for (name, place), gpus in design.fleets.items() if place == campus})

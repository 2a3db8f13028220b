"""The usual practice, to compare with: the cheapest power that can work, then the best network for it."""

from contextlib import suppress

from placer.candidates.survey import all_groups
from placer.milp.goals import CheapestPower, PowerSettled, power_usd
from placer.milp.relaxed import Sketch
from placer.solve.clock import Stop
from placer.solve.incumbent import Search
from placer.solve.stages.construction import Construction
from placer.solve.stages.placing import Placing
from placer.solve.stages.staged import Builder
from placer.solve.whole import Whole

WORK_S_A_WORKLOAD = 0.12
MOST_IDLE_MOVES = 2
MOST_CONSTRUCTION_STEPS = 12


def exactly_in_sequence(search: Search) -> None:
    """For a tiny scenario. Placements that tie on power go to the better network, which flatters the practice."""
    search.begin("choosing the cheapest power")
    blind = search.towards(CheapestPower())
    with suppress(Stop), search.clock.softly(0.4, lambda: blind.plan is not None):
        Whole(blind).solve()
    if not (blind.best and blind.plan):
        search.last_refusal, search.is_exhaustive = blind.last_refusal, blind.is_exhaustive
        search.prove(blind.bound_usd if blind.infeasible else 0)
        return
    search.offer(blind.best.designs)
    search.begin("choosing the network for it")
    settled = search.towards(PowerSettled(power_usd(blind.plan, search.horizon)))
    settled.offer(blind.best.designs)
    with search.clock.share(0.8):
        Whole(settled).solve()
    assert settled.best
    search.offer(settled.best.designs)


def in_sequence(search: Search) -> None:
    """The same steps by heuristics. They count work and not time, so the joint search can repeat them exactly."""
    search.begin("choosing the cheapest power")
    blind = search.towards(CheapestPower())
    blind.gap_asked, blind.start = 0, None
    work_s = WORK_S_A_WORKLOAD * len(search.horizon.scenario.index.workloads)
    try:
        with search.clock.counting_work():
            construction = Construction(blind)
            for _ in range(MOST_CONSTRUCTION_STEPS):
                if not blind.plan:
                    construction.step()
            if not (blind.plan and construction.sketch):
                return
            sketch = construction.sketch
            if (cheapest := _moved(blind, construction.placing, work_s)) and _builds(blind, construction, cheapest):
                sketch = construction.sketch
            search.begin("choosing the network for it")
            settled = search.towards(PowerSettled(power_usd(blind.plan, search.horizon)))
            settled.gap_asked, settled.start = 0, None
            assert blind.best
            settled.offer(blind.best.designs)
            blind = settled
            _choose_network(settled, sketch, work_s)
    finally:
        if blind.best:
            search.offer(blind.best.designs)


def _builds(search: Search, construction: Construction, sketch: Sketch) -> bool:
    before_usd = search.usd
    construction.build(sketch)
    return search.usd < before_usd


def _moved(search: Search, placing: Placing, work_s: float) -> Sketch | None:
    """Its best placement, if moves have changed it."""
    first, idle_moves = placing.best, 0
    with search.clock.allow(work_s):
        while idle_moves < MOST_IDLE_MOVES:
            before_usd = placing.usd
            placing.move()
            idle_moves = 0 if placing.usd < before_usd else idle_moves + 1
    return placing.best if placing.best and placing.best is not first and not placing.best.overflows else None


def _choose_network(search: Search, sketch: Sketch, work_s: float) -> None:
    assert search.best
    if len(search.horizon.futures) == 1:
        used = search.best.designs.campuses
        groups = [part for group in all_groups(search.horizon) if (part := tuple(c for c in group if c in used))]
        placing = Placing(search, search.surveys(groups), hasty=True)
        if placing.adopt(list(sketch.moments.values())):
            sketch = _moved(search, placing, work_s) or sketch
    Builder(search).build(sketch)

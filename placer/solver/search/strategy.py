"""Which models a scenario gets, and for how long; the sequential method; and regret."""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from placer import processes
from placer.plan.rows import FutureCost
from placer.scenario.timeline import one_future
from placer.solver.candidates.candidate_hops import TooLarge
from placer.solver.candidates.horizon import Horizon
from placer.solver.candidates.shortcuts import Shortcut
from placer.solver.clock import Stop
from placer.solver.mip.highs import Solver
from placer.solver.model.goals import CheapestPower, PowerSettled, power_usd
from placer.solver.model.relaxed import TentativePlacement
from placer.solver.model.siting import Siting
from placer.solver.search.incumbent import Built, Search
from placer.solver.search.network.refining import Refining
from placer.solver.search.placement.branch_and_cut import BranchAndCut
from placer.solver.search.placement.construction import Construction
from placer.solver.search.placement.decomposition import Builder, Decomposition, Settled, is_settled
from placer.solver.search.placement.second_core import RemoteBranchAndCut
from placer.solver.search.restricted.building import build
from placer.solver.search.restricted.mip import rebuild
from placer.solver.search.restricted.reoptimisation import polish, reoptimise_exactly
from placer.solver.search.start import WarmStart
from placer.solver.search.tuning import Budget, FirstPlan, Rerouting
from placer.solver.search.whole import Whole


def optimise(
    search: Search, background: ExitStack | None = None, meanwhile: Callable[[], None] = lambda: None
) -> None:
    """Until the gap is reached, infeasibility is proven, nothing is left to try, or the clock stops it.

    With `background`, it is the main search: time is kept for `finish`, the sequential plan is a start, and
    work on the bound goes on until that closes. `meanwhile` is called now and then while there is no plan.
    """
    whole = _whole(search)
    if not whole and is_settled(search) and _settled(search):
        return
    share = Budget.FOR_PLACEMENT if background else 1
    with ExitStack() as own, search.clock.softly(share, lambda: bool(search.plan)):
        if whole:
            _small(search, whole, bool(background))
        else:
            decompose(search, background or own, bool(background), meanwhile)


def optimise_in_sequence(search: Search) -> None:
    if (whole := _whole(search)) and whole.is_tiny:
        exactly_in_sequence(search)
    else:
        in_sequence(search)
        if not search.plan:
            by_power = search.towards(CheapestPower())
            by_power.gap_asked = 1
            try:
                optimise(by_power)
            finally:
                search.prove(math.inf if by_power.infeasible else 0)
                if by_power.best:
                    search.offer(by_power.best.designs)
    if search.plan:
        # No bound on the way holds for plans that pay more for power.
        search.begin("bounding the joint plan")
        BranchAndCut(search).take_turn()


def is_large(search: Search) -> bool:
    """Whether it has too many candidates for the whole model."""
    with suppress(Stop):
        return not _whole(search)
    return True


def solve_roughly(search: Search) -> Built | None:
    """A bound from the siting relaxation, for a large scenario whose search may end before its own comes.

    Gives the plan that its placement makes. That ignores the network, so it is no start for the search.
    """
    side = search.towards(None)
    with search.clock.share(Budget.FOR_A_ROUGH_PLAN):
        siting = Siting(Horizon(search.horizon.scenario, search.clock.tick, search.horizon.maps))
        solver = Solver(siting.model, siting.model.cost(), search.clock)
        found = solver.search(Budget.ROUGH_S, Budget.ROUGH_GAP, on_bound=search.prove, patience=4)
        search.prove(found.bound_usd)
        if found.values is not None:
            solver.load(found.values)
            if tentative := WarmStart(search.horizon, siting.advice(whole=True)).tentative:
                build(side, replace(tentative, usd=found.usd), FirstPlan.NETWORK_S, FirstPlan.REPAIR_S)
    return side.best


def _whole(search: Search) -> Whole | None:
    search.begin("listing candidates")
    with suppress(TooLarge):
        return Whole(search)
    return None


def _small(search: Search, whole: Whole, is_main: bool) -> None:
    rebuild(search)
    if whole.needs_a_start and Shortcut.RELAXATION.is_on:
        with search.clock.share(Budget.BEFORE_WHOLE):
            construction = Construction(search)
            construction.place_greedily()
            for _ in range(Budget.STEPS_BEFORE_WHOLE):
                if not search.plan:
                    construction.step()
            if search.plan and not whole.is_tiny:
                _improve(
                    search, BranchAndCut(search), construction.tentative, is_main, Budget.MOVES_BEFORE_WHOLE
                )
    if not search.finished:
        whole.solve()


def _settled(search: Search) -> bool:
    """Solves a scenario with settled circuits. Says whether it found a plan, or proved that there is none."""
    settled = Settled(search, optimise)
    rebuild(search)
    if not search.infeasible:
        settled.construct()
    if search.best:
        search.is_network_refined = True
        if search.best.needs_polish and not search.finished:
            with search.clock.share(Budget.BEFORE_WHOLE):
                settled.refine(_has_second_core(search))
            with search.clock.share(Budget.FOR_POLISH):
                polish(search)
        settled.refine(_has_second_core(search))
    return bool(search.plan or search.infeasible)


def decompose(
    search: Search, background: ExitStack, is_main: bool = False, meanwhile: Callable[[], None] = lambda: None
) -> None:
    """The search for large scenarios."""
    remote = None
    scenarios = (tree_node.scenario for tree_node in search.horizon.tree_nodes)
    choices = sum(len(each.campuses) * len(each.index.workloads) for each in scenarios)
    if _has_second_core(search) and choices >= Budget.LEAST_CHOICES_FOR_A_SECOND_CORE:
        head_start_s = min(FirstPlan.HEAD_START_S, FirstPlan.HEAD_START * search.clock.left_s)
        with suppress(OSError):
            remote = background.enter_context(closing(RemoteBranchAndCut(search, head_start_s)))
    if remote and is_main:
        background.push(lambda fault, *_: None if fault or search.stalled else remote.linger())
    branch_and_cut, tentative = remote or BranchAndCut(search), None
    rebuild(search)
    if not search.plan:
        construction = Construction(search)
        construction.place_greedily()
        for steps in itertools.count():
            construction.step()
            if search.plan or search.infeasible:
                break
            # The bound may yet show that there is no plan.
            branch_and_cut.take_turn(Budget.TURN_WITHOUT_A_PLAN * (steps >= Budget.STEPS_BEFORE_PROVING))
            meanwhile()
        tentative = construction.tentative
    if search.plan:
        _improve(search, branch_and_cut, tentative, is_main, math.inf)


def _improve(
    search: Search,
    branch_and_cut: BranchAndCut | RemoteBranchAndCut,
    first: TentativePlacement | None,
    is_main: bool,
    most_moves: float,
) -> None:
    if search.gap_asked >= 1:
        return
    decomposition = Decomposition(search, branch_and_cut, first)
    decomposition.begin()
    if is_main:
        # On one core, a short limit should find a bound too.
        branch_and_cut.take_turn()
        in_sequence(search)
    decomposition.solve(most_moves)


def finish(search: Search, changes_plan: bool) -> None:
    """The best plan's network alone: a last search if it `changes_plan`, and the bound for `network_gap`."""
    if search.is_network_refined or search.gap_asked >= 1 or not (search.best and search.best.network_usd):
        return
    clock, seconds = search.clock, math.inf
    if search.stalled or search.finished or not changes_plan:
        least_s, share = Budget.AFTER_A_STALL if search.stalled else Budget.AFTER_THE_GAP
        seconds = max(least_s, share * clock.spent_s)
    search.begin("refining the network")
    with suppress(Stop):
        if not search.stalled and reoptimise_exactly(search, changes_plan):
            return
        with clock.allow(seconds):
            refining = Refining(search, search.best)
            if not changes_plan or seconds < Budget.LEAST_S_TO_IMPROVE:
                refining.bound()
                return
            with clock.share(1 if search.stalled else Budget.BEFORE_POLISH):
                refining.solve(Rerouting.IDLE_ROUNDS, has_second_core=False)
            if not (refining.is_close() or search.stalled):
                polish(search)


def _has_second_core(search: Search) -> bool:
    cores = processes.cores()
    return min(search.threads or math.inf, cores) > 1


def exactly_in_sequence(search: Search) -> None:
    """For a tiny scenario. Ties on power go to the better network, which flatters the practice."""
    search.begin("choosing the cheapest power")
    by_power = search.towards(CheapestPower())
    with suppress(Stop), search.clock.softly(Budget.FOR_POWER, lambda: by_power.plan is not None):
        Whole(by_power).solve()
    if not (by_power.best and by_power.plan):
        search.last_refusal, search.is_exhaustive = by_power.last_refusal, by_power.is_exhaustive
        search.prove(by_power.bound_usd if by_power.infeasible else 0)
        return
    search.offer(by_power.best.designs)
    search.begin("choosing the network for it")
    settled = search.towards(PowerSettled(power_usd(by_power.plan, search.horizon)))
    settled.offer(by_power.best.designs)
    with search.clock.share(Budget.FOR_ITS_NETWORK):
        Whole(settled).solve()
    assert settled.best
    search.offer(settled.best.designs)


def in_sequence(search: Search) -> None:
    """The sequential method: the cheapest power, then its network, which only breaks near ties.

    Its steps count work and not time, so the joint search can repeat them exactly and start from their plan.
    """
    search.begin("choosing the cheapest power")
    by_power, own = search.towards(CheapestPower(Budget.NETWORK_WEIGHT)), search.towards(None)
    by_power.start = own.start = None
    own.gap_asked = 0
    try:
        with search.clock.counting_work():
            construction = Construction(by_power)
            construction.place_by_diving(
                Budget.SEQUENTIAL_S_A_WORKLOAD * len(search.horizon.scenario.index.workloads)
            )
            search.begin("choosing the network for it")
            if tentative := construction.repaired(Budget.SEQUENTIAL_REPAIRS):
                Builder(own).build(tentative)
    finally:
        if own.best:
            search.offer(own.best.designs)


def with_regret(search: Search, futures: Sequence[FutureCost]) -> tuple[FutureCost, ...]:
    """What the plan costs in each future beyond the best plan for it alone, unless time runs out."""
    found, most_s = list(futures), max(Budget.REGRET_S, search.clock.elapsed_s / 2)
    with suppress(Stop):
        for number, future in enumerate(futures):
            search.begin(f"planning for {future.id} alone")
            scenario = one_future(search.horizon.scenario, future.id)
            alone = Search(
                scenario, search.clock, Budget.REGRET_GAP * search.gap_asked, threads=search.threads
            )
            with search.clock.share(
                min(1 / (len(futures) - number), most_s / max(search.clock.left_s, most_s))
            ):
                optimise(alone)
            if alone.plan or alone.infeasible:
                found[number] = _compared(future, alone)
    return tuple(found)


def _compared(future: FutureCost, alone: Search) -> FutureCost:
    """The plan is also one for the future alone, so a bound above either's cost is a fault."""
    years, committed_usd = alone.horizon.years, alone.horizon.committed_usd
    best_usd = min(future.present_value_usd, (committed_usd + alone.usd) * years)
    _, bound_usd = alone.gap_and_bound(best_usd / years, committed_usd + alone.bound_usd)
    figures = {
        "hindsight_present_value_usd": best_usd,
        "hindsight_bound_usd": min(best_usd, bound_usd * years),
        "regret_usd": future.present_value_usd - best_usd,
    }
    return future.model_copy(update=figures)

"""A scenario in, a checked plan out."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from highspy import Highs

from placer import setbacks
from placer.checker import check
from placer.loader.standalone import stamped
from placer.plan.model import Plan, Status, StoppedBy
from placer.plan.rows import Finding, frozen
from placer.procurement import complete
from placer.scenario.model import Scenario
from placer.scenario.settings import SolverSettings
from placer.solver.candidates.horizon import Horizon
from placer.solver.candidates.node_inputs import Map
from placer.solver.clock import Clock, Stop
from placer.solver.diagnosis import diagnose, rule_out
from placer.solver.errors import SolverFault
from placer.solver.search.incumbent import Progress, Search
from placer.solver.search.nearer import serve_nearer
from placer.solver.search.start import WarmStart
from placer.solver.search.strategy import (
    finish,
    is_large,
    optimise,
    optimise_in_sequence,
    solve_roughly,
    with_regret,
)

SHARE_BEFORE_REGRET = 0.7
SHARE_BEFORE_DIAGNOSIS, SHARE_FOR_DIAGNOSIS = 0.45, 0.7
ROUGH_GAP = 0.01
NO_START = "The plan to start from has no campus or hop that this scenario can use, so it was of no help."
NO_BOUND = "No bound is given, as it is in doubt. The plan itself has passed its check."


class Solving:
    """The searches of one command. They share its settings, its clock and its reports of progress.

    `on_plan` is shown the best plan so far, at each step of progress. `spent_s` of the time limit has gone
    already, or is kept for later.
    """

    def __init__(
        self,
        scenario: Scenario,
        *,
        time_limit_s: float | None = None,
        gap: float | None = None,
        threads: int | None = None,
        method: str = "joint",
        start: Plan | None = None,
        progress: Callable[[Progress], None] | None = None,
        on_plan: Callable[[Plan], None] | None = None,
        spent_s: float = 0,
    ) -> None:
        options = {"time_limit_s": time_limit_s, "gap": gap, "threads": threads}
        given = {name: each for name, each in options.items() if each is not None}
        self.settings = SolverSettings.model_validate(dict(scenario.solver) | given)
        self.may_stall = {*scenario.solver.model_fields_set, *given}.isdisjoint(("time_limit_s", "gap"))
        self.clock = Clock(self.settings.time_limit_s - spent_s, repeatable=self.settings.threads == 1)
        self.method, self.start, self._progress, self._on_plan = method, start, progress, on_plan
        self.maps: list[Map] = []
        self._met: list[setbacks.Setback] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.clock.catching_interrupts(), setbacks.collected() as self._met:
            yield

    @property
    def in_doubt(self) -> bool:
        return any(each.is_fault for each in self._met)

    def show(self, step: Progress, plan: Plan | None = None) -> None:
        if self._on_plan and plan:
            self._on_plan(plan)
        if self._progress:
            self._progress(step)

    def search(
        self,
        scenario: Scenario,
        start: Plan | None,
        shown: Callable[[Plan], Plan | None] = lambda plan: plan,
        horizon: Horizon | None = None,
        label: str = "",
    ) -> Search:
        """`shown` makes one of its plans into the command's, or gives None if it is not."""

        def report(step: Progress) -> None:
            self.show(replace(step, stage=label + step.stage), search.plan and shown(search.plan))

        horizon = horizon or Horizon(scenario, self.clock.tick, self.maps)
        search = Search(scenario, self.clock, self.settings.gap, report, None, self.settings.threads, horizon)
        if start:
            search.start, search.pseudocosts = WarmStart(horizon, start), start.search_hints
        if start is self.start and search.start and search.start.is_empty:
            setbacks.note(NO_START)
        return search

    def gap_for(self, search: Search) -> float:
        """A command with several searches of a large scenario is content with less, unless told."""
        return ROUGH_GAP if self.may_stall and is_large(search) else self.settings.gap

    def optimise(
        self, search: Search, method: str, meanwhile: Callable[[], None] = lambda: None, refines: bool = True
    ) -> None:
        """If it `refines`, the best plan's network then gets a search and a bound of its own."""
        clock = self.clock
        with suppress(Stop):
            rule_out(search)
        if search.infeasible:
            return
        with keeping_the_plan(lambda: search.plan), ExitStack() as background:
            with (
                keeping_the_plan(lambda: search.plan),
                suppress(Stop),
                clock.until(lambda: self.may_stall and search.has_stalled()),
            ):
                if method == "sequential":
                    optimise_in_sequence(search)
                else:
                    optimise(search, background, meanwhile)
                search.is_exhausted = bool(clock.left_s) and not search.finished
            if refines:
                refine(search, changes_plan=method != "sequential")

    def optimise_soon(self, search: Search, method: str, refines: bool = True) -> None:
        """For one of several searches that share the time: a large scenario first gets a rough answer."""
        rough = solve_roughly(search) if is_large(search) else None
        if rough and (search.plan or search.start) and method == "joint":
            search.offer(rough.designs)
            search.start = WarmStart(search.horizon, search.plan) if search.plan else search.start
        self.optimise(search, method, refines=refines)
        if rough and (method == "joint" or not search.plan):
            search.offer(rough.designs)

    def solved(self, search: Search) -> Plan:
        """Its plan with its bounds, or why it has none. It cannot know that a plan will come, or when."""
        clock, found = self.clock, list[Finding]()

        def diagnose_once() -> None:
            if not found and clock.elapsed_s > halfway_s:
                with clock.share(SHARE_FOR_DIAGNOSIS):
                    found.extend(diagnosis(search))

        with clock.softly(
            SHARE_BEFORE_REGRET if search.horizon.scenario.futures else 1, lambda: bool(search.plan)
        ):
            halfway_s = clock.elapsed_s + SHARE_BEFORE_DIAGNOSIS * clock.left_s
            self.optimise(search, self.method, diagnose_once)
        return (
            finished(search, self.in_doubt) if search.plan else without_a_plan(search, self.in_doubt, found)
        )

    def recorded(self, scenario: Scenario, plan: Plan) -> Plan:
        """With its input, its orders and how the search went."""
        used = dict(self.settings) | {"method": self.method, "start": bool(self.start)}
        with setbacks.survived("recording the input"):
            plan = stamped(plan, scenario, used, ("HiGHS", Highs().version()))
        with setbacks.survived("listing the orders and requirements"):
            plan = complete(scenario, plan)
        record = {
            "gap_asked": self.settings.gap if plan.gap_asked is None else plan.gap_asked,
            "warnings": (*dict.fromkeys(each.message for each in self._met), *scenario.warnings),
            "solve_s": self.clock.elapsed_s,
            "interrupted": self.clock.interrupted,
            "assumptions": scenario.assumptions,
        }
        return plan.model_copy(update=record)


def solve(scenario: Scenario, **options: Any) -> Plan:
    """Once there is a checked plan, it is returned whatever goes wrong, with a warning that says what did.

    The options are those of `Solving`.
    """
    solving = Solving(scenario, **options)
    with solving.running():
        return solving.recorded(scenario, solving.solved(solving.search(scenario, solving.start)))


def refine(search: Search, changes_plan: bool) -> None:
    served = _served_nearer(search, None)
    with setbacks.survived("refining the network"):
        finish(search, changes_plan)
    _served_nearer(search, served)


def _served_nearer(search: Search, done: object) -> object:
    """Moves users nearer unless the serving is still as `done`, and gives the serving as it then is."""
    if search.plan and search.plan.serving != done:
        with setbacks.survived("bringing users nearer"):
            serve_nearer(search)
    return search.plan and search.plan.serving


@contextmanager
def keeping_the_plan(in_hand: Callable[[], object]) -> Iterator[None]:
    """With no plan in hand, there is nothing to save, and the exception is the answer."""
    try:
        yield
    except Exception:
        if not in_hand():
            raise
        with setbacks.survived("searching"):
            raise


def without_a_plan(search: Search, in_doubt: bool, found: list[Finding]) -> Plan:
    search.bound_usd = 0 if in_doubt else search.bound_usd
    status: Status = "infeasible" if search.infeasible else "no_plan"
    if search.infeasible or not found:
        found = diagnosis(search)
    return Plan(scenario=search.horizon.scenario.name, status=status, diagnosis=tuple(found))


def diagnosis(search: Search, may_shrink: bool = True) -> list[Finding]:
    with setbacks.survived("looking for the cause"):
        search.begin("looking for the cause")
        return diagnose(search, may_shrink)
    name = search.horizon.scenario.name
    return [Finding(limit="unknown", subject=name, message="the search for the cause failed")]


def stopped_by(search: Search) -> StoppedBy:
    if search.finished:
        return "gap"
    if search.clock.interrupted:
        return "interrupt"
    return "stall" if search.stalled else "exhaustion" if search.is_exhausted else "time_limit"


def finished(search: Search, in_doubt: bool) -> Plan:
    """The incumbent has passed the checker. Each claim that is added to it must pass too, or is left out."""
    assert search.plan
    known = {
        "gap_asked": search.gap_asked,
        "first_plan_s": search.first_plan_s,
        "stopped_by": stopped_by(search),
    }
    plan = search.plan.model_copy(update=known)
    if not in_doubt:
        with setbacks.survived("stating the bound"):
            plan = checked(search, bounded(search).model_copy(update=known))
    if plan.gap is None:
        setbacks.note(NO_BOUND)
    if plan.futures:
        with setbacks.survived("finding the regret"):
            with setbacks.collected() as met:
                futures = with_regret(search, plan.futures)
            if not any(each.is_fault for each in met):
                plan = checked(search, plan.model_copy(update={"futures": futures}))
    return plan


def checked(search: Search, plan: Plan) -> Plan:
    if violations := check(search.horizon.scenario, plan).violations:
        raise SolverFault(f"the plan fails its check: {violations[0]}")
    return plan


def bounded(search: Search) -> Plan:
    assert search.best and search.plan and search.plan.cost
    gap, bound_usd = search.gap_and_bound(search.usd, search.bound_usd)
    network_gap, network_bound_usd = search.gap_and_bound(search.best.network_usd, search.network_bound_usd)
    has_network_bound = bool(search.network_bound_usd or not search.best.network_usd)
    level_usd = search.plan.cost.total_usd_per_year - (search.usd - bound_usd)
    bounds = {
        "bound_usd_per_year": level_usd,
        "bound_present_value_usd": level_usd * search.horizon.years if search.plan.periods else None,
        "network_bound_usd_per_year": network_bound_usd if has_network_bound else None,
    }
    return search.plan.model_copy(
        update={
            "status": "optimal" if gap <= search.gap_asked else "feasible",
            "gap": gap,
            "network_gap": network_gap if has_network_bound else None,
            "search_hints": frozen(dict(search.pseudocosts)),
            "candidates": _candidates(search, has_network_bound) + _degrees(search) + _for_rules(search),
            "cost": search.plan.cost.model_copy(update=bounds),
        }
    )


def _candidates(search: Search, has_network_bound: bool) -> str:
    if not has_network_bound:
        return "The bound holds for every layout, simple path, hop and optic. The network alone has none."
    if search.is_exhaustive:
        return "Every layout, simple path, hop and optic was a candidate."
    return "The bounds hold for every layout, simple path, hop and optic."


def _degrees(search: Search) -> str:
    jobs = search.horizon.scenario.training
    left_open = [job.id for job in jobs if not (job.tensor_parallel and job.pipeline_parallel)]
    return (
        f" Only the usual tensor and pipeline degrees count for {', '.join(left_open)}." if left_open else ""
    )


def _for_rules(search: Search) -> str:
    inputs = search.horizon.inputs.values()
    power = " No optic is lit, nor an unusable GPU bought, only to draw power for a rule."
    hosts = " A host that a rule asks for gets about 0.1 kW or more."
    asks_for_hosts = any(one.quantity == "hosts" for each in inputs for one in each.rewarded)
    return power * any(each.gains_by_idle_power for each in inputs) + hosts * asks_for_hosts

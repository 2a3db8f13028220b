"""What is the most of one workload that fits, and what stops it from being more?"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from placer import api, setbacks
from placer.errors import ScenarioError
from placer.loader import changes
from placer.loader.loading import with_changes
from placer.loader.overrides import parse_settings
from placer.loader.resizing import Resizing
from placer.plan.model import Plan
from placer.plan.rows import Binding, Finding, Largest
from placer.scenario.model import Scenario
from placer.scenario.workloads import Training
from placer.solver.clock import Stop
from placer.solver.diagnosis import diagnose
from placer.solver.search.incumbent import Progress, Search
from placer.solver.search.sizing import SizeSearch
from placer.solver.search.start import WarmStart
from placer.solver.solve import ROUGH_GAP, Solving, finished, keeping_the_plan
from placer.studies.arguments import require_count, require_money
from placer.wording import significant, usd

FOR_THE_SIZE, FOR_WHAT_BINDS, FOR_A_DIAGNOSIS = 0.7, 0.5, 0.4
"""Each is a share of the time that is left. The least cost at that size gets the rest."""
MORE_MW, MOST_SITES = 100, 4
TABLES_OF_POWER = {"power": "campuses", "zone_power": "zones"}
WIDEST_GAP = 0.05
"""Of the size, where any plan would do for the cost."""
ROUNDING = 0.02
"""Where the linear limits alone allow no more than this share above the size, they are what binds."""


def largest(
    scenario: Scenario,
    workload: str,
    *,
    budget_usd_per_year: float | str | None = None,
    by: int | str | None = None,
    max_batch_tokens: int | None = None,
    time_limit_s: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    method: Literal["joint", "sequential"] = "joint",
    start: Plan | None = None,
) -> api.PublicPlan:
    """A checked plan with the most of one workload. Its `largest` has the size, the bound and what binds."""
    api.require_scenario(scenario)
    if max_batch_tokens is not None:
        require_count("max_batch_tokens", max_batch_tokens, 1)
    resizing = Resizing(scenario, workload, by, max_batch_tokens)
    budget_usd = require_money(scenario, "budget_usd_per_year", budget_usd_per_year)
    options = api.solve_options(time_limit_s, gap, threads, method, start)
    return api.PublicPlan.of(find_largest(resizing, budget_usd, **options))


def find_largest(resizing: Resizing, budget_usd: float | None, **options: Any) -> Plan:
    solving = Solving(resizing.scenario, **options)
    with solving.running():
        if isinstance(job := resizing.row, Training) and len(job.accelerators) > 1:
            setbacks.note(
                f"GPUs of different kinds do not compare, so the size of {job.id} and its bound are for "
                f"{job.accelerators[0]} alone. To ask about another, set its accelerator."
            )
        return _Largest(solving, resizing, budget_usd).plan()


class _Largest:
    def __init__(self, solving: Solving, resizing: Resizing, budget_usd: float | None) -> None:
        self._solving, self._clock, self._resizing, self._budget_usd = (
            solving,
            solving.clock,
            resizing,
            budget_usd,
        )
        self._sizing = SizeSearch(resizing, solving.clock, solving.maps, budget_usd, self._report)
        self._gap = self._size_gap = solving.settings.gap
        self._binds: tuple[Binding, ...] = ()

    def _report(self, doing: str = "") -> None:
        sizing, unit = self._sizing, self._resizing.unit
        plan = sizing.best.plan if sizing.best else None
        fits = f"{significant(sizing.size, 7)} fit, of " * bool(plan)
        stage = doing or f"{fits}at most {significant(sizing.bound, 7)} {unit}"
        total_usd = plan.cost.total_usd_per_year if plan and plan.cost else None
        self._solving.show(
            Progress(self._clock.elapsed_s, stage, total_usd, None, None), plan and self._sized(plan)
        )

    def _sized(self, plan: Plan) -> Plan:
        resizing, size, job = self._resizing, self._sizing.size, self._resizing.row
        record = Largest(
            workload=resizing.workload,
            size=size,
            bound=self._sizing.bound,
            unit=resizing.unit,
            given=resizing.given,
            by=resizing.by,
            budget_usd_per_year=self._budget_usd,
            batch_tokens=resizing.batch_tokens(size) if resizing.is_job else None,
            given_batch_tokens=job.batch_tokens if isinstance(job, Training) else None,
            max_batch_tokens=resizing.max_batch_tokens,
            changes=resizing.changes(size) if size else (),
            binds=self._binds,
        )
        return plan.model_copy(update={"largest": record})

    def plan(self) -> Plan:
        solving, sizing = self._solving, self._sizing
        self._report()
        with suppress(Stop), self._clock.softly(FOR_THE_SIZE, lambda: bool(sizing.best)):
            self._gap = ROUGH_GAP if solving.may_stall and sizing.is_large else self._gap
            self._size_gap = min(self._gap, WIDEST_GAP)
            # A small scenario's trials are quick, and a size that need not be whole reads as exact.
            gap = self._size_gap if sizing.is_large or sizing.sizes.step else max(self._gap / 100, 1e-6)
            sizing.prove(gap)
            with keeping_the_plan(lambda: sizing.best):
                sizing.find(gap, solving.start)
        if not sizing.best:
            return self._nothing_fits()
        with setbacks.survived("finding what binds"), self._clock.share(FOR_WHAT_BINDS):
            self._binds = tuple(self._limits())
            self._price_power()
        search = self._cheapest(sizing.best)
        plan = self._sized(finished(search, solving.in_doubt))
        if sizing.gap > max(self._size_gap, ROUGH_GAP):
            plan = plan.model_copy(update={"status": "feasible"})
        return solving.recorded(search.horizon.scenario, plan)

    def _cheapest(self, found: Search) -> Search:
        """The search for the least cost goes on from the plan that showed that the size fits."""
        assert found.best
        solving, is_joint = self._solving, self._solving.method == "joint"
        search = solving.search(
            found.horizon.scenario, None, self._within_budget, found.horizon, "at that size, "
        )
        search.gap_asked, search.start = self._gap, WarmStart(found.horizon, found.best.plan)
        search.prove(found.bound_usd)
        if not is_joint:
            solving.optimise(search, solving.method)
        if not (search.plan and self._within_budget(search.plan)):
            search.offer(found.best.designs)
            search.first_plan_s = found.first_plan_s
        if is_joint:
            solving.optimise_soon(search, solving.method)
        return search

    def _within_budget(self, plan: Plan) -> Plan | None:
        budget_usd = math.inf if self._budget_usd is None else self._budget_usd + 0.01
        return self._sized(plan) if plan.cost and plan.cost.total_usd_per_year <= budget_usd else None

    def _limits(self) -> Iterator[Binding]:
        """Those with a dual in the relaxation, or if it leaves much open those that a larger size breaks."""
        sizing, name = self._sizing, self._resizing.workload
        assert sizing.best and sizing.best.plan
        hosts = {row.campus for row in sizing.best.plan.placements if row.workload == name}
        if sizing.is_starved:
            yield Binding(limit="batch", subject=name)
            return
        is_linear = sizing.relaxed_size <= (1 + ROUNDING) * sizing.size + sizing.sizes.step * len(hosts)
        keys = sorted(
            sizing.duals, key=lambda key: (key[0] in TABLES_OF_POWER, key[1] not in hosts, -sizing.duals[key])
        )
        if not (is_linear and keys):
            keys = (
                [("budget", self._resizing.scenario.name)] if sizing.is_over_budget else self._diagnosed()
            ) or keys
        yield from (Binding(limit=limit, subject=subject) for limit, subject in keys)
        job, campuses = self._resizing.row, self._resizing.scenario.campuses
        has_more = isinstance(job, Training) and job.max_campuses <= len(hosts) < len(
            job.campuses or campuses
        )
        if has_more and any(limit == "power" for limit, _ in keys) and ("max_campuses", name) not in keys:
            yield Binding(limit="max_campuses", subject=name)

    def _diagnosed(self) -> list[tuple[str, str]]:
        sizing = self._sizing
        size = min((each for each in sizing.failed if each > sizing.size), default=sizing.next_size())
        with suppress(ScenarioError), self._clock.share(FOR_A_DIAGNOSIS):
            search = sizing.search_at(size)
            search.prove(math.inf if size > sizing.bound or sizing.failed.get(size) else 0)
            rows = (row for row in diagnose(search, may_shrink=False) if row.way)
            return list(
                dict.fromkeys((each.limit, each.subject) for row in rows for each in (row, *row.alternatives))
            )
        return []

    def _price_power(self) -> None:
        """The same search with 100 MW more at one site. Each gets its bound before any gets a plan."""
        sites = [each for each in self._binds if each.limit in TABLES_OF_POWER][:MOST_SITES]
        searches: dict[Binding, SizeSearch] = {}
        for step in (SizeSearch.prove, SizeSearch.find):
            for done, site in enumerate(sites):
                with self._clock.share(1 / (len(sites) - done) if step is SizeSearch.prove else 1):
                    self._clock.tick()
                    self._report("adding power")
                    searches[site] = searches.get(site) or self._with_more_power(site)
                    step(searches[site], self._size_gap)
        size = self._sizing.size

        def priced(site: Binding) -> Binding:
            if not (more := searches.get(site)):
                return site
            is_known = more.best or more.gap <= self._size_gap
            gains = {
                "next_100_mw": more.size - size if is_known else None,
                "next_100_mw_bound": more.bound - size,
            }
            return site.model_copy(update={key: gain and round(gain, 6) for key, gain in gains.items()})

        self._binds = tuple(map(priced, self._binds))

    def _with_more_power(self, site: Binding) -> SizeSearch:
        given = self._resizing
        texts = changes.by_tree_node(
            given.scenario,
            TABLES_OF_POWER[site.limit],
            site.subject,
            "power_mw",
            lambda _, row: row.power_mw and row.power_mw + MORE_MW,
        )
        scenario = with_changes(given.scenario, parse_settings(texts))
        resizing = Resizing(scenario, given.workload, given.by, given.max_batch_tokens)
        more = SizeSearch(resizing, self._clock, self._solving.maps, self._budget_usd)
        more.size = self._sizing.size
        return more

    def _nothing_fits(self) -> Plan:
        """Why there is no plan even at the least size."""
        solving, sizing, resizing = self._solving, self._sizing, self._resizing
        scenario = resizing.at(sizing.sizes.least)
        search = solving.search(scenario, solving.start, lambda _: None)
        search.gap_asked = 1 if self._budget_usd is None else self._gap
        plan = solving.solved(search)
        if plan.cost and self._within_budget(plan):
            sizing.size, sizing.bound = sizing.sizes.least, max(sizing.sizes.least, sizing.bound)
            return solving.recorded(scenario, self._sized(plan.model_copy(update={"status": "feasible"})))
        is_proven = sizing.bound < sizing.sizes.least
        found = plan.diagnosis
        if plan.cost and self._budget_usd is not None:
            total_usd = plan.cost.total_usd_per_year
            message = (
                f"with only {significant(sizing.sizes.least)} {resizing.unit} of {resizing.workload}, "
                f"the best plan found costs {usd(total_usd)} a year, of a budget of {usd(self._budget_usd)}"
            )
            shortfall = total_usd - self._budget_usd
            found = (
                Finding(
                    limit="budget", subject=scenario.name, shortfall=shortfall, unit="USD", message=message
                ),
            )
        # Each way out is for the least size, and so must say that too.
        least = resizing.changes(sizing.sizes.least)
        found = tuple(
            row.model_copy(update={"changes": (*least, *row.changes)}) if row.changes else row
            for row in found
        )
        refusal = Plan(
            scenario=scenario.name, status="infeasible" if is_proven else "no_plan", diagnosis=found
        )
        return solving.recorded(resizing.scenario, self._sized(refusal))

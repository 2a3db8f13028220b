"""Training: each job's layout, its whole replicas or stages, its goodput and the time that it loses."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from placer.candidates import prices
from placer.candidates.layouts import JobOptions, Layout, Link, Variant
from placer.candidates.routers import Router
from placer.milp.campuses import Campuses
from placer.milp.links import TrainingLink
from placer.milp.model import Expr, Var, total
from placer.physics.penalty import Penalty
from placer.physics.training import Mode

TANGENT_RATIO = 1.06
MOST_TANGENTS = 120
# Beyond these, more goodput is not offered: it could save next to nothing.
MOST_TIMES_THE_LEAST = 50
NEGLIGIBLE_SHARE_OF_STEP = 1e-6


class Job:
    """With `safe`, lost time is never understated, so limits hold; without, never overstated, so bounds do."""

    def __init__(
        self, campuses: Campuses, options: JobOptions, layouts: Sequence[Layout], router: Router, safe: bool
    ) -> None:
        self.options, self._campuses, self._model, self._safe = options, campuses, campuses.model, safe
        self.links = {
            link: TrainingLink(self._model, options, link, router.lanes(*link, options.rules), safe)
            for link in dict.fromkeys(link for layout in layouts for link in layout.links)
        }
        self._least_gbps = {layout: self._least(layout, options.budget_s, min) for layout in layouts}
        layouts = [layout for layout in layouts if self._least_gbps[layout] < math.inf]
        self.chosen: dict[Layout, Expr] = dict(
            zip(layouts, self._model.one_of("layout", len(layouts)), strict=True)
        )
        self.gpus: dict[str, Expr] = {}
        self._add_units()
        self._split = [layout for layout in layouts if layout.links]
        self._most_gbps = {layout: self._most(layout) for layout in self._split}
        self._goodput = {layout: self._add_goodput(layout) for layout in self._split}
        self.links = {
            key: link for key, link in self.links.items() if any(key in each.links for each in self._split)
        }
        for key, link in self.links.items():
            using = [layout for layout in self._split if key in layout.links]
            most_gbps = max(self._most_gbps[layout] for layout in using)
            link.route(
                total(self.chosen[each] for each in using), most_gbps, self._by_variant(using, self._goodput)
            )
        self._add_efficiency()
        if options.job.min_efficiency_after_failure:
            self._add_efficiency_after_failure(options.job.min_efficiency_after_failure)

    def _least(self, layout: Layout, budget_s: float, pick: Callable[[Sequence[float]], float]) -> float:
        if not layout.links:
            return 0
        if not all(self.links[link].levels_ms for link in layout.links):
            return math.inf
        delays = layout.delays(lambda a, b: pick(self.links[a, b].levels_ms))
        return layout.variant.penalty.least_gbps(delays, budget_s)

    def _most(self, layout: Layout) -> float:
        options, floors, least = self.options, self.options.study.floors, self._least_gbps[layout]
        strictest = max(options.job.min_efficiency, options.job.min_efficiency_after_failure or 0)
        needed = min(self._least(layout, options.budget_for(strictest), max), MOST_TIMES_THE_LEAST * least)
        usd_per_gbps = sum(floors.rate(a, b, options.rules).optics_usd for a, b in layout.links)
        penalty = layout.variant.penalty
        ample = max(penalty.burst_gbit, penalty.tail_gbit) / (NEGLIGIBLE_SHARE_OF_STEP * options.step_s)
        best = options.best_gbps(layout.variant, layout.delays(floors.rtt_ms.shortest), usd_per_gbps)
        worthwhile = min(best, ample) if usd_per_gbps or not options.usd_per_s else ample
        wavelength = max(self.links[link].largest_wavelength_gbps for link in layout.links)
        return max(needed, 1.5 * worthwhile + wavelength)

    def _add_units(self) -> None:
        """Whole replicas or stages, at least one on each campus of the layout and none elsewhere."""
        model, options, job = self._model, self.options, self.options.job
        used: dict[Mode, dict[str, list[Expr]]] = defaultdict(lambda: defaultdict(list))
        hosted: dict[str, list[Expr]] = defaultdict(list)
        gpus: dict[str, list[Expr]] = defaultdict(list)
        for layout, chosen in self.chosen.items():
            for campus in layout.campuses:
                used[layout.variant.mode][campus].append(chosen)
                hosted[campus].append(chosen)
        for mode, places in used.items():
            units = {campus: model.count("units", options.most_units(mode, campus)) for campus in places}
            in_mode = total(chosen for layout, chosen in self.chosen.items() if layout.variant.mode == mode)
            model.require("units_add_up", total(units.values()) == mode.units * in_mode)
            for campus, count in units.items():
                model.require("units_on_layout", count >= mode.min_units * total(places[campus]))
                model.require("units_on_layout", count <= count.ub * total(places[campus]))
                gpus[campus].append(mode.unit_gpus * count)
        for campus, terms in gpus.items():
            self.gpus[campus] = total(terms)
            self._campuses.host(job.id, campus, total(hosted[campus]))
            self._campuses.shares[job.id][campus] = self.gpus[campus] / job.gpus
            self._campuses.workload_mw[campus].append(
                prices.gpu_mw(options.study.scenario, job) * self.gpus[campus]
            )

    def _add_goodput(self, layout: Layout) -> Var:
        gbps, chosen = self._model.amount("goodput", self._most_gbps[layout]), self.chosen[layout]
        self._model.require("goodput_range", gbps >= self._least_gbps[layout] * chosen)
        self._model.require("goodput_range", gbps <= self._most_gbps[layout] * chosen)
        return gbps

    @staticmethod
    def _by_variant(layouts: Sequence[Layout], values: Mapping[Layout, Expr]) -> dict[Variant, Expr]:
        terms: dict[Variant, list[Expr]] = defaultdict(list)
        for layout in layouts:
            terms[layout.variant].append(values[layout])
        return {variant: total(each) for variant, each in terms.items()}

    def _add_efficiency(self) -> None:
        rtt_ms = {key: link.working_rtt_ms for key, link in self.links.items()}
        lost_ms = self._latency_ms(rtt_ms) + self._transfer_ms(self._goodput, self._least_gbps)
        self._model.require("efficiency", lost_ms <= 1000 * self.options.budget_s)
        self._model.pay("lost_efficiency", self.options.usd_per_s / 1000 * lost_ms)

    def _add_efficiency_after_failure(self, efficiency: float) -> None:
        model, budget_s = self._model, self.options.budget_for(efficiency)
        least = {layout: self._least(layout, budget_s, min) for layout in self._split}
        left = {layout: model.amount("goodput_after_failure") for layout in self._split}
        for layout, gbps in left.items():
            model.require("less_after_failure", gbps <= self._goodput[layout])
            least[layout] = min(least[layout], 2 * self._most_gbps[layout])
            model.require("goodput_range", gbps >= least[layout] * self.chosen[layout])
        rtt_ms = {
            key: link.keep_after_failure(self._by_variant([each for each in left if key in each.links], left))
            for key, link in self.links.items()
        }
        lost_ms = self._latency_ms(rtt_ms) + self._transfer_ms(left, least)
        model.require("efficiency_after_failure", lost_ms <= 1000 * budget_s)

    def _latency_ms(self, rtt_ms: Mapping[Link, Expr]) -> Var:
        model = self._model
        latency_ms, longest_ms = model.amount("latency_ms"), model.amount("longest_rtt_ms")
        for each in rtt_ms.values():
            model.require("longest_rtt", longest_ms >= each)
        least_ms = {layout: self._extreme_ms(layout, min) for layout in self.chosen}
        model.require(
            "exposed_latency", latency_ms >= total(ms * self.chosen[each] for each, ms in least_ms.items())
        )
        slowest_ms = max((link.levels_ms[-1] for link in self.links.values()), default=0)
        for layout in self._split:
            penalty = layout.variant.penalty
            common = 1000 * penalty.fixed_s + penalty.longest_trips * longest_ms
            common += penalty.total_trips * total(rtt_ms[link] for link in layout.links)
            most_ms = self._extreme_ms(layout, max) + penalty.longest_trips * slowest_ms
            for chain in layout.chains():
                exposed_ms = common + penalty.chain_trips * total(rtt_ms[link] for link in chain)
                model.require(
                    "exposed_latency", latency_ms >= exposed_ms - most_ms * (1 - self.chosen[layout])
                )
        return latency_ms

    def _extreme_ms(self, layout: Layout, pick: Callable[[Sequence[float]], float]) -> float:
        return 1000 * layout.variant.penalty.latency_s(
            layout.delays(lambda a, b: pick(self.links[a, b].levels_ms))
        )

    def _transfer_ms(self, goodput: Mapping[Layout, Expr], least_gbps: Mapping[Layout, float]) -> Expr:
        model, times = self._model, []
        chosen = self._by_variant(self._split, self.chosen)
        for variant, gbps in self._by_variant(self._split, goodput).items():
            layouts = [layout for layout in self._split if layout.variant is variant]
            lowest = max(min(least_gbps[layout] for layout in layouts), 1e-3)
            highest = max(2 * lowest, *(self._most_gbps[layout] for layout in layouts))
            times.append(model.amount("transfer_ms"))
            for intercept_s, slope in _lines(variant.penalty, lowest, highest, self._safe):
                model.require(
                    "exposed_transfer", times[-1] >= 1000 * (intercept_s * chosen[variant] + slope * gbps)
                )
        return total(times)


def _lines(penalty: Penalty, lowest: float, highest: float, above: bool) -> Iterator[tuple[float, float]]:
    """Chords above the convex transfer time, or tangents below it, as intercept and slope."""
    count = min(MOST_TANGENTS, math.ceil(math.log(highest / lowest, TANGENT_RATIO)) + 1)
    points = np.geomspace(lowest, highest, count).tolist()
    if (
        penalty.window_s
        and lowest < (knee := (penalty.burst_gbit - penalty.tail_gbit) / penalty.window_s) < highest
    ):
        points = sorted({*points, knee * (1 - 1e-4), knee, knee * (1 + 1e-4)})
    if above:
        for low, high in itertools.pairwise(points):
            slope = (penalty.transfer_s(high) - penalty.transfer_s(low)) / (high - low)
            yield penalty.transfer_s(low) - slope * low, slope
        return
    for gbps in points:
        bursting = penalty.burst_gbit / gbps - penalty.window_s > penalty.tail_gbit / gbps
        slope = -(penalty.burst_gbit if bursting else penalty.tail_gbit) / gbps**2
        yield penalty.transfer_s(gbps) - slope * gbps, slope

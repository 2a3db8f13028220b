"""A service's instances: enough of each stage, on some mix of accelerators, in each slice of the day."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from placer import prices
from placer.limits import AT_THE_METER
from placer.physics import day, fleet
from placer.scenario.model import Scenario
from placer.scenario.workloads import Inference
from placer.solver.candidates.shortcuts import Shortcut
from placer.solver.candidates.users import Pool
from placer.solver.model.campuses import Campuses
from placer.solver.model.investment import Variables
from placer.solver.model.model import Decision, Expr, Model, Var, total

GROW_WITH_GPUS = ("it_mw", "gpus", *AT_THE_METER)
MOST_FAILOVERS = 500
"""Of a pool to a campus after the loss of another, in one slice. More make a search for plans slow."""
Reach = tuple[str, ...]
"""The campuses that are near enough to some users."""


class Post(NamedTuple):
    """Where and when some of a service's instances run."""

    stage: str
    campus: str
    accelerator: str
    slice: int


class Requests(NamedTuple):
    """Requests a second: `peak` in a slice's busiest hour, and `resting`, the peak less the mean."""

    peak: Expr
    resting: Expr


def shared_out(
    model: Model, requests: Requests, accelerators: Sequence[str], resting: tuple[float, float]
) -> dict[str, Requests]:
    """Splits requests among accelerators. `resting` is the range of the share of their peak that rests."""
    if len(accelerators) == 1:
        return {accelerators[0]: requests}
    parts = {name: with_resting(model, model.continuous("requests_on"), resting) for name in accelerators}
    model.require("accelerators_share", total(each.peak for each in parts.values()) == requests.peak)
    if resting[0] < resting[1]:
        model.require(
            "accelerators_share", total(each.resting for each in parts.values()) == requests.resting
        )
    return parts


def with_resting(model: Model, peak: Expr, resting: tuple[float, float]) -> Requests:
    """Requests whose resting part lies between the least and the most share of their peak."""
    least, most = resting
    if least == most:
        return Requests(peak, least * peak if least else 0)
    amount = model.continuous("resting")
    model.require("resting_share", amount >= least * peak)
    model.require("resting_share", amount <= most * peak)
    return Requests(peak, amount)


class Fleet:
    """The instance variables of one service, and its share of IT MW at each campus.

    A transfer is divided by IT MW, so idle GPUs can pull its share towards their campus. A model that gives a
    bound must allow that, and only an `inner` one may cap them.
    """

    def __init__(
        self,
        campuses: Campuses,
        service: Inference,
        requests: Mapping[Post, Sequence[Requests]],
        whole: bool,
        inner: bool = False,
        demand: Callable[[Pool, int], Expr] | None = None,
    ) -> None:
        """`demand` gives a pool's requests in a slice of the day, in a model in which they can grow."""
        self._demand = demand or (lambda pool, slice_: pool.peaks[slice_])
        self._campuses, self._service, self._whole = campuses, service, whole
        model, inputs = self._model, self._inputs = campuses.model, campuses.inputs
        self._is_inner = inner
        self._hosted, self._needs = campuses.hosts[service.id], inputs.needs[service.id]
        rewarded = {
            each.quantity for each in inputs.rewarded if service.id in (each.workloads or [service.id])
        }
        self._padding = max(_padding(inputs.scenario, service), "hosts" in rewarded)
        self._draws_shares = not inner and service.id in inputs.has_shares and len(self._hosted) > 1
        self._is_uncapped = bool(demand or (whole and self._draws_shares) or rewarded & {*GROW_WITH_GPUS})
        has_spares = service.survives_campus_loss or self._padding or self._is_uncapped
        self._has_spares = bool(has_spares or not Shortcut.FLEET_CAP.is_on)
        posts = self._posts() if self._has_spares or inputs.earlier_mw else []
        spare: dict[Post, Sequence[Requests]] = {
            post: () for post in posts if self._has_spares or self._earlier_gpus(post)
        }
        self.instances: dict[Post, Var] = {}
        self.gpus = {post: self._add_instances(post, each) for post, each in (spare | dict(requests)).items()}
        by_stage: dict[tuple[str, str, int], list[Post]] = defaultdict(list)
        for post in self.gpus:
            by_stage[post.stage, post.campus, post.slice].append(post)
        for posts in by_stage.values() if whole else ():
            self._add_least_gpus(posts)
        for stage, sizings in self._needs.sizings.items():
            for slice_, peak in enumerate(self._needs.peaks) if len(sizings) == 1 and not demand else ():
                placed = (
                    gpus for post, gpus in self.gpus.items() if (post.stage, post.slice) == (stage, slice_)
                )
                model.require(
                    "committed_gpus", total(placed) >= sum(each.whole(peak) for each in sizings.values())
                )
        if service.survives_campus_loss:
            for slice_ in range(len(self._needs.peaks)):
                self._add_campus_loss(slice_)
        if service.id in inputs.has_shares:
            campuses.shares[service.id] = self._shares()

    def _posts(self) -> list[Post]:
        return [
            Post(stage, campus, accelerator, slice_)
            for stage in fleet.STAGES
            for campus in self._hosted
            for accelerator in self._needs.housed(stage, campus)
            for slice_ in range(len(self._needs.peaks))
        ]

    def _earlier_gpus(self, post: Post) -> int:
        """As many as draw what an earlier plan had there."""
        it_mw = self._inputs.earlier_mw.get((self._service.id, post.stage, post.campus), 0)
        gpu_mw = prices.gpu_mw(self._inputs.scenario, self._needs.options[post.accelerator])
        return math.ceil(it_mw / gpu_mw - 1e-6)

    def _useful_gpus(self, post: Post) -> int:
        """The cap on one post's GPUs: whole instances for the service's entire demand."""
        sizing = self._needs.sizings[post.stage][post.accelerator]
        wanted = max(
            sizing.whole(self._needs.peaks[post.slice]) + 1,
            self._padding,
            self._service.min_gpus_per_campus,
            self._earlier_gpus(post),
        )
        return sizing.instance_gpus * math.ceil(Shortcut.FLEET_CAP.widened(wanted) / sizing.instance_gpus)

    def _most_instances(self, post: Post) -> int:
        gpus = self._inputs.most_gpus(self._needs.options[post.accelerator], post.campus)
        gpus = gpus if self._is_uncapped else min(gpus, self._useful_gpus(post))
        return gpus // self._needs.sizings[post.stage][post.accelerator].instance_gpus

    def _add_instances(self, post: Post, requests: Sequence[Requests]) -> Expr:
        model, most = self._model, self._most_instances(post)
        per_request, size = self._needs.sizings[post.stage][post.accelerator]
        instances = (model.integer if self._whole else model.continuous)(Decision.INSTANCES, most)
        model.instances[size].append(instances)
        self.instances[post] = instances
        model.require(
            "gpus_meet_requests", size * instances >= per_request * total(each.peak for each in requests)
        )
        model.require("gpus_need_host", instances <= most * self._hosted[post.campus])
        resting = per_request * total(each.resting for each in requests)
        self._campuses.use_gpus(
            self._needs.options[post.accelerator],
            post.campus,
            size * instances,
            post.slice,
            resting,
            post.stage,
        )
        return size * instances

    def _add_least_gpus(self, posts: Sequence[Post]) -> None:
        """`min_gpus_per_campus` for one stage, campus and slice, and the room that rounding up needs."""
        model, least, needs = self._model, self._service.min_gpus_per_campus, self._needs
        sizes = {post: needs.sizings[post.stage][post.accelerator].instance_gpus for post in posts}
        if least > min(sizes.values()):
            runs, gpus = model.binary(Decision.STAGE_RUNS), total(self.gpus[post] for post in posts)
            model.require("least_gpus_on_campus", gpus >= least * runs)
            most = sum(size * self._most_instances(post) for post, size in sizes.items())
            model.require("least_gpus_on_campus", gpus <= most * runs)
        largest = max(
            posts,
            key=lambda post: sizes[post] * prices.gpu_mw(needs.scenario, needs.options[post.accelerator]),
        )
        if largest.slice == 0:
            self._campuses.may_round_up(
                needs.options[largest.accelerator], largest.campus, sizes[largest], largest.stage
            )

    def _add_campus_loss(self, slice_: int) -> None:
        """With any one campus gone, the others serve all demand, each with both stages on its own GPUs."""
        model, hosts = self._model, list(self._hosted)
        pools: dict[Reach, Expr] = defaultdict(float)
        for pool in self._inputs.standby_users[self._service.id].pools:
            pools[tuple(campus for campus in hosts if campus in pool.campuses)] += self._demand(pool, slice_)
        able = {campus: model.continuous("able_to_serve") for campus in hosts}
        for campus, requests in able.items():
            for stage, sizings in self._needs.sizings.items():
                placed = (
                    (self.gpus.get(Post(stage, campus, name, slice_), 0), each)
                    for name, each in sizings.items()
                )
                model.require(
                    "standby_gpus", requests <= total(g / each.gpus_per_request_s for g, each in placed)
                )
        if not self._whole:
            self._cover_each_reach(pools, able)
        elif self._is_inner and len(hosts) * sum(map(len, pools)) > MOST_FAILOVERS:
            self._reserve_for_each_pool(pools, able)
        else:
            self._serve_after_each_loss(pools, able)

    def _largest(self, amounts: Iterable[Expr]) -> Expr:
        return Variables(self._model, False).highest("largest_lost", 0, *amounts)

    def _reserve_for_each_pool(self, pools: Mapping[Reach, float], able: Mapping[str, Var]) -> None:
        """Pools share no spare capacity, which is enough but may be more than the least."""
        model, reserved = self._model, defaultdict[str, list[Var]](list)
        for near, requests_per_s in pools.items():
            own = {campus: model.continuous("reserved") for campus in near}
            model.require("campus_loss", total(own.values()) - self._largest(own.values()) >= requests_per_s)
            for campus, each in own.items():
                reserved[campus].append(each)
        for campus, parts in reserved.items():
            model.require("campus_loss", total(parts) <= able[campus])

    def _cover_each_reach(self, pools: Mapping[Reach, float], able: Mapping[str, Var]) -> None:
        """Hall's condition, on each pool's campuses and on all. It needs far fewer variables."""
        for reach in dict.fromkeys((*pools, tuple(able))):
            largest = self._largest(able[each] for each in reach)
            within = sum(requests_per_s for near, requests_per_s in pools.items() if set(near) <= set(reach))
            self._model.require("campus_loss", total(able[each] for each in reach) - largest >= within)

    def _serve_after_each_loss(self, pools: Mapping[Reach, float], able: Mapping[str, Var]) -> None:
        model = self._model
        for lost in able:
            taken: dict[str, list[Var]] = defaultdict(list)
            for near, requests_per_s in pools.items():
                left = [campus for campus in near if campus != lost]
                for campus in left:
                    taken[campus].append(model.continuous("served_after_loss"))
                model.require("campus_loss", total(taken[campus][-1] for campus in left) == requests_per_s)
            for campus, each in taken.items():
                model.require("campus_loss", total(each) <= able[campus])

    def _shares(self) -> dict[str, Expr]:
        """By campus: its share of the service's mean IT MW, whose total is a variable because of rounding."""
        needs, scenario = self._needs, self._inputs.scenario
        if len(self._hosted) == 1:
            return dict.fromkeys(self._hosted, 1)
        watts = [scenario.index.accelerators[name].system_watts for name in needs.options]
        units = dict(zip(needs.options, _in_whole_units(watts), strict=True))
        hours = _in_whole_units([len(each) for each in day.slices(scenario)])
        here: dict[str, list[Expr]] = {campus: [] for campus in self._hosted}
        for post, gpus in self.gpus.items():
            here[post.campus].append(units[post.accelerator] * hours[post.slice] * gpus)
        least = fleet.least(scenario, self._service, lambda each: units[each.id])
        fewest = math.ceil(sum(count * each for count, each in zip(hours, least, strict=True)) - 1e-6)
        if not self._whole:
            for campus in here if self._draws_shares else ():
                here[campus] += [units[name] * self._idle_gpus(name, campus, len(hours)) for name in units]
            return _loose_shares(self._model, {c: total(each) for c, each in here.items()}, fewest)
        most = sum(
            units[post.accelerator]
            * hours[post.slice]
            * needs.sizings[post.stage][post.accelerator].instance_gpus
            * self._most_instances(post)
            for post in self.gpus
        )
        if not self._has_spares:
            kept = (
                units[each.accelerator] * hours[each.slice] * self._earlier_gpus(each) for each in self.gpus
            )
            most = min(most, self._most_with_none_idle(units, hours) + sum(kept))
        return _exact_shares(
            self._model, {c: total(each) for c, each in here.items()}, range(fewest, max(fewest, most) + 1)
        )

    def _most_with_none_idle(self, units: Mapping[str, int], hours: Sequence[int]) -> int:
        rounding = len(self._hosted) * len(units)
        return sum(
            count
            * max(
                units[name]
                * (each.whole(peak) + rounding * max(each.instance_gpus, self._service.min_gpus_per_campus))
                for name, each in sizings.items()
            )
            for sizings in self._needs.sizings.values()
            for count, peak in zip(hours, self._needs.peaks, strict=True)
        )

    def _idle_gpus(self, accelerator: str, campus: str, slices: int) -> Expr:
        """Adds GPUs that only pull a transfer's share, and gives their sum weighted by hours.

        They are separate variables, so that the cap on those that serve keeps `gpus_need_host` tight.
        They could be of either stage, so no rule on one counts them.
        """
        option, hours = (
            self._needs.options[accelerator],
            _in_whole_units([len(each) for each in day.slices(self._inputs.scenario)]),
        )
        idle = [
            self._model.continuous("gpus_for_a_share", self._inputs.most_gpus(option, campus))
            for _ in range(slices)
        ]
        for slice_, gpus in enumerate(idle):
            self._model.require("gpus_need_host", gpus <= gpus.ub * self._hosted[campus])
            self._campuses.use_gpus(option, campus, gpus, slice_, stage="either")
        return total(count * gpus for count, gpus in zip(hours, idle, strict=True))


def _in_whole_units(amounts: Sequence[float]) -> list[int]:
    """The smallest whole numbers in the same proportions."""
    ratios = [Fraction(each / min(amounts)).limit_denominator(10_000) for each in amounts]
    common = math.lcm(*(each.denominator for each in ratios))
    return [int(each * common) for each in ratios]


def _padding(scenario: Scenario, service: Inference) -> int:
    """The GPUs that make a campus count as used where that is asked for, or spare it a site charge."""
    campuses, policy = scenario.campuses, scenario.policy
    if policy.min_campuses or service.required_campuses or any(each.use == "required" for each in campuses):
        gpu_mw = min(prices.gpu_mw(scenario, each) for each in service.options)
        return math.ceil(policy.min_hosted_it_mw / gpu_mw / min(day.shares(scenario)))
    return int(any(campus.site_usd_per_year for campus in campuses))


def _exact_shares(model: Model, here: Mapping[str, Expr], totals: range) -> dict[str, Expr]:
    """With the total written in binary, share × total is a sum of products of a share and a digit."""
    digits = [model.binary(Decision.GPU_TOTAL) for _ in range(len(totals).bit_length())]
    shares = {campus: model.continuous("share", 1) for campus in here}
    model.require("shares_add_up", total(shares.values()) == 1)
    products = {campus: [model.continuous("share", 1) for _ in digits] for campus in here}
    for place, digit in enumerate(digits):
        model.require("shares_add_up", total(each[place] for each in products.values()) == digit)
    for campus, share in shares.items():
        for product in products[campus]:
            model.require("share_of_gpus", product <= share)
        more = total(2**place * product for place, product in enumerate(products[campus]))
        model.require("share_of_gpus", totals[0] * share + more == here[campus])
    return shares


def _loose_shares(model: Model, here: Mapping[str, Expr], fewest: int) -> dict[str, Expr]:
    shares = {campus: model.continuous("share", 1) for campus in here}
    for campus, gpus in here.items():
        model.require("share_of_gpus", fewest * shares[campus] <= gpus)
    model.require("shares_add_up", total(shares.values()) == 1)
    return shares

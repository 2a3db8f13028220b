"""Warnings and assumptions for a valid scenario, and whether the physics can estimate its workloads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from placer.loader.checks.fields import unmet_needs
from placer.loader.checks.rows import Checked, CheckedRow
from placer.loader.checks.sites import INHERITED
from placer.loader.draft import built_in
from placer.physics import delay, optics, training
from placer.physics.geodesy import great_circle_km
from placer.readers.numbers import PLACEHOLDERS
from placer.scenario.ground import CandidateRoutes, Laterals, SharedRisk
from placer.scenario.model import Scenario
from placer.scenario.periods import months
from placer.scenario.settings import Policy
from placer.scenario.sites import Route
from placer.scenario.timeline import TreeNode, tree_nodes
from placer.scenario.workloads import OnGpus
from placer.wording import counted, listed

# Training fields that only one strategy uses.
_STRATEGY_FIELDS = {"inner_steps": "local_sgd", "schedules": "pipeline"}
_CAMPUS_LIMITS = {"water_l_per_kwh": "water_m3_per_year", "floor_m2_per_it_mw": "floor_m2"}
_MOST_MW, _MOST_DETOUR = 20_000, 200
_AT_ONE_SITE_KM, _SKETCH_KM = 0.1, 5

_MOST_MEAN_FACTOR = 3


def warnings(scenario: Scenario, checked: Checked) -> list[str]:
    return [
        *checked.draft.imports.warnings,
        *checked.draft.warnings,
        *_prices(scenario, checked),
        *_out_of_scale(scenario),
        *_zones(scenario),
        *_idle(scenario, checked),
        *_workloads(scenario),
        *_without_effect(scenario),
        *_unmet_needs(checked),
        *_risks(scenario),
        *_equipment(scenario),
        *_not_opted_in(scenario, checked),
    ]


def assumptions(scenario: Scenario, checked: Checked) -> Iterator[str]:
    yield from checked.draft.imports.assumptions
    yield from checked.draft.assumptions
    if len(checked.draft.imports.ids.get("routes", ())) > 1 and not scenario.shared_risk.within_m:
        yield "Without shared_risk, routes that lie in one trench count as diverse: placer audit lists them."
    yield from _taken_from_zones(checked)
    for shape in scenario.daily_shapes:
        if shape.source and (rows := [row.id for row in scenario.demand if row.hourly == shape.id]):
            yield f"The daily shape of {_some(rows)} is {shape.id}: {shape.source}"
    unmeasured = [
        route for route in _without(checked, "length_km") if not (route["geometry"] or route["along"])
    ]
    if unmeasured:
        factor = scenario.policy.detour_factor
        yield f"Length is {factor:g} times the great circle for {_routes(unmeasured)}."
    unpriced = _without(checked, "pair_usd_per_km_year")
    for fiber in scenario.fibers:
        if routes := [route for route in unpriced if route["fiber"] == fiber.id]:
            price = f"{fiber.pair_usd_per_km_year:,g} USD a pair-km-year"
            yield f"Dark {fiber.id} fiber costs {price} on {_routes(routes)}."


def _taken_from_zones(checked: Checked) -> Iterator[str]:
    for key in INHERITED:
        zoned = (row for row in checked.rows("campuses") if row["zones"] and row[key] is not None)
        if ids := [row["id"] for row in zoned if row.record.values.get(key) is None]:
            yield f"The zones give {key} to {counted(len(ids), 'campus', 'campuses')} ({_some(ids)})."


def _without(checked: Checked, key: str) -> list[CheckedRow]:
    return [route for route in checked.rows("routes") if route.record.values.get(key) is None]


def _some(ids: Iterable[str]) -> str:
    return listed(list(ids), 3)


def _routes(routes: Sequence[CheckedRow]) -> str:
    return f"{counted(len(routes), 'route')} ({_some(route['id'] for route in routes)})"


def _prices(scenario: Scenario, checked: Checked) -> Iterator[str]:
    if unpriced := _without(checked, "pair_usd_per_km_year"):
        yield f"No pair_usd_per_km_year is given for {_routes(unpriced)}, so the fibers catalog's is assumed."
    priced = [each.scenario for each in tree_nodes(scenario) if each.scenario.economics.carbon_usd_per_tonne]
    if unrated := {row.id: None for each in priced for row in each.campuses if row.carbon_kg_per_mwh is None}:
        yield f"Carbon has a price, but counts as free where carbon_kg_per_mwh is left out: {_some(unrated)}."


def _out_of_scale(scenario: Scenario) -> Iterator[str]:
    """Figures that are about a thousand times off, as they are in a unit that the file does not state."""
    if ids := [row.id for row in scenario.campuses if 0 < row.energy_usd_per_mwh < 1]:
        yield f"energy_usd_per_mwh is below 1, as a price per kWh would be, at {_some(ids)}."
    if ids := [row.id for row in scenario.campuses if row.power_mw > _MOST_MW]:
        yield f"power_mw is above {_MOST_MW:,}, as a figure in kW would be, at {_some(ids)}."
    if ids := [route.id for route in scenario.routes if _is_overlong(scenario, route)]:
        yield f"length_km is over {_MOST_DETOUR} times what the map shows on {_some(ids)}: is it in metres?"
    shaped = [(row.id, row.energy_hourly) for row in scenario.campuses] + [
        (row.id, row.hourly) for row in scenario.demand
    ]
    if ids := [
        id_ for id_, factors in shaped if isinstance(factors, tuple) and sum(factors) > 24 * _MOST_MEAN_FACTOR
    ]:
        yield (
            "The hourly figures multiply the price or the rate, "
            f"but average over {_MOST_MEAN_FACTOR} for {_some(ids)}."
        )


def _is_overlong(scenario: Scenario, route: Route) -> bool:
    """A sketch may put its nodes side by side, whatever the lengths between them."""
    start, end = (scenario.index.nodes[id] for id in (route.from_, route.to))
    points = route.geometry or ((start.lon, start.lat), (end.lon, end.lat))
    km = 0.0
    for one, other in pairwise(points):
        km += great_circle_km(*one, *other)
        if route.length_km <= _MOST_DETOUR * km:
            return False
    return km > (_AT_ONE_SITE_KM if route.geometry else _SKETCH_KM)


def _zones(scenario: Scenario) -> Iterator[str]:
    if not scenario.zones:
        return
    if outside := [campus.id for campus in scenario.campuses if not campus.zones]:
        yield f"No zone's price or cap applies to a campus that is in none: {_some(outside)}."
    used = {id for campus in scenario.campuses for id in campus.zones}
    if empty := [zone.id for zone in scenario.zones if zone.power_mw is not None and zone.id not in used]:
        yield f"power_mw limits nothing in a zone with no campus: {_some(empty)}."


def _idle(scenario: Scenario, checked: Checked) -> Iterator[str]:
    if not scenario.index.workloads and not scenario.flows:
        yield "There are no workloads and no flows, so there is nothing to plan."
    served = {
        row.service for each in tree_nodes(scenario) for row in each.scenario.demand if row.requests_per_s
    }
    if unused := [service.id for service in scenario.inference if service.id not in served]:
        yield f"A service with no demand is not placed: {_some(unused)}."
    reached = {end for route in scenario.routes for end in (route.from_, route.to)}
    if reached and (alone := [node for node in scenario.index.nodes if node not in reached]):
        yield f"No route reaches {_some(alone)}."
    for job in checked.rows("training"):
        for key, strategy in _STRATEGY_FIELDS.items():
            if job.has(key) and strategy not in job["strategies"]:
                yield f"training.{job['id']}: {key} has no effect unless strategies has {strategy}."


def _unmet_needs(checked: Checked) -> Iterator[str]:
    ids = defaultdict[tuple[str, str], list[str]](list)
    for row in checked.rows(*checked.tables):
        for key, mark in unmet_needs(row):
            ids[key, mark.field].append(row["id"])
    return (f"{key} has no effect without {needed}: {_some(each)}." for (key, needed), each in ids.items())


def _without_effect(scenario: Scenario) -> Iterator[str]:
    """Options that wait for something which no period or future has, though a variation may."""
    states = [each.scenario for each in tree_nodes(scenario)]
    campuses = [campus for state in states for campus in state.campuses]
    if len(scenario.day) == 1 and scenario.day[0]:
        yield "day has no effect with one hour: it lists when the slices start, such as [0, 8, 16]."
    for rate, limit in _CAMPUS_LIMITS.items():
        limited = {campus.id for campus in campuses if getattr(campus, limit) is not None}
        if ids := [row.id for row in scenario.campuses if getattr(row, rate) and row.id not in limited]:
            yield f"{rate} limits nothing where {limit} is left out: {_some(ids)}."
    if ids := [row.id for row in scenario.campuses if row.block_mw and not row.take_or_pay_fraction]:
        yield f"block_mw costs nothing where take_or_pay_fraction is 0: {_some(ids)}."
    if not any((flow.peak_gbps or 0) > flow.gbps for state in states for flow in state.flows):
        if scenario.burst_rights:
            yield "burst_rights have no effect, as no flow has a peak above its steady rate."
        if scenario.economics.p95_usd_per_gbps_month is not None:
            yield "p95_usd_per_gbps_month has no effect, as no flow has a peak above its steady rate."
    yield from _providers(scenario, states)
    laterals, candidates = scenario.laterals, scenario.candidate_routes
    if laterals != Laterals() and not (laterals.count or laterals.count_at or candidates.are_asked_for):
        yield "laterals has no effect without count or count_at."
    if candidates != CandidateRoutes() and not candidates.are_asked_for:
        yield "candidate_routes has no effect without backbone or neighbours."
    if scenario.shared_risk != SharedRisk() and not scenario.shared_risk.within_m:
        yield "shared_risk has no effect without within_m."
    if scenario.policy.min_hosted_it_mw != Policy().min_hosted_it_mw and not any(map(_pins_campuses, states)):
        yield "min_hosted_it_mw has no effect without min_campuses, use: required or required_campuses."


def _pins_campuses(state: Scenario) -> bool:
    required = [workload.required_campuses for workload in state.index.workloads.values()]
    return any([state.policy.min_campuses, *required, *(row.use == "required" for row in state.campuses)])


def _providers(scenario: Scenario, states: Sequence[Scenario]) -> Iterator[str]:
    names = dict.fromkeys(
        row.provider for table in (scenario.routes, scenario.leases) for row in table if row.provider
    )
    if len(names) < 2 and any(state.economics.handoff_usd_per_gbps_year for state in states):
        yield "handoff_usd_per_gbps_year has no effect, as there are not two providers."
    owners = (row for each in states for row in (each.policy, *each.training, *each.inference, *each.flows))
    if any(getattr(owner, "provider_diverse", False) for owner in owners):
        if unowned := [route.id for route in scenario.routes if not route.provider]:
            yield f"provider_diverse counts no provider's loss on routes that name none: {_some(unowned)}."
        for name in names:
            if name.casefold() in (*PLACEHOLDERS, "unknown"):
                yield f"{name!r} counts as a provider of its own: leave the field empty where none is known."
        for alike in _look_alike(names):
            yield f"The providers {alike} look alike, but count as separate."


def _look_alike(names: Iterable[str]) -> Iterator[str]:
    spellings = defaultdict(list)
    for name in names:
        spellings["".join(filter(str.isalnum, name.casefold()))].append(name)
    return (" and ".join(map(repr, alike)) for alike in spellings.values() if len(alike) > 1)


def _risks(scenario: Scenario) -> Iterator[str]:
    """A shared risk is only a name, so nothing else would show that one is mistyped."""
    risks = dict.fromkeys(risk for route in scenario.routes for risk in route.srlg)
    for risk in risks:
        if risk.casefold() in PLACEHOLDERS:
            yield f"The srlg {risk!r} is read as a shared risk: leave the field empty where there is none."
    for alike in _look_alike(
        risk for risk in risks if not risk.startswith(("shared:", "hazard:", "conduit:"))
    ):
        yield f"The srlg ids {alike} look alike, but count as separate risks."


def _equipment(scenario: Scenario) -> Iterator[str]:
    yield from (f"{warning}." for warning in optics.warnings(scenario))
    for optic in scenario.index.offered_optics:
        if optic.reach_km is None and optic.required_osnr_db is None:
            yield f"optics.{optic.id} has no reach_km and no required_osnr_db, so it reaches any distance."
        widths = [system.bands_ghz.get(band, 0) for system in scenario.line_systems for band in optic.bands]
        if optic.spacing_ghz and widths and optic.spacing_ghz > max(widths):
            yield f"optics.{optic.id} is never used, as no line system has a channel for it."
    for llm in scenario.llms:
        if llm.parameters < llm.layers * llm.hidden_size**2:
            yield f"llms.{llm.id} has too few parameters for its shape: write 70 billion as 70e9."


def _not_opted_in(scenario: Scenario, checked: Checked) -> Iterator[str]:
    offered = {optic.id for optic in scenario.index.offered_optics}
    stock = built_in("optics")
    given = [
        id
        for id, row in checked.tables["optics"].items()
        if id not in offered and (id not in stock or row.record.values != stock[id].values)
    ]
    if given:
        yield f"An optic that is not on sale is unused where policy.opt_in does not name it: {_some(given)}."


_DAYS_A_MONTH = 365.25 / 12
# About 6,000 km in a straight line: another continent, which is most often a lost minus sign.
_FAR_RTT_MS = 75


def _workloads(scenario: Scenario) -> Iterator[str]:
    for _, branch in groupby(tree_nodes(scenario), lambda tree_node: tree_node.future):
        states = list(branch)
        if scenario.periods:
            yield from _campaigns(states)
    yield from _users(scenario)
    yield from _fleets(scenario)


def _fleets(scenario: Scenario) -> Iterator[str]:
    used = [each for each in scenario.index.workloads.values() if isinstance(each, OnGpus)]
    kinds = [
        scenario.index.accelerators[name] for name in dict.fromkeys(n for w in used for n in w.accelerators)
    ]
    if scenario.policy.whole_racks and (loose := [each.id for each in kinds if not each.rack_gpus]):
        yield f"whole_racks has no effect on an accelerator with no rack_gpus: {_some(loose)}."
    varies = any(row.hourly for row in scenario.demand) or any(row.energy_hourly for row in scenario.campuses)
    if len(scenario.day) > 1 and not varies:
        yield "day has no effect, as no demand has hourly and no campus has energy_hourly."
    if len(scenario.day) < 2 and scenario.preemptible and any(row.hourly for row in scenario.demand):
        yield (
            "With no slices in day, GPUs are held for the peak all day, "
            "and none is idle for preemptible work."
        )


def _campaigns(branch: Sequence[TreeNode]) -> Iterator[str]:
    """`start` and `end` say when a job runs, whether or not that is as long as its tokens take."""
    done: dict[str, float] = {}
    for tree_node in branch:
        assert tree_node.period is not None, "only a scenario with periods has campaigns"
        for job in (job for job in tree_node.scenario.training if job.tokens):
            before = done.get(job.id, 0)
            days = months(tree_node.period) * _DAYS_A_MONTH
            done[job.id] = before + days / training.days_to_train(tree_node.scenario, job.on(None))
            if job.end == tree_node.period and done[job.id] < 0.99:
                yield (
                    f"training.{job.id}: by its end in {job.end} it has trained on only {done[job.id]:.0%} "
                    "of its tokens: move start or end, lower deadline_days or give more gpus."
                )
            if job.end is None and before * job.min_efficiency >= 1 and tree_node is branch[-1]:
                yield (
                    f"training.{job.id}: it has trained on its tokens before {tree_node.period}, but has "
                    "no end, so it runs and is paid for to the last period."
                )


def _users(scenario: Scenario) -> Iterator[str]:
    if (
        any(not row.is_anywhere for row in scenario.demand)
        and not scenario.routes
        and len(scenario.campuses) > 1
    ):
        yield "There are no routes, so each demand can be served only at its own or its nearest node."
    for demand in scenario.demand:
        node, rtt_ms = delay.user_access(scenario, demand)
        if rtt_ms > _FAR_RTT_MS:
            yield (
                f"demand.{demand.id} is {rtt_ms:,.0f} ms from {node}, its nearest node: "
                "check its lon (negative to the west) and lat."
            )

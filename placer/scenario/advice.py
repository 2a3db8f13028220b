"""What a valid scenario should still be told: what looks like a slip, and what was assumed for it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from placer.physics import optics
from placer.readers.numbers import PLACEHOLDERS
from placer.scenario.model import Scenario
from placer.scenario.rows import Checked, CheckedRow
from placer.scenario.timeline import moments

# Training fields that only one strategy uses.
_STRATEGY_FIELDS = {"inner_steps": "local_sgd", "schedules": "pipeline"}


def warnings(scenario: Scenario, checked: Checked) -> list[str]:
    return [
        *checked.draft.doubts,
        *_prices(scenario, checked),
        *_idle(scenario, checked),
        *_risks(scenario),
        *_equipment(scenario),
    ]


def assumptions(scenario: Scenario, checked: Checked) -> Iterator[str]:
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


def _without(checked: Checked, key: str) -> list[CheckedRow]:
    return [route for route in checked.rows("routes") if route.record.values.get(key) is None]


def _some(ids: Iterable[str]) -> str:
    names = list(ids)
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _routes(routes: Sequence[CheckedRow]) -> str:
    return f"{len(routes)} route{'s' * (len(routes) > 1)} ({_some(route['id'] for route in routes)})"


def _prices(scenario: Scenario, checked: Checked) -> Iterator[str]:
    if unpriced := _without(checked, "pair_usd_per_km_year"):
        yield f"No pair_usd_per_km_year is given for {_routes(unpriced)}, so the fibers catalog's is assumed."
    unrated = [campus.id for campus in scenario.campuses if campus.carbon_kg_per_mwh is None]
    if unrated and scenario.economics.carbon_usd_per_tonne:
        yield f"Carbon has a price, but counts as free where carbon_kg_per_mwh is left out: {_some(unrated)}."


def _idle(scenario: Scenario, checked: Checked) -> Iterator[str]:
    if not scenario.index.workloads and not scenario.flows:
        yield "There are no workloads and no flows, so there is nothing to plan."
    served = {row.service for each in moments(scenario) for row in each.scenario.demand if row.requests_per_s}
    if unused := [service.id for service in scenario.inference if service.id not in served]:
        yield f"A service with no demand is not placed: {_some(unused)}."
    reached = {end for route in scenario.routes for end in (route.from_, route.to)}
    if reached and (alone := [node for node in scenario.index.nodes if node not in reached]):
        yield f"No route reaches {_some(alone)}."
    for job in checked.rows("training"):
        for key, strategy in _STRATEGY_FIELDS.items():
            if job.has(key) and strategy not in job["strategies"]:
                yield f"training.{job['id']}: {key} has no effect unless strategies has {strategy}."


def _risks(scenario: Scenario) -> Iterator[str]:
    """A shared risk is only a name, so nothing else would show that one is mistyped."""
    spellings = defaultdict(list)
    for risk in dict.fromkeys(risk for route in scenario.routes for risk in route.srlg):
        spellings["".join(filter(str.isalnum, risk.casefold()))].append(risk)
        if risk.casefold() in PLACEHOLDERS:
            yield f"The srlg {risk!r} is read as a shared risk: leave the field empty where there is none."
    for alike in spellings.values():
        if len(alike) > 1:
            yield f"The srlg ids {' and '.join(map(repr, alike))} look alike, but count as separate risks."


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

"""What the map adds to a draft: laterals and their cuts, candidate routes, shared trenches and hazards."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from pydantic import ValidationError

from placer.errors import Fault, ScenarioError
from placer.fiber.conduits import Conduit, pieces, places_in, routes_through
from placer.fiber.laterals import AT_FENCE_KM, Tap, TapRules, find_taps, near_neighbours
from placer.fiber.lines import Position, Ruler, rounded
from placer.fiber.network import WHOLE_ROUTE, share_of
from placer.fiber.trenches import shared_trenches
from placer.loader.checks.rows import flatten
from placer.loader.draft import Draft
from placer.readers.records import UNREADABLE, InputRecord, Source, read_rows
from placer.readers.table_files import read_table
from placer.resources import data_folder
from placer.scenario.base import NODES, Frozen, FrozenMap
from placer.scenario.ground import CandidateRoutes, Laterals, SharedRisk
from placer.scenario.settings import Policy
from placer.wording import amount, counted, listed

Marks = Sequence[tuple[float, str]]
"""The km from a route's start, in order, each with its node."""


Parts = Mapping[str, list[str]]


_CHAINS = {
    "leases": ("routes",),
    "burst_rights": ("routes",),
    "existing_hops": ("routes", "protection_routes"),
}

_BACKBONES = {"us": "CORONET, a research network", "europe": "a reduction of TopoHub's synthetic network"}
SECOND_BUILD_DETOUR = 1.25
"""A second build keeps off the ground of the first, so it is this many times as long."""

Section = TypeVar("Section", bound=Frozen)


def with_geography(draft: Draft) -> Draft:
    return _with_risks(with_made_routes(draft))


def with_made_routes(draft: Draft) -> Draft:
    """With the laterals to its own fiber, and then the candidate routes."""
    rules = _section(draft, "laterals", Laterals)
    candidates = _section(draft, "candidate_routes", CandidateRoutes)
    if rules and candidates and not (rules.count or any(rules.count_at.values()) or candidates.are_asked_for):
        return draft
    copy = draft.copy()
    if rules is None or candidates is None or not draft.unread.isdisjoint(("routes", *NODES)):
        # Which rows there would be is not known.
        copy.unread.update(("routes", "junctions"))
        return copy

    add_laterals(copy, rules, _places(draft), _conduits(draft))
    if candidates.are_asked_for:
        _add_candidates(copy, candidates, rules)
    return copy


def _section(draft: Draft, part: str, model: type[Section]) -> Section | None:
    """None where it has a fault, which the checks report."""
    record = draft.sections.get(part)
    try:
        return model.model_validate(flatten(record.values) if record else {})
    except ValidationError:
        return None


def _value(record: InputRecord, key: str) -> Any:
    value = record.values.get(key)
    return None if value is UNREADABLE else value


def _places(draft: Draft) -> dict[str, tuple[float, float]]:
    rows = (row for table in NODES for row in draft.tables.get(table, {}).items())
    found = {id: (_value(row, "lon"), _value(row, "lat")) for id, row in rows}
    return {id: at for id, at in found.items() if None not in at and abs(at[0]) <= 180 and abs(at[1]) <= 90}


def _conduits(draft: Draft) -> tuple[Conduit, ...]:
    """Without the offers that are along another route, which follow that one."""
    places, found = _places(draft), []
    for id, row in draft.tables.get("routes", {}).items():
        start, end = _value(row, "from"), _value(row, "to")
        if start in places and end in places and not row.values.get("along"):
            line, provider = _value(row, "geometry"), _value(row, "provider")
            found.append(Conduit(id, start, end, places[start], places[end], line, provider))
    return tuple(found)


def _with_risks(draft: Draft) -> Draft:
    rules = _section(draft, "shared_risk", SharedRisk)
    if not (rules and rules.within_m) and not draft.tables.get("hazards"):
        return draft
    copy, conduits = draft.copy(), _conduits(draft)
    found: dict[str, list[str]] = {}
    for risk, routes in (*_trenches(copy, conduits, rules), *_hazards(copy, conduits)):
        for route in routes:
            found.setdefault(route, []).append(risk)
    for id, risks in found.items():
        row = copy.tables["routes"][id]
        if row.values.get("srlg") is not UNREADABLE:
            given = row.values.get("srlg") or ()
            copy.tables["routes"][id] = row.setting({"srlg": tuple(dict.fromkeys((*given, *risks)))})
    return copy


def _trenches(
    draft: Draft, conduits: tuple[Conduit, ...], rules: SharedRisk | None
) -> list[tuple[str, Iterable[str]]]:

    if not (rules and rules.within_m):
        return []
    trenches = shared_trenches(conduits, rules.within_m / 1000, rules.min_km)
    draft.assumptions.append(
        f"Routes within {rules.within_m:,g} m of each other for more than {rules.min_km:,g} km fail "
        f"together: the map shows {counted(len(trenches), 'such stretch', 'such stretches')}."
    )
    if undrawn := [each.id for each in conduits if each.geometry is None]:
        draft.warnings.append(
            f"shared_risk cannot see the routes that have no geometry: {listed(undrawn, 3)}."
        )
    return [(trench.id, trench.routes) for trench in trenches]


def _hazards(draft: Draft, conduits: tuple[Conduit, ...]) -> Iterator[tuple[str, Iterable[str]]]:

    rows: Mapping[str, InputRecord] = draft.tables.get("hazards", {})
    areas = {id: area for id, row in rows.items() if (area := _value(row, "geometry"))}
    if not areas:
        return
    through = dict(zip(areas, routes_through(conduits, tuple(areas.values())), strict=True))
    yield from ((f"hazard:{id}", routes) for id, routes in through.items())
    if not any(through.values()):
        draft.warnings.append("No route passes through any of the hazards.")
    elif undrawn := [each.id for each in conduits if each.geometry is None]:
        draft.assumptions.append(
            f"For the hazards, routes with no geometry are straight: {listed(undrawn, 3)}."
        )
    policy = draft.sections.get("policy")
    accepted = (policy and _value(policy, "accepted_srlgs")) or ()
    campuses = {id: at for id, at in _places(draft).items() if id in draft.tables.get("campuses", {})}
    for id, area in areas.items():
        if through[id] and f"hazard:{id}" not in accepted and (inside := places_in(area, campuses)):
            draft.warnings.append(
                f"The hazard {id!r} covers {listed(inside, 3)}, where no circuit can then be protected, "
                f"unless policy.accepted_srlgs has hazard:{id}."
            )


def add_laterals(
    draft: Draft, rules: Laterals, places: Mapping[str, Position], conduits: tuple[Conduit, ...]
) -> None:
    counts = _counts(draft, rules, places, conduits)
    if not counts:
        return
    policy = draft.sections["policy"].values if "policy" in draft.sections else {}
    parts = pieces(conduits)
    fiber = tuple(parts[0]) if rules.longest_piece_only and parts else conduits
    tap_rules = TapRules(rules.max_km, rules.separation_km, policy.get("provider_diverse") is True)
    found = find_taps(fiber, tuple((id, places[id], count) for id, count in counts.items()), tap_rules)
    taps = dict(zip(counts, found, strict=True))
    nodes, marks = _make_junctions(draft, taps)
    factor = _detour_factor(draft)
    providers = {conduit.id: conduit.provider for conduit in conduits}
    for campus, own in taps.items():
        for number, tap in enumerate(own, 1):
            node, at = nodes[campus, number]
            fields = _fields(rules, max(tap.km * factor, AT_FENCE_KM), rules.provider or providers[tap.route])
            fields |= {"from": campus, "to": node, "geometry": (places[campus], at)}
            _add(draft, "routes", f"{campus}-lateral-{number}", fields)
    _warn_of_dead_fiber(draft, taps)
    cut_routes(draft, {conduit: marks[conduit.id] for conduit in conduits if conduit.id in marks})
    _tell(draft, rules, counts, taps, factor)
    _warn_of_islands(draft, taps, parts)


def _detour_factor(draft: Draft) -> float:
    factor = draft.sections["policy"].values.get("detour_factor") if "policy" in draft.sections else None
    return factor if isinstance(factor, float) and factor >= 1 else Policy().detour_factor


def _add_candidates(draft: Draft, asked: CandidateRoutes, terms: Laterals) -> None:
    """What has to be dug is priced as a lateral is."""
    campuses = {id: at for id, at in _places(draft).items() if id in draft.tables.get("campuses", {})}
    factor, kinds = _detour_factor(draft), []
    digs: dict[str, tuple[str, str, float]] = {}
    if asked.backbone:
        for campus, node, km in _join_backbone(draft, asked, terms, campuses):
            digs[f"{campus}--{node}"] = campus, node, km
        source = _BACKBONES[asked.backbone]
        kinds.append(f"the {asked.backbone} backbone ({source}) with {counted(len(digs), 'lateral')}")
    if asked.neighbours:
        pairs = near_neighbours(campuses, asked.neighbours, asked.max_km)
        for a, b, km in pairs:
            digs |= {f"{a}--{b}-a": (a, b, km), f"{a}--{b}-b": (a, b, km * SECOND_BUILD_DETOUR)}
        kinds.append(f"{counted(2 * len(pairs), 'new build')} between campuses")
    for id, (start, end, km) in digs.items():
        fields = _fields(terms, max(km * factor, AT_FENCE_KM), terms.provider)
        _add(draft, "routes", id, fields | {"from": start, "to": end}, "candidate_routes")
    draft.warnings.append(
        f"The candidate routes are assumptions, which no carrier has offered: {' and '.join(kinds)}. "
        "Their lengths, prices, lead times and diversity need a survey and quotes."
    )
    ends = {end for dig in digs.values() for end in dig[:2]}
    if alone := [campus for campus in campuses if campus not in ends]:
        draft.warnings.append(f"Nothing is within candidate_routes.max_km of {listed(alone, 3)}.")
    second = f", the second between two campuses {SECOND_BUILD_DETOUR:g} times the first" * bool(
        asked.neighbours
    )
    draft.assumptions.append(
        f"A candidate that must be dug is {factor:g} times the straight line{second}, shares no trench, "
        f"costs {terms.one_off_usd_per_km:,.0f} USD a km (laterals.one_off_usd_per_km), "
        f"and takes {amount(terms.lead_time_months, 'months')} to build (laterals.lead_time_months)."
    )


def _join_backbone(
    draft: Draft, asked: CandidateRoutes, terms: Laterals, campuses: Mapping[str, Position]
) -> Iterator[tuple[str, str, float]]:
    """Adds the backbone, and gives each lateral's campus, node and straight km."""
    tables = {
        "junctions": _backbone(asked.backbone, "junctions"),
        "routes": _backbone(asked.backbone, "routes"),
    }
    for table, rows in tables.items():
        for id, row in rows.items():
            label = {"assumption": True} if table == "routes" else {}
            _add(draft, table, id, {**row.values, **label}, "candidate_routes")
    fiber = tuple(each for each in _conduits(draft) if each.id in tables["routes"])
    wanted = tuple((id, at, 2) for id, at in campuses.items())
    found = find_taps(fiber, wanted, TapRules(asked.max_km, terms.separation_km, two_providers=False))
    taps = {campus: [tap for tap in own if tap.node] for campus, own in zip(campuses, found, strict=True)}
    if one := [campus for campus, own in taps.items() if len(own) == 1]:
        draft.warnings.append(
            f"There is one lateral only for {listed(one, 3)}: no second node of the backbone is within "
            "candidate_routes.max_km and in another direction."
        )
    return ((campus, str(tap.node), tap.km) for campus, own in taps.items() for tap in own)


@cache
def _backbone(region: str, table: str) -> Mapping[str, InputRecord]:
    path = data_folder("datasets") / region / ("backbone.csv" if table == "routes" else f"{table}.csv")
    faults: list[Fault] = []
    rows = read_rows(table, read_table(path), Source(str(path), path.parent, faults))
    if faults:
        raise ScenarioError(faults)
    return rows


def _counts(
    draft: Draft, rules: Laterals, places: Mapping[str, Position], conduits: tuple[Conduit, ...]
) -> dict[str, int]:
    reached = {end for conduit in conduits for end in (conduit.start, conduit.end)}
    ids = {conduit.id for conduit in conduits}
    counts = {
        campus: rules.count_at.get(campus, 0 if campus in reached else rules.count)
        for campus in draft.tables.get("campuses", {})
        if campus in places and f"{campus}-lateral-1" not in ids
    }
    return {campus: count for campus, count in counts.items() if count}


def _make_junctions(
    draft: Draft, taps: Mapping[str, tuple[Tap, ...]]
) -> tuple[dict[tuple[str, int], tuple[str, Position]], dict[str, Marks]]:
    """The node and the place of each lateral's far end, and the cuts by route. Close taps share a node."""
    nodes = {}
    cuts: dict[str, list[tuple[Tap, str]]] = {}
    for campus, own in taps.items():
        for number, tap in enumerate(own, 1):
            beside = (
                cut for cut in cuts.get(tap.route, ()) if abs(cut[0].along_km - tap.along_km) < AT_FENCE_KM
            )
            made, node = (tap, tap.node) if tap.node else next(beside, (tap, ""))
            if not node:
                node = f"{campus}-tap-{number}"
                cuts.setdefault(tap.route, []).append((tap, node))
                _add(draft, "junctions", node, {"lon": tap.at[0], "lat": tap.at[1], "terminates": False})
            nodes[campus, number] = node, made.at
    return nodes, {id: sorted((tap.along_km, node) for tap, node in own) for id, own in cuts.items()}


def _fields(rules: Laterals, km: float, provider: str | None) -> dict[str, Any]:
    fields = {
        "length_km": km,
        "pair_usd_per_km_year": rules.pair_usd_per_km_year,
        "fixed_usd_per_year": rules.fixed_usd_per_km_year * km,
        "fiber_pairs": rules.fiber_pairs,
        "lead_time_months": rules.lead_time_months or None,
        "provider": provider,
        "assumption": True,
    }
    if rules.one_off_usd_per_km:
        fields |= {
            "kind": "build",
            "one_off_usd": rules.one_off_usd_per_km * km,
            "term_years": rules.term_years,
        }
    return {key: value for key, value in fields.items() if value is not None}


def _add(draft: Draft, table: str, id: str, fields: Mapping[str, Any], section: str = "laterals") -> None:
    """Under what the scenario itself says of this row."""
    record = InputRecord(f"{table}.{id}", draft.sections[section].place, {"id": id, **fields})
    rows = draft.tables.setdefault(table, {})
    rows[id] = replace(rows[id].over(record), place=rows[id].place) if id in rows else record


def _tell(
    draft: Draft,
    rules: Laterals,
    counts: Mapping[str, int],
    taps: Mapping[str, tuple[Tap, ...]],
    factor: float,
) -> None:
    if lengths_km := [max(tap.km * factor, AT_FENCE_KM) for own in taps.values() for tap in own]:
        draft.assumptions.append(
            f"Laterals are {factor:g} times the straight line to the nearest fiber: "
            f"{counted(len(lengths_km), 'lateral')} of {sum(lengths_km):,.1f} km in all."
        )
        if draft.sections["laterals"].values.get("one_off_usd_per_km") is None:
            draft.assumptions.append(f"A lateral costs {rules.one_off_usd_per_km:,.0f} USD a km to build.")
    reach = f"within laterals.max_km ({rules.max_km:,g} km)"
    if none := [campus for campus, own in taps.items() if not own]:
        draft.warnings.append(f"No fiber is {reach} of {listed(none, 3)}.")
    if one := [campus for campus, own in taps.items() if 0 < len(own) < counts[campus]]:
        draft.warnings.append(
            f"There is one lateral only for {listed(one, 3)}: no fiber {reach} "
            "is far enough from the first, and in another direction."
        )


def _warn_of_dead_fiber(draft: Draft, taps: Mapping[str, tuple[Tap, ...]]) -> None:
    """The lateral stays, so that to ban a route in one variation moves nothing else."""
    routes = draft.tables.get("routes", {})
    served = {row.values.get("along") for row in routes.values()}
    for lease in draft.tables.get("leases", {}).values():
        served.update(ids if isinstance(ids := lease.values.get("routes"), tuple) else ())
    dead = [
        f"{campus} ({tap.route})"
        for campus, own in taps.items()
        for tap in own
        if tap.route not in served
        and (
            routes[tap.route].values.get("fiber_pairs") == 0
            or routes[tap.route].values.get("use") == "banned"
        )
    ]
    if dead:
        draft.warnings.append(f"A lateral meets a route that is banned or has no pairs: {listed(dead, 3)}.")


def _warn_of_islands(draft: Draft, taps: Mapping[str, tuple[Tap, ...]], parts: list[list[Conduit]]) -> None:
    piece = {conduit.id: number for number, part in enumerate(parts) for conduit in part}
    met = {campus: {piece[tap.route] for tap in own} for campus, own in taps.items()}
    if len(set().union(*met.values())) > 1:
        apart = [campus for campus, numbers in met.items() if numbers - {0}]
        draft.warnings.append(
            f"The fiber nearest to {listed(apart, 3)} is not joined to the longest piece of the map: "
            "laterals.longest_piece_only passes it over."
        )


def cut_routes(draft: Draft, cuts: Mapping[Conduit, Marks]) -> None:
    routes = draft.tables.get("routes", {})
    by_id = {conduit.id: conduit for conduit in cuts}
    base_of = {id: by_id.get(row.values.get("along") or id) for id, row in routes.items()}
    made = {id: _parts(id, routes[id], base, cuts[base]) for id, base in base_of.items() if base}
    parts = {id: list(own) for id, own in made.items()}
    # A plan to start from names the parts.
    known = {**routes, **{part: row for own in made.values() for part, row in own.items()}}
    for table, keys in _CHAINS.items():
        for id, row in draft.tables.get(table, {}).items():
            chains = {key: row.values[key] for key in keys if isinstance(row.values.get(key), tuple)}
            start = row.values.get("from")
            changed = {key: _rechained(chain, start, known, parts) for key, chain in chains.items()}
            draft.tables[table][id] = row.setting(changed)
    for id, row in draft.tables.get("rules", {}).items():
        if isinstance(terms := row.values.get("terms"), tuple):
            draft.tables["rules"][id] = row.setting(
                {"terms": tuple(_over_parts(each, parts) for each in terms)}
            )
    for id, row in draft.tables.get("futures", {}).items():
        if isinstance(changes := row.values.get("changes"), Mapping):
            draft.tables["futures"][id] = row.setting({"changes": FrozenMap(_spread(changes, parts))})
    rows: dict[str, InputRecord] = {}
    for id, row in routes.items():
        for part, record in made.get(id, {}).items():
            rows[part] = routes[part].over(record) if part in routes else record
        if id not in made:
            rows.setdefault(id, row)
    draft.tables["routes"] = rows


def _over_parts(term: Mapping[str, Any], parts: Mapping[str, list[str]]) -> Mapping[str, Any]:
    """A count of lit routes would change its meaning, so it has to name the parts itself."""
    if "routes" not in term or term["quantity"] == "lit_routes":
        return term
    return FrozenMap(
        term, routes=tuple(part for route in term["routes"] for part in parts.get(route, [route]))
    )


def _parts(id: str, row: InputRecord, base: Conduit, marks: Marks) -> dict[str, InputRecord]:
    ruler = Ruler(base.points)
    lines = ruler.cut([km for km, _ in marks])
    stops = [(0.0, base.start), *marks, (ruler.km, base.end)]
    parts = {}
    for number, (line, (start, end)) in enumerate(zip(lines, pairwise(stops), strict=True), 1):
        fields = share_of(row.values, start[0] / ruler.km, end[0] / ruler.km, ruler.km)
        if id == base.id:
            fields |= {"from": start[1], "to": end[1], "geometry": rounded(line)}
        else:
            fields |= {
                "along": f"{base.id}.{number}",
                **dict.fromkeys(fields.keys() & {"from", "to", "geometry"}),
            }
        parts[f"{id}.{number}"] = replace(row, values=fields | {"id": f"{id}.{number}"})
    return parts


def _ends(id: str, routes: Mapping[str, InputRecord]) -> list[Any]:
    row = routes.get(id)
    row = row and routes.get(row.values.get("along") or id)
    return [row.values.get(end) if row else None for end in ("from", "to")]


def _rechained(
    chain: tuple[str, ...], start: object, routes: Mapping[str, InputRecord], parts: Parts
) -> tuple[str, ...]:
    """The parts of each route, in the order in which the chain passes them."""
    ends = [_ends(id, routes) for id in chain]
    if len(chain) > 1 and start is None:
        start = ends[0][ends[0][1] not in ends[1]]
    passed: list[str] = []
    for id, (first, last) in zip(chain, ends, strict=True):
        is_backward = start is not None and start == last
        passed += parts.get(id, [id])[:: -1 if is_backward else 1]
        start = first if is_backward else last
    return tuple(passed)


def _spread(changes: Mapping[str, Any], parts: Parts) -> Iterator[tuple[str, Any]]:
    """A future's change to a route is made to each part. A sum for the whole is left, to be refused."""
    for path, value in changes.items():
        owners = (id for id in parts if f"{path}.".startswith(f"routes.{id}."))
        id = max(owners, key=len, default="")
        rest = path.removeprefix(f"routes.{id}")
        keys = [rest[1:]] if rest else list(value) if isinstance(value, Mapping) else []
        if id and keys and not any(key[:1].isdigit() or key.startswith(WHOLE_ROUTE) for key in keys):
            yield from ((f"routes.{part}{rest}", value) for part in parts[id])
        else:
            yield path, value

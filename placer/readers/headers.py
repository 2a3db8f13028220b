"""What a column's header means: its field, with a unit and a period, or the field that it resembles."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from fractions import Fraction
from functools import cache, lru_cache
from math import log

from placer.errors import ReadError
from placer.readers.numbers import measured, unit_text
from placer.readers.schema import specs
from placer.readers.units import (
    COUNT,
    LATITUDE,
    LONGITUDE,
    SOUTH,
    WEST,
    Unit,
    currency_in,
    foreign_money,
    parse_unit,
    split_name,
)
from placer.readers.values import spelt_out

SHEETS: Mapping[str, tuple[str, ...]] = {
    "campuses": ("sites", "data centers"),
    "zones": ("power zones", "regions"),
    "junctions": ("pops",),
    "routes": ("fiber routes",),
    "training": ("training jobs",),
    "inference": ("inference services",),
    "placements": ("decisions",),
}

REGION_COLUMNS = ("zone", "region", "state")
"""A campus's extra columns that put it in the zone which they name."""

BARE = "?"
"""Stands for a header that is only a unit, such as `MW`."""
_POINT = {"lon": ("longitude", "long", "lng", "x"), "lat": ("latitude", "y")}
_POWER_MAP = {
    "energy_usd_per_mwh": (
        *("energy price", "energy cost", "power price", "power cost", "electricity", "electricity price"),
        *("electricity cost", "price", "tariff", BARE),
    ),
    "carbon_kg_per_mwh": ("carbon", "carbon intensity", "co2", "co2e", "emissions", "emission factor", BARE),
}
_FIXED = {"fixed_usd_per_year": ("fixed cost",)}
_LEAD = {"lead_time_months": ("lead time",)}
_PROVIDER = {"provider": ("carrier", "operator")}
_SHAPE = {"geometry": ("wkt", "geom", "the geom")}
_ENDS = {
    "from": ("from node", "from site", "a end", "site a", "node a", "origin", "source", "src"),
    "to": (
        "to node",
        "to site",
        "z end",
        "b end",
        "site z",
        "site b",
        "node b",
        "destination",
        "target",
        "dst",
    ),
}
_RATE = {"gbps": ("bandwidth", "capacity", "rate")}

COLUMNS: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "campuses": {
        "id": ("campus id", "site id", "name", "campus", "site", "campus name", "site name", "data center"),
        **_POINT,
        "power_mw": ("power", "available power", "power available", "power capacity", "capacity", BARE),
        **_POWER_MAP,
        **_FIXED,
        **_LEAD,
        "capacity_usd_per_it_mw_year": ("rent?", "colocation?", "lease rate?"),
        "water_l_per_kwh": ("wue",),
        "tags": ("tag",),
    },
    "zones": {
        "id": ("zone id", "zone", "name", "region", "state"),
        "power_mw": ("power", "cap", "power cap", "max power"),
        **_POWER_MAP,
        **_SHAPE,
    },
    "hazards": {"id": ("hazard id", "hazard", "name"), **_SHAPE},
    "junctions": {"id": ("junction id", "node id", "name", "junction", "node", "pop"), **_POINT},
    "routes": {
        "id": ("route id", "name", "route"),
        **_ENDS,
        "length_km": ("length", "distance", "route length", "route?", "total?", "otdr?", "optical?", BARE),
        "fiber_pairs": ("pairs", "available pairs"),
        "pair_usd_per_km_year": ("pair price", "pair cost", BARE),
        "srlg": ("srlgs", "shared risk", "shared risks"),
        **_FIXED,
        **_LEAD,
        **_PROVIDER,
        **_SHAPE,
    },
    "leases": {
        "id": ("lease id", "name", "lease"),
        **_RATE,
        "usd_per_year": ("price",),
        **_LEAD,
        **_PROVIDER,
    },
    "demand": _POINT,
    "loads": {"id": ("load id", "name"), "it_mw": ("it power", "it load")},
    "flows": {"id": ("flow id", "name", "flow"), **_ENDS, **_RATE, "max_rtt_ms": ("max rtt",)},
    "placements": {
        "id": (),
        "workload": ("workload id", "job", "service", "name"),
        "campus": ("campus id", "site", "site id", "campus name", "site name", "data center", "location"),
        "gpus": ("gpu", "gpu count", "number of gpus", "no of gpus", "num gpus"),
        "it_mw": ("it power", "it load"),
        "period": ("year", "quarter"),
        "accelerator": ("gpu type", "gpu model"),
    },
}
"""By table and field. Of several columns that could be the id, the first listed is.

A name that ends in ? counts only with a unit after it.
"""

RELATED: Mapping[str, Mapping[str, set[str]]] = {
    "campuses": {
        "fixed_usd_per_year": {"mrc", "fee", "lease"},
        "available_from": {"rfs", "cod", "energization", "online"},
        "pue": {"efficiency"},
    },
    "placements": {"gpus": {"count", "quantity", "qty"}, "it_mw": {"power", "mw"}, "period": {"date"}},
    "zones": {"power_mw": {"capacity", "headroom", "limit", "mw", "gw"}},
    "routes": {
        "fiber_pairs": {"strands", "strand", "fibers", "count", "cores"},
        "length_km": {"len", "length", "dist", "distance"},
        "rtt_ms": {"latency", "delay"},
        "one_off_usd": {"nrc"},
        "fixed_usd_per_year": {"mrc", "cost", "fee", "price"},
        "srlg": {"diversity", "risk"},
        "provider": {"vendor", "supplier"},
    },
    "leases": {"usd_per_year": {"mrc"}, "one_off_usd": {"nrc"}, "max_count": {"quantity", "qty"}},
    "flows": {"max_rtt_ms": {"latency", "delay", "rtt"}},
}
"""Words that are not a field's synonyms, but get a warning if the field is left out."""


def synonyms(table: str) -> Mapping[str, tuple[str, ...]]:
    return {"id": ("name",), **COLUMNS.get(table, {})}


_PERIOD = re.compile(r"(?<![^\W_])((?:19|20|21)[0-9]{2})(?:[ _-]?(Q[1-4]))?(?![^\W_])", re.IGNORECASE)
_REMARK = re.compile(
    r"[(\[](?:°[NE]?|deg|degrees|decimal degrees|dd|dms|wgs ?84|y/n|yes/no|true/false|optional|required)[)\]]"
    r"|(?<=[ _])(?:deg|dd)$|(?<=[(\[])20[0-9]{2} (?=USD|EUR|[$€])"
    r"|,? ?\bex(?:cl?)?\.? VAT\b| ?\[[1-9]\]$",
    re.IGNORECASE,
)
# Where a unit may start.
_BREAK = re.compile(r"^|(?<=[ _,:-])|(?=[(\[$€£%])")
_HEMISPHERE = re.compile(r"[(\[]?(?:°|deg(?:rees)?)? ?(?:(w|west)|s|south)[)\]]?", re.IGNORECASE)
_CADENCES = {
    **{"hourly": "hour", "daily": "day", "weekly": "week", "quarterly": "quarter"},
    **{"monthly": "month", "month": "month", "mrc": "month", "annual": "year", "yearly": "year"},
}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALE = re.compile(
    r"(?:(?<![\w,.])['’]?000['’]?s?(?![0-9])"
    r"|(?<![^\W_])(?:in )?(thousand|million|billion)s?(?![^\W_]))(?: of\b)?",
    re.IGNORECASE,
)
# Signs of a unit or a factor, in what is left of a header once those that are known are taken out.
_NOT_UNDERSTOOD = re.compile(
    r"[(\[][^)\]]*[0-9]|[x×*^] ?10|\b10+\b|/|\b(?:per|hundreds?|lakhs?|crores?|[kmg]?var?|hp|btu)\b",
    re.IGNORECASE,
)
_PLAIN_WORDS = ("min", "second", "us", "we", "day", "week", "month", "year", "hour", "request", "bit", "mo")
# Beside a site's field and its unit, these change nothing. A peak, an IT power and a grid tariff do.
_QUALIFIERS = {
    "power_mw": "available|firm|grid|connection|utility|site",
    "energy_usd_per_mwh": "ppa|utility|average|avg|estimated|est",
    **dict.fromkeys(_POINT, "gps|site"),
}
_STRANDS = {"strand", "strands", "fibers", "cores", "fibercount", "strandcount"}
_LONGEST, _SHAPEFILE_LETTERS = 100, 10
_SLIP, _ALIKE = 0.84, 0.75

MAPPED, EXACT, OWN_NAME, SYNONYM = range(4)


@dataclass(frozen=True)
class Column:
    field: str
    period: str | None = None
    unit: Unit | None = None
    """That of its bare numbers; None if the header gives none."""
    rank: int = OWN_NAME
    """Of two columns for one field, the lower is read."""

    @property
    def key(self) -> str:
        return f"{self.field}.{self.period}" if self.period else self.field


def words(text: str) -> list[str]:
    plain = (
        unicodedata.normalize("NFKC", text).casefold().replace("fibre", "fiber").replace("centre", "center")
    )
    return re.findall(r"[^\W_]+", plain)


def squashed(text: str) -> str:
    return "".join(words(text))


def _fields(table: str) -> list[str]:
    return [field for field in specs(table) if field != "extra"]


@cache
def _names(table: str) -> Mapping[str, list[tuple[str, int, bool]]]:
    """By squashed name: each field, its rank, and whether the name will do with no unit after it."""
    found = defaultdict(list)
    for field in _fields(table):
        found[squashed(field)].append((field, OWN_NAME, True))
        if (stem := split_name(field)[0]) != field:
            found[squashed(stem)].append((field, OWN_NAME, specs(table)[field].required))
    for field, names in synonyms(table).items():
        for place, name in enumerate(names):
            found[squashed(name)].append(
                (field, SYNONYM + (place if field == "id" else 0), not name.endswith("?"))
            )
    return dict(found)


def _without_period(header: str) -> tuple[str, str | None]:
    text = spelt_out(_REMARK.sub("", header)).strip()
    match = _PERIOD.search(text)
    if not match:
        return text, None
    rest = re.sub(r"\(\s*\)", "", f"{text[: match.start()]} {text[match.end() :]}")
    return rest.strip(" _-,"), f"{match[1]}-{match[2].upper()}" if match[2] else match[1]


def _without_scale(text: str) -> tuple[str, int]:
    """As in `Power ('000 kW)` or `Cost in millions ($)`."""
    match = _SCALE.search(text)
    if not match:
        return text, 1
    rest = re.sub(r"[(\[][\s,]*[)\]]", "", f"{text[: match.start()]} {text[match.end() :]}")
    return re.sub(r"(?<=[(\[]) +", "", rest).strip(" _-,"), _SCALES[(match[1] or "thousand").lower()]


def own_unit(table: str, field: str) -> Unit | None:
    spec = specs(table)[field]
    return spec.unit or (COUNT if spec.is_number else None)


def _splits(text: str) -> Iterator[tuple[str, str]]:
    """Each way to part a name from what may be its unit, the longest unit first."""
    for match in _BREAK.finditer(text):
        if rest := text[match.start() :].strip(" *:"):
            yield text[: match.start()], re.sub(r"^([(\[]?)in[ _]", r"\1", rest)


def _unit_for(table: str, field: str, text: str) -> Unit | None:
    own = specs(table)[field].unit
    if own in (LONGITUDE, LATITUDE) and (side := _HEMISPHERE.fullmatch(text)):
        reverse = WEST if side[1] else SOUTH
        return reverse if reverse.kind == own.kind else None
    implied = parse_unit(f"usd {text}") if own and own.kind == "money" and not currency_in(text) else None
    if own and implied and implied.fits(own) and (implied == own or own.per == ("time",)):
        return replace(implied, currency=None)  # As in "Price per MWh". Per kWh it could be cents.
    unit = parse_unit(text)
    return unit.meant_as(own) if unit and own else None


@lru_cache(maxsize=8192)
def column_for(table: str, header: str) -> Column | None:
    if len(header) > _LONGEST:
        return None
    text, period = _without_period(header)
    text, scale = _without_scale(text)
    column = _with_unit(table, text) or _without_unit(table, text) or _cut_short(table, text)
    column = column or _qualified(table, text)
    if column and scale > 1:
        unit = column.unit or own_unit(table, column.field)
        is_clear = unit and (column.unit or unit.kind in ("money", "count"))
        column = replace(column, unit=unit.times(scale)) if unit and is_clear else None
    return column and replace(column, period=period)


def _with_unit(table: str, text: str) -> Column | None:
    for stem, rest in _splits(text):
        for field, rank, _ in _names(table).get(squashed(stem), ()):
            unit, written = _unit_for(table, field, rest), parse_unit(rest)
            # With no name before it, only a whole unit says which field is meant.
            if unit and (squashed(stem) or unit == written) and (squashed(stem) or len(rest) > 1):
                return Column(field, unit=unit, rank=rank)
    return None


def _without_unit(table: str, text: str) -> Column | None:
    if re.search("[%$€£¥]", text):
        return None
    found = [(field, rank) for field, rank, is_enough in _names(table).get(squashed(text), ()) if is_enough]
    if not found or not squashed(text):
        return None
    field, rank = min(found, key=lambda each: each[1])
    own = specs(table)[field].unit
    is_plain = squashed(text) == squashed(field) or own in (LONGITUDE, LATITUDE) or not split_name(field)[1]
    return Column(field, unit=own if is_plain else None, rank=rank)


def _qualified(table: str, text: str) -> Column | None:
    """As in `Available capacity (MW)`."""
    for field, qualifiers in _QUALIFIERS.items() if "lon" in specs(table) else ():
        plain = " ".join(re.sub(rf"(?i)(?<![^\W_])(?:{qualifiers})(?![^\W_])\.?", " ", text).split())
        column = _with_unit(table, plain) or _without_unit(table, plain)
        if column and column.unit and column.field == field:
            return replace(column, rank=SYNONYM + 1)
    return None


def _cut_short(table: str, text: str) -> Column | None:
    field = cut_short(_fields(table), text)
    return Column(field, rank=SYNONYM) if field else None


def cut_short(fields: Iterable[str], name: str) -> str | None:
    """The one field whose name a shapefile would cut to this."""
    found = [field for field in fields if field[:_SHAPEFILE_LETTERS] == name.lower()]
    return found[0] if len(found) == 1 else None


def unit_in(table: str, field: str, header: str) -> Unit | None:
    """The unit that any header gives. Raises ReadError if it is not clear, or does not suit the field."""
    own = own_unit(table, field)
    if own is None:
        return None
    text, scale = _without_scale(_without_period(header[-_LONGEST:])[0])
    if own in (LONGITUDE, LATITUDE):
        return next(filter(None, (_unit_for(table, field, rest) for _, rest in _splits(text))), None)
    if own.kind == "money":
        _refuse_other_cadence(field, own, text)
    unit, rest = _unit_at_end(table, field, text) or _unit_within(own, text)
    has_remark = not unit and own.kind != "count" and re.search(r"[(\[]", rest)
    if has_remark or _NOT_UNDERSTOOD.search(rest) or _SCALE.search(rest):
        raise ReadError("its unit is not understood")
    if not unit and own == COUNT and (letter := re.search(r"[(\[]([kKMBT]|bn|mn)[)\]]", rest)):
        scale *= 1000 ** (1 + "kmbt".index(letter[1][0].lower()))
    factor, typed = Fraction(scale), {*words(rest), squashed(rest)}
    if own.kind == "pairs" and typed & _STRANDS and not typed & {"pair", "pairs"}:
        factor /= 2
    if "rtt" in field and re.search("oneway|1way|^owd", squashed(rest)):
        factor *= 2
    if own.kind == "money" and not (unit and unit.currency) and (currency := currency_in(text)):
        unit = replace(unit or own, currency=currency)
    return unit if factor == 1 else (unit or own).times(factor)


def _unit_at_end(table: str, field: str, text: str) -> tuple[Unit, str] | None:
    """With what stands before it."""
    own = own_unit(table, field)
    for stem, rest in _splits(text):
        if unit := _unit_for(table, field, rest):
            return unit, stem
        if own and (other := parse_unit(rest)) and not (own == COUNT and len(squashed(rest)) == 1):
            raise ReadError(f"this column is {measured(other)}, and {field} is {measured(own)}")
    return None


def key_for(field: str, header: str) -> str:
    """The field's name, with the time that a header such as `Monthly fee` gives outside its unit."""
    cadences = [each for each in map(_CADENCES.get, words(header)) if each]
    return re.sub(r"(?<=_)(year|month)$", cadences[0], field) if cadences else field


def _refuse_other_cadence(field: str, own: Unit, text: str) -> None:
    units = (
        parse_unit(rest) or parse_unit(f"usd {rest}")
        for _, rest in _splits(text)
        if re.search("(?i)/|per", rest)
    )
    if "time" in own.per and not any(unit and "time" in unit.per for unit in units):
        for each in filter(None, map(_CADENCES.get, words(text))):
            if each not in words(field):
                hint = (
                    "convert it"
                    if each == "quarter"
                    else f"state the unit in the key, as in {key_for(field, text)}"
                )
                raise ReadError(f"it is for each {each}", hint)


def _unit_within(own: Unit, text: str) -> tuple[Unit | None, str]:
    """As in `kW available`, with the other words. A time is refused, as Min and Second are plain words."""
    found = {}
    for part in re.split(r"[\s_,:()\[\]]+|(?<=[a-z]{2})(?=[A-Z])", text):
        unit = parse_unit(part) if len(part) > 1 or f"({part})" in text else None
        if unit and (meant := unit.meant_as(own)):
            found[part] = meant
    units = set(found.values())
    if len(units) > 1 or (units - {own} and own.kind == "time"):
        raise ReadError("its unit is not clear")
    for part in found:
        text = text.replace(part, " ")
    return next(iter(units), None), text


def slip_for(table: str, header: str, taken: Iterable[str]) -> str | None:
    """The free key that a header surely means, but misspells or gives in a unit that will not do."""
    text, period = _without_period(header[:_LONGEST])
    suffix = f".{period}" if period else ""
    free = [field for field in _fields(table) if field + suffix not in taken]
    for stem, rest in _splits(text):
        if squashed(stem) and (rest[0] in "([" or parse_unit(rest) or foreign_money(rest)):
            for field, _, is_enough in _names(table).get(squashed(stem), ()):
                if field in free and is_enough and specs(table)[field].unit:
                    return field + suffix
    if any(squashed(text) in names for names in RELATED.get(table, {}).values()):
        return None  # Fibers is a count, and no slip for fiber.
    match = _closest(text, [field for field in free if len(field) > 4], _SLIP)
    return match and match + suffix


def likeness(table: str, header: str, taken: Iterable[str]) -> str | None:
    """A field that a header may have been meant for."""
    text = _without_period(header[:_LONGEST])[0]
    free = [field for field in _fields(table) if field not in taken]
    long = [field for field in _fields(table) if len(field) > 4]
    typed = set(words(text))
    related = (field for field, names in RELATED.get(table, {}).items() if field in free and typed & names)
    found = (field for field in free if shares_words(table, field, text))
    return (
        next(related, None)
        or _closest(text, long, _SLIP)
        or next(found, None)
        or _closest(text, free, _ALIKE)
    )


def fitting_unit(table: str, header: str, cells: Sequence[str]) -> str | None:
    """The field whose unit is most like the one in a header, or in all of its cells."""
    text = _without_scale(_without_period(header[:_LONGEST])[0])[0]
    written = [rest for _, rest in _splits(text)] + text.split()
    written = [each for each in written if each == "$" or (each[1:] and each.casefold() not in _PLAIN_WORDS)]
    written += [unit_text(cells[0])] if cells and all(map(unit_text, cells)) else []
    for unit in filter(None, map(parse_unit, written)):
        if unit.kind == "money" and not unit.per and not _CADENCES.keys().isdisjoint(words(text)):
            unit = replace(unit, per=("time",))
        gaps = {
            field: abs(log(unit.size / unit.per_size * own.per_size / own.size))
            for field in _fields(table)
            if (own := specs(table)[field].unit) and unit.fits(own) and unit.kind != "share"
            if field != "cancellation_usd"  # Only its name says that a sum is that.
        }
        if gaps:
            return min(gaps, key=lambda field: (round(gaps[field], 6), field not in synonyms(table)))
    return None


def shares_words(table: str, field: str, header: str) -> bool:
    typed, own = words(header), words(field)
    if typed and (set(own) <= set(typed) or own[: len(typed)] == typed):
        return True
    names = [split_name(field)[0], *synonyms(table).get(field, ())]
    has_name = any(len(name) > 2 and set(words(name)) <= set(typed) for name in names)
    if not split_name(field)[1]:
        return has_name
    units = (unit for _, rest in _splits(header) if (unit := parse_unit(rest)))
    return has_name and any(_fits(unit, table, field) for unit in units)


def _fits(unit: Unit, table: str, field: str) -> bool:
    own = specs(table)[field].unit
    return own is not None and unit.meant_as(own) is not None


def _closest(text: str, fields: list[str], least: float) -> str | None:
    typed = squashed(text)

    def score(field: str) -> float:
        name = squashed(field)
        if len(name) <= 4 and abs(len(name) - len(typed)) > 1:
            return 0
        return 0.9 if sorted(name) == sorted(typed) else SequenceMatcher(None, typed, name).ratio()

    best = max(fields, key=score, default=None)
    return best if best and score(best) >= least else None

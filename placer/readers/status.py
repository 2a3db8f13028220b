"""Whether fiber is built and in service, by any attribute, column or name that says so."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from time import time
from typing import NamedTuple

from placer.errors import ReadError
from placer.readers import values
from placer.readers.columns import ColumnMap
from placer.wording import counted

_UNBUILT = (
    "planned|planning|plan|proposed|future|unbuilt|not (?:yet )?built|under const(?:ruction)?|in construction"
    "|construction(?! complete)|in progress|(?:in|under) (?:design|development)|design|permitting|pending"
    "|projected|conceptual|potential|candidate|prospective|announced|coming soon|new builds?"
    "|(?:to be|will be|being) (?:built|constructed|installed|laid)"
    "|planeja?d[oa]|planead[oa]|planificad[oa]|pro[yj]ec?tad[oa]|propuest[oa]|futur[oa]"
    "|e[nm] constru(?:ccion|cao|ction)|prevue?|projetee?|en projet|geplant|i[mn] bau|in planung"
    "|planerad|planlagt|gepland|pianificat[oa]|in costruzione"
)
_UNUSABLE = (
    "decommissioned|disused|inactive|abandoned|retired|removed|cancell?ed|(?:out of|not in) service"
    "|not? operational|non operational|not fiber|microwave|copper|empty (?:duct|conduit)|excluded?"
)
_WANTED = "included?|selected|shortlist(?:ed)?|in scope|keep"
_IN_SERVICE = (
    "operational|operating|active|in service|inservice|in svc|in use|live|lit|dark|exist(?:s|ing)"
    "|(?:as )?built|constructed|installed|completed?|ready|available|current"
    "|existente|operativo|operacional|ac?tivo|en service|in betrieb"
)
SAYS_BUILT = re.compile(r"(?i)\b(?:operational|active|in service|existing|as.built)\b")
"""Words that say so under any heading."""
_STATUS_NAME = re.compile(
    r"status|\b(?:stat|life ?cycle|stage|estado|statut|situacao)\b|(?:build|route|op\w*) state"
)
_DATE_NAME = re.compile(
    r"\b(?:rfs|cod|eta|yr)\b|ready|service|complet|operational|live|year|date|buil[dt]|phase"
)
_END_NAME = re.compile(r"\b(?:end|exp|term|until|valid|renew|next|eol)")
_TRUTHS = dict.fromkeys(("yes", "y", "true", "t", "1"), True) | dict.fromkeys(
    ("no", "n", "false", "f", "0"), False
)
_LONGEST = 2000


class Status(NamedTuple):
    """What one attribute says of a line."""

    kind: str
    """`built`, `unbuilt`, `unusable`, or `doubtful` where it only hints that the line is not built."""
    name: str
    value: str


def status_of(attributes: Mapping[str, object]) -> Status | None:
    """The attribute that decides. Where they disagree, a status wins, with a doubt."""
    found = [
        Status(kind, name, str(value))
        for name, value in attributes.items()
        if isinstance(value, str | int | float) and (kind := _kind(name, str(value)[:_LONGEST]))
    ]
    stated = [each for each in found if _STATUS_NAME.search(_plain(each.name))]
    ranked = sorted(found, key=lambda each: ("unusable", "unbuilt", "doubtful", "built").index(each.kind))
    if stated and all(each.kind == "built" for each in stated) and ranked[0].kind in ("unusable", "unbuilt"):
        return ranked[0]._replace(kind="doubtful")
    return ranked[0] if ranked else None


def statuses_of(rows: Sequence[Mapping[str, object]]) -> list[Status | None]:
    """An attribute that says of some rows that they are built casts doubt on those of which it does not."""
    found = [status_of(row) or _says_built(row) for row in rows]
    name = next((each.name for each in found if each and each.kind == "built"), None)
    return [
        status or (Status("doubtful", name, str(row.get(name) or "")) if name else None)
        for row, status in zip(rows, found, strict=True)
    ]


def _says_built(attributes: Mapping[str, object]) -> Status | None:
    texts = ((name, value) for name, value in attributes.items() if isinstance(value, str))
    return next((Status("built", name, text) for name, text in texts if SAYS_BUILT.fullmatch(text)), None)


def hints_unbuilt(name: str) -> str | None:
    """`unbuilt` or `unusable`, where a layer's or a file's name or some free text has such a word."""
    text = _plain(name[:_LONGEST])
    if re.search(rf"\b(?:{_UNUSABLE})\b", text):
        return "unusable"
    # In free text, these say too little.
    is_named = re.search(rf"\b(?!(?:plan|design|construction)\b)(?:{_UNBUILT})\b", text)
    return "unbuilt" if is_named or (re.search(r"\b(?:builds?|rfs)\b", text) and _is_to_come(text)) else None


@lru_cache(maxsize=8192)
def _plain(text: str) -> str:
    """Its words, from any case or spelling."""
    spaced = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    letters = "".join(letter for letter in spaced if not unicodedata.combining(letter))
    return " ".join(re.findall(r"[^\W_]+", letters.casefold().replace("fibre", "fiber")))


@lru_cache(maxsize=8192)
def _kind(name: str, value: str) -> str | None:
    named, text = re.sub(r"^is ", "", _plain(name)), _plain(value.removesuffix(".0"))
    is_status = bool(_STATUS_NAME.search(named))
    if text in _TRUTHS and not is_status:
        flag = _meaning(named, re.fullmatch)
        if flag == "built":
            is_lit = named in ("lit", "dark", "current", "available")  # Dark fiber is built all the same.
            return None if is_lit else "built" if _TRUTHS[text] else "unbuilt"
        return flag if _TRUTHS[text] else "unusable" if re.fullmatch(_WANTED, named) else None
    if is_status:
        meaning = _meaning(text, re.search) or ("doubtful" if text else None)
        return "doubtful" if meaning == "built" and _is_to_come(value) else meaning
    if (meaning := _meaning(text, re.fullmatch)) in ("unbuilt", "unusable"):
        return meaning if hints_unbuilt(value) else "doubtful"
    # A bare 2029 may be a length or an id, and a lease ends in a later year too.
    is_date = _DATE_NAME.search(named) or re.match(r"2[01][0-9]{2}[-/][01][0-9]\b", value)
    is_later = is_date and not _END_NAME.search(named) and _is_to_come(value)
    is_partial = re.search("complet|built", named) and re.search("pct|percent|%", f"{name} {value}".lower())
    is_partial = is_partial and re.fullmatch(r"[0-9]{1,2}(?:\.[0-9]+)? ?%?", value)
    is_flagged = hints_unbuilt(name) and ":" in name  # As OpenStreetMap's proposed:communication.
    return "doubtful" if is_later or is_partial or is_flagged or hints_unbuilt(value) else None


def _is_to_come(text: str) -> bool:
    """Whether it has a date after today, or says that there is none yet."""
    today = date.today()
    if re.fullmatch(r"[0-9]{13}(?:\.0)?", text):  # ArcGIS exports milliseconds since 1970.
        return float(text) / 1000 > time()
    years = [int(year) for year in re.findall(r"\b(?:19|2[01])[0-9]{2}\b", _plain(values.spelt_out(text)))]
    # Reading a date is slow, and each line of a map may have its own time stamp.
    if max(years, default=today.year) == today.year and len(text) <= len("September 2027"):
        with suppress(ReadError):
            return values.month(text) >= 12 * today.year + today.month
    return max(years, default=0) > today.year or _plain(text) in ("tbd", "tbc", "tba")


def _meaning(text: str, find: Callable[[str, str], object]) -> str | None:
    kinds = {"unusable": _UNUSABLE, "unbuilt": _UNBUILT, "built": _IN_SERVICE}
    found = next((kind for kind, words in kinds.items() if find(rf"\b(?:{words})\b", text)), None)
    return (
        "doubtful"
        if found == "built" and re.search(r"\b(?:not?|non|partly|partially|will|soon)\b", text)
        else found
    )


def examples(statuses: Sequence[Status]) -> str:
    named = dict.fromkeys(f"{each.value[:40]!r} in {each.name}" for each in statuses)
    return ", ".join(list(named)[:5])


def unbuilt_rows(table: str, rows: Sequence[Mapping[str, object]], layout: ColumnMap) -> Iterator[str]:
    """A table's rows are not dropped, as other tables may name them. A campus is rarely built yet."""
    kinds = {"campuses": ("unusable",)}.get(table, ("unusable", "unbuilt", "doubtful"))
    settled = [layout.header_of(key) or "" for key in ("available_from", "lead_time_months", "use")]
    found = statuses_of([{name: row.get(name) for name in layout.unknown} for row in rows])
    statuses = [
        status
        for row, status in zip(rows, found, strict=True)
        if status and status.kind in kinds and not any(row.get(name) for name in settled)
    ]
    if statuses:
        yield (
            f"{counted(len(statuses), 'row')} may not be in service ({examples(statuses)}), but can be "
            "planned on: give each available_from, or use: banned."
        )

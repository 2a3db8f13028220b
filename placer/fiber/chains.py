"""Strings pieces into routes, and cuts routes that are too long for a hop or end where they start."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from placer.fiber import figures
from placer.fiber.lines import SAME_KM, Ruler
from placer.fiber.parts import Node, Span, Web
from placer.scenario.settings import Policy

Chain = list[tuple[Span, bool]]
"""Each span, and whether it is passed from its start to its end."""
_LEAST_LOOP_KM = 10 * SAME_KM


def merge_chains(web: Web, is_wanted: Callable[[Span, Span], bool] = lambda one, other: True) -> None:
    """Where just two spans meet at no site, and agree in all their fields, they become one."""
    through = {
        node: spans
        for node, spans in web.spans_at().items()
        if len(spans) == 2 and not node.is_site and _are_alike(*spans) and is_wanted(*spans)
    }
    taken: set[Span] = set()
    merged = []
    for span in web.spans:
        if span not in taken:
            taken.add(span)
            ahead = list(_onward(span, span.end, through, taken))
            behind = [(each, not forward) for each, forward in _onward(span, span.start, through, taken)]
            merged.append(_merged([*behind[::-1], (span, True), *ahead]) if ahead or behind else span)
    web.spans = merged


def _are_alike(one: Span, other: Span) -> bool:
    return (
        one.origin.map == other.origin.map
        and one.is_drawn
        and other.is_drawn
        and _terms(one) == _terms(other)
    )


def _terms(span: Span) -> object:
    """What must be equal along a route. Figures of a whole route need only be there, as they are added up."""
    if "amplifier_sites_km" in span.fields or any("." in key for key in span.fields if figures.is_whole(key)):
        return span
    return {key: figures.is_whole(key) or value for key, value in span.fields.items() if key != "length_km"}


def _onward(
    span: Span, node: Node, through: Mapping[Node, list[Span]], taken: set[Span]
) -> Iterator[tuple[Span, bool]]:
    while node in through:
        span = through[node][through[node][0] is span]
        if span in taken:
            return
        taken.add(span)
        forward = span.start is node
        yield span, forward
        node = span.end if forward else span.start


def _merged(chain: Chain) -> Span:
    spans = [span for span, _ in chain]
    lines = [span.points if forward else span.points[::-1] for span, forward in chain]
    (first, first_forward), (last, last_forward) = chain[0], chain[-1]
    fields = dict(first.fields)
    for key in filter(figures.is_whole, {key: None for span in spans for key in span.fields}):
        fields[key] = sum(span.fields.get(key, span.km) for span in spans)
    return replace(
        max(spans, key=lambda span: span.km),
        start=first.start if first_forward else first.end,
        end=last.end if last_forward else last.start,
        points=np.vstack([lines[0], *(line[1:] for line in lines[1:])]),
        fields=fields,
        extra={
            key: value for key, value in first.extra.items() if all(s.extra.get(key) == value for s in spans)
        },
        id=None,
    )


def cut_to_length(web: Web, most_km: float) -> None:
    """Leave a junction, where a hop may end, at least this often. A ring gets a second junction."""
    spans = []
    for span in web.spans:
        if span.start is span.end and span.km < _LEAST_LOOP_KM:
            web.drop("no length", span.origin, "both its ends are at one place", span.points)
        elif shares := _cut_shares(span, most_km):
            ruler, marks_km = Ruler(span.points), [share * span.km for share in shares]
            spans += span.cut(marks_km, [Node(ruler.point_at(km), span.origin) for km in marks_km])
        else:
            spans.append(span)
    web.spans = spans


def _cut_shares(span: Span, most_km: float) -> Sequence[float]:
    km = span.fields.get("length_km") or span.km * (1 if span.is_drawn else Policy().detour_factor)
    parts = max(ceil(km / most_km), 2 if span.start is span.end else 1)
    if parts == 1 or span.km < parts * _LEAST_LOOP_KM:
        return []
    return [at / km for at in _at_huts(span.fields.get("amplifier_sites_km") or (), km, most_km)] or [
        part / parts for part in range(1, parts)
    ]


def _at_huts(sites_km: Sequence[float], km: float, most_km: float) -> list[float]:
    """The fewest of the known amplifier sites that will do; none if they are too far apart."""
    chosen = [0.0]
    while km - chosen[-1] > most_km:
        within = [at for at in sites_km if chosen[-1] < at <= chosen[-1] + most_km]
        if not within:
            return []
        chosen.append(max(within))
    return chosen[1:]

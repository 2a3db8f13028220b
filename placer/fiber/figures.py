"""A route's figures when it is cut into parts."""

from collections.abc import Mapping
from typing import Any

WHOLE = ("length_km", "fixed_usd_per_year", "one_off_usd", "rtt_ms", "loss_db")
"""Figures of a whole route, which its parts share by length."""
_SITE_MARGIN_KM = 0.01


def is_whole(key: str) -> bool:
    """A key may be that of one period, such as `fixed_usd_per_year.2028`."""
    return key.partition(".")[0] in WHOLE


def part(
    fields: Mapping[str, Any], start: float, end: float, route_km: float | None = None
) -> dict[str, Any]:
    """The fields of the part between two fractions of the route. `route_km` stands in for a `length_km`."""
    shared = {
        key: value * (end - start) if is_whole(key) and isinstance(value, float) else value
        for key, value in fields.items()
    }
    km = fields.get("length_km") or route_km
    if isinstance(sites := shared.get("amplifier_sites_km"), tuple) and isinstance(km, float):
        first_km, last_km = start * km + _SITE_MARGIN_KM, end * km - _SITE_MARGIN_KM
        shared["amplifier_sites_km"] = tuple(at - start * km for at in sites if first_km < at < last_km)
    return shared

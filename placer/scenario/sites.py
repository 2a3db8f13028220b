"""The map: campuses, junctions, conduit and the wavelengths on offer along it."""

from typing import Annotated

from pydantic import Field

from placer.scenario.base import Amount, AtLeastOne, Count, Id, Latitude, Longitude, Positive, Row


class Node(Row):
    lon: Longitude
    """WGS84 degrees, negative to the west."""
    lat: Latitude
    gateway: bool = False
    """A peering point, where uplinks may end."""


class Campus(Node):
    power_mw: Amount
    """At the meter, free for this plan."""
    energy_usd_per_mwh: Amount
    pue: AtLeastOne = 1.2
    """Power at the meter over IT power."""
    fixed_usd_per_year: Amount = 0
    """Paid if the campus hosts a workload."""
    capacity_usd_per_it_mw_year: Amount = 0
    """Charged on the IT MW drawn."""
    carbon_kg_per_mwh: Amount | None = None
    """Counts as 0 if left out."""
    tags: tuple[str, ...] = ()
    """Labels, copied to the outputs."""


class Junction(Node):
    terminates: bool = True
    """False for a splice point, where no hop may end."""


class Route(Row):
    from_: Id = Field(alias="from")
    """A node."""
    to: Id
    """Another node."""
    length_km: Positive
    """If left out: from the geometry, else the great circle times `policy.detour_factor`."""
    fiber_pairs: Count | None = None
    """Dark pairs on offer; no limit if left out."""
    pair_usd_per_km_year: Amount
    """If left out: the assumption in the `fibers` catalog, with a warning."""
    fixed_usd_per_year: Amount = 0
    """Paid once if any pair is lit."""
    srlg: tuple[Id, ...] = ()
    """Shared risks: all the routes of one id fail together."""
    provider: str | None = None
    """A label for whoever offers it."""
    fiber: Id = "g652"
    """A row of `fibers`."""
    geometry: tuple[tuple[Longitude, Latitude], ...] | None = None
    """The line on the ground, in order from `from` to `to`."""
    rtt_ms: Positive | None = None
    """Measured; replaces the fiber's delay."""
    loss_db: Positive | None = None
    """Measured from end to end, without amplifiers; replaces the fiber's attenuation."""
    amplifier_sites_km: tuple[Positive, ...] | None = None
    """Known in-line sites, as distances from `from`."""
    hut_racks: Count | None = None
    """Racks free at each in-line site; no limit if left out."""
    rack_usd_per_year: Amount = 0
    """For one rack at one in-line site."""


class Lease(Row):
    routes: Annotated[tuple[Id, ...], Field(min_length=1)]
    """In order, from one end to the other."""
    gbps: Positive
    """Of one wavelength."""
    usd_per_year: Amount
    """For each wavelength."""
    max_count: Count | None = None
    """Wavelengths on offer; no limit if left out."""
    port_capex_usd: Amount = 0
    """Per end."""
    watts: Amount = 0
    """Per end."""
    life_years: Positive | None = None
    """Of the ports."""

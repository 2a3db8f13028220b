"""The map: campuses, junctions, conduit and the wavelengths on offer along it."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from placer.scenario.base import (
    AcceleratorId,
    Amount,
    AtLeastOne,
    AtMost,
    ByPeriod,
    Count,
    Derived,
    Fraction,
    FrozenMap,
    Hourly,
    Id,
    Latitude,
    Longitude,
    Needs,
    NodeId,
    Positive,
    PositiveCount,
    Price,
    Ref,
    RouteId,
    Row,
)
from placer.scenario.periods import Period

Line = tuple[tuple[Longitude, Latitude], ...]
Area = tuple[tuple[Line, ...], ...]
"""Polygons, each an outer ring and then its holes."""


class Node(Row):
    lon: Longitude
    """WGS84 degrees, negative to the west."""
    lat: Latitude
    gateway: bool = False
    """A peering point, where uplinks may end."""
    site_usd_per_year: Price = 0
    """Paid where a hop ends, unless this is an open campus."""
    tags: tuple[str, ...] = ()
    """Labels, for `campus_tags`, `avoid_tags`, rules and the outputs."""


class Campus(Node):
    power_mw: Annotated[Amount, ByPeriod.ZERO]
    """At the meter, free for this plan."""
    energy_usd_per_mwh: Annotated[Price, Derived()]
    """If left out: that of its zones."""
    pue: AtLeastOne = 1.2
    """Power at the meter over IT power."""
    fixed_usd_per_year: Price = 0
    """Paid from when the campus first hosts a workload."""
    capacity_usd_per_it_mw_year: Price = 0
    """Charged on the IT MW drawn."""
    carbon_kg_per_mwh: Annotated[Amount | None, ByPeriod.FIRST] = None
    """If left out: that of its zones, else it counts as 0."""
    available_from: Period | None = None
    """The first period in which it can be had."""
    lead_time_months: Amount = 0
    """From the order to first use."""
    cancellation_usd: Amount | None = None
    """For `placer replan` to cancel it, with its power and buildings, once signed; it cannot if left out."""
    use: Literal["optional", "required", "banned"] = "optional"
    """Whether it must, or must not, host a workload."""
    already_open: bool = False
    """Its fixed cost is paid whatever the plan does."""
    installed_gpus: Mapping[AcceleratorId, Count] = Field(default_factory=FrozenMap)
    """By accelerator. Their capital is sunk."""
    accelerators: tuple[AcceleratorId, ...] | None = None
    """Those that it can house; any if left out."""
    build_usd_per_it_mw: Price = 0
    """Capital for buildings, on the most IT MW so far."""
    build_life_years: Annotated[Positive, Needs("build_usd_per_it_mw", is_harmless=True)] = 15
    built_it_mw: Amount = 0
    """That stand already. Their capital is sunk."""
    energy_hourly: Hourly | None = None
    """24 factors on its price, from 00:00 UTC."""
    block_mw: Positive | None = None
    """Power is contracted in whole blocks of this size, and a contract is never cut."""
    contracted_mw: Amount = 0
    """Already signed for."""
    take_or_pay_fraction: Fraction = 0
    """The share of the contracted MW that is paid for as energy, used or not."""
    water_l_per_kwh: Amount | None = None
    """For each kWh of IT energy."""
    water_m3_per_year: Annotated[Amount | None, ByPeriod.ZERO, Needs("water_l_per_kwh")] = None
    """On offer."""
    floor_m2_per_it_mw: Positive | None = None
    floor_m2: Annotated[Amount | None, ByPeriod.ZERO, Needs("floor_m2_per_it_mw")] = None
    """Land or floor space on offer."""
    zones: Annotated[tuple[Id, ...], Ref("zones")] = ()
    """The rows of `zones` that it is in, besides those whose polygons it lies in."""

    def houses(self, accelerator: str) -> bool:
        return self.accelerators is None or accelerator in self.accelerators


class Zone(Row):
    """A part of the power map, such as a state, a utility's territory or the reach of a substation."""

    energy_usd_per_mwh: Price | None = None
    """For its campuses that have none of their own."""
    carbon_kg_per_mwh: Annotated[Amount | None, ByPeriod.FIRST] = None
    """For its campuses that have none of their own."""
    power_mw: Annotated[Amount | None, ByPeriod.ZERO] = None
    """The most that its campuses may draw together, at their meters; no limit if left out."""
    geometry: Area | None = None
    """The campuses that lie inside are in the zone."""


class Junction(Node):
    terminates: bool = True
    """False for a splice point, where no hop may end."""


class Route(Row):
    from_: NodeId = Field(alias="from")
    """A node."""
    to: NodeId
    """Another node."""
    length_km: Annotated[Positive, Derived()]
    """If left out: from the geometry, else the great circle times `policy.detour_factor`."""
    fiber_pairs: Annotated[Count | None, ByPeriod.ZERO] = None
    """Dark pairs on offer; no limit if left out."""
    pair_usd_per_km_year: Annotated[Price, Derived()]
    """If left out: the assumption in the `fibers` catalog, with a warning."""
    fixed_usd_per_year: Price = 0
    """Paid once if any pair is lit."""
    srlg: tuple[Id, ...] = ()
    """Shared risks: all the routes of one id fail together."""
    provider: str | None = None
    """Who offers it, for hand-offs, provider diversity and the requirements sheets."""
    tags: tuple[str, ...] = ()
    """Labels, for `avoid_tags`."""
    fiber: Annotated[Id, Ref("fibers")] = "g652"
    """A row of `fibers`."""
    geometry: Line | None = None
    """The line on the ground, in order from `from` to `to`."""
    rtt_ms: Positive | None = None
    """Measured; replaces the fiber's delay."""
    loss_db: Positive | None = None
    """Measured from end to end, without amplifiers; replaces the fiber's attenuation."""
    amplifier_sites_km: tuple[Positive, ...] | None = None
    """Known in-line sites, as distances from `from`."""
    hut_racks: Annotated[Count | None, ByPeriod.ZERO] = None
    """Racks free at each in-line site; no limit if left out."""
    rack_usd_per_year: Price = 0
    """For one rack at one in-line site."""
    available_from: Period | None = None
    """The first period in which it can be had."""
    lead_time_months: Amount = 0
    """From the order to first use."""
    cancellation_usd: Amount | None = None
    """For each signed pair that `placer replan` cancels; none can be if left out."""
    along: RouteId | None = None
    """Makes this another offer in that route's conduit, with the same ends, length and risks."""
    kind: Literal["lease", "iru", "build"] = "lease"
    """How the dark fiber is had, for the order schedule and the requirements sheets."""
    term_years: Positive | None = None
    """Over which its one-off charges are spread; `economics.equipment_life_years` if left out."""
    one_off_usd: Amount = 0
    """Paid when the first pair is lit, as for new conduit."""
    pair_one_off_usd_per_km: Amount = 0
    """Paid for each pair, as for an IRU."""
    min_pairs: Annotated[PositiveCount, AtMost("fiber_pairs")] = 1
    """Paid for if any is lit."""
    use: Literal["optional", "required", "banned"] = "optional"
    """Whether a pair must be lit on it, or no hop may use it."""
    assumption: bool = False
    """Nobody has offered or surveyed it, and the outputs say so. True of the routes that placer makes."""
    cuts_per_year: Annotated[float, Field(ge=0, le=1e6)] | None = None
    """For `placer drill`; from its length and the drill's rate if left out."""
    repair_hours: Annotated[float, Field(ge=0, le=1e6)] | None = None
    """The mean time to mend a cut, for `placer drill`."""


class Lease(Row):
    routes: Annotated[tuple[RouteId, ...], Field(min_length=1)]
    """In order, from one end to the other."""
    gbps: Positive
    """Of one wavelength."""
    usd_per_year: Price
    """For each wavelength."""
    max_count: Annotated[Count | None, ByPeriod.ZERO] = None
    """Wavelengths on offer; no limit if left out."""
    port_capex_usd: Price = 0
    """Per end."""
    watts: Amount = 0
    """Per end."""
    life_years: Positive | None = None
    """Of the ports."""
    available_from: Period | None = None
    """The first period in which it can be had."""
    lead_time_months: Amount = 0
    """From the order to first use."""
    cancellation_usd: Amount | None = None
    """For each signed wavelength that `placer replan` cancels; none can be if left out."""
    kind: Literal["wavelength", "mofn"] = "wavelength"
    """A managed wavelength, or capacity on a managed optical fiber network."""
    provider: str | None = None
    """That of its routes if left out."""
    term_years: Positive | None = None
    """A wavelength is paid for at least this long, and its one-off charge is spread over it."""
    one_off_usd: Amount = 0
    """For each wavelength."""
    fixed_usd_per_year: Price = 0
    """Paid while any wavelength is taken."""
    min_count: Annotated[PositiveCount, AtMost("max_count")] = 1
    """Paid for if any is taken."""


class BurstRight(Row):
    """Capacity that a provider lends for the peaks of flows between the two ends of these routes."""

    routes: Annotated[tuple[RouteId, ...], Field(min_length=1)]
    """In order, from one end to the other."""
    provider: str | None = None
    max_gbps: Annotated[Amount | None, ByPeriod.ZERO] = None
    usd_per_gbps_year: Price = 0
    """For the right."""
    usd_per_gbps_hour: Price = 0
    """For its use."""
    available_from: Period | None = None
    """The first period in which it can be had."""


class ExistingHop(Row):
    """A hop that is lit, or a lease that is running, before the plan starts. Its capital is sunk."""

    routes: tuple[RouteId, ...] = ()
    """In order from `from`; the lease's if left out."""
    from_: NodeId | None = Field(default=None, alias="from")
    """The end at which `routes` starts; worked out if left out."""
    protection_routes: tuple[RouteId, ...] = ()
    optic: Annotated[Id | None, Ref("optics")] = None
    """Or give `lease`."""
    line_system: Annotated[Id | None, Ref("line_systems")] = None
    """For an amplified optic."""
    fiber_pairs: PositiveCount | None = None
    """The fewest that hold its wavelengths if left out."""
    lease: Annotated[Id | None, Ref("leases")] = None
    wavelengths: PositiveCount
    until: Period | None = None
    """The last period of a lease's contract; it runs throughout if left out."""

"""The checker's own price for a plan, in USD a year."""

from collections.abc import Iterator, Sequence

from placer.check.facts import Facts
from placer.check.lines import LitHop
from placer.check.runs import Run
from placer.physics import serving
from placer.scenario.model import Scenario
from placer.scenario.workloads import GpuWorkload, Load

NETWORK_ITEMS = ("fiber", "line_systems", "optics", "leases", "huts", "switches")
ITEMS = (
    *("energy", "carbon", "capacity", "campus", "accelerators", "lost_efficiency", "placement", "transport"),
    *NETWORK_ITEMS,
)
_HOURS = 8760

Charges = Iterator[tuple[str, float]]


def items(facts: Facts, runs: Sequence[Run]) -> dict[str, float]:
    totals = dict.fromkeys(ITEMS, 0.0)
    for charges in (_campuses(facts), _placements(facts), _training(facts.scenario, runs), _network(facts)):
        for item, usd in charges:
            totals[item] += usd
    return totals


def committed(scenario: Scenario) -> float:
    """The least that any plan pays for accelerators."""
    counts: list[tuple[GpuWorkload, int]] = [(job, job.gpus) for job in scenario.training]
    counts += [(service, sum(serving.least_gpus(scenario, service))) for service in scenario.inference]
    return sum(gpus * _gpu_annuity(scenario, workload) for workload, gpus in counts)


def _annuity(scenario: Scenario, capex_usd: float, life_years: float | None) -> float:
    rate = scenario.economics.discount_rate
    years = life_years or scenario.economics.equipment_life_years
    repaid = 1 - (1 + rate) ** -years
    return capex_usd * rate / repaid if repaid else capex_usd / years


def _gpu_annuity(scenario: Scenario, workload: GpuWorkload) -> float:
    accelerator = scenario.index.accelerators[workload.accelerator]
    return _annuity(scenario, accelerator.capex_usd, accelerator.life_years)


def _campuses(facts: Facts) -> Charges:
    usd_per_kg = facts.scenario.economics.carbon_usd_per_tonne / 1000
    for campus in facts.scenario.campuses:
        mwh = facts.power_mw(campus.id) * _HOURS
        yield "energy", mwh * campus.energy_usd_per_mwh
        yield "carbon", mwh * (campus.carbon_kg_per_mwh or 0) * usd_per_kg
        yield "capacity", facts.it_mw[campus.id] * campus.capacity_usd_per_it_mw_year
        if campus.id in facts.hosted_mw:
            yield "campus", campus.fixed_usd_per_year


def _placements(facts: Facts) -> Charges:
    for row in facts.plan.placements:
        workload = facts.scenario.index.workloads[row.workload]
        if isinstance(workload, Load):
            yield "placement", workload.usd_per_year_at.get(row.campus, 0) * row.it_mw / workload.it_mw
        else:
            yield "accelerators", row.gpus * _gpu_annuity(facts.scenario, workload)


def _training(scenario: Scenario, runs: Sequence[Run]) -> Charges:
    for run in runs:
        job = run.job
        value = (
            _gpu_annuity(scenario, job) if job.gpu_value_usd_per_year is None else job.gpu_value_usd_per_year
        )
        yield "lost_efficiency", (run.step_s() / run.base_step_s - 1) * job.gpus * value
        if run.transport:
            capex_usd = 2 * sum(link.row.gbps for link in run.links) * run.transport.capex_usd_per_gbps
            yield "transport", _annuity(scenario, capex_usd, run.transport.life_years)


def _network(facts: Facts) -> Charges:
    scenario = facts.scenario
    lit_routes = {}
    for hop in facts.hops:
        if hop.lease:
            ports = _annuity(scenario, 2 * hop.lease.port_capex_usd, hop.lease.life_years)
            yield "leases", hop.row.wavelengths * (hop.lease.usd_per_year + ports)
        else:
            yield from _dark_hop(scenario, hop)
            lit_routes.update({route.id: route for line in hop.lines for route in line.routes})
    yield "fiber", sum(route.fixed_usd_per_year for route in lit_routes.values())


def _dark_hop(scenario: Scenario, hop: LitHop) -> Charges:
    optic, system, switch = hop.optic, hop.line_system, hop.switch
    if optic:
        capex_usd = hop.row.wavelengths * 2 * (optic.capex_usd + optic.port_capex_usd)
        yield "optics", _annuity(scenario, capex_usd, optic.life_years)
    if switch:
        yield "switches", _annuity(scenario, hop.pairs * 2 * switch.capex_usd, switch.life_years)
    for line in hop.lines:
        yield "fiber", hop.pairs * sum(route.length_km * route.pair_usd_per_km_year for route in line.routes)
        if system:
            capex_usd = 2 * system.terminal_capex_usd + len(line.site_routes) * system.amplifier_capex_usd
            yield "line_systems", _annuity(scenario, hop.pairs * capex_usd, system.life_years)
        for route_id in line.site_routes:
            yield "huts", hop.racks_per_site * scenario.index.routes[route_id].rack_usd_per_year

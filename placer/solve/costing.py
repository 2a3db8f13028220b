"""What a design costs, by item, from its rounded decisions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from placer.candidates import prices
from placer.plan.rows import TrainingRun
from placer.scenario.model import Scenario
from placer.scenario.workloads import Load
from placer.solve.design import Design
from placer.solve.hops import racks_per_site

ITEMS = ("energy", "carbon", "capacity", "campus", "accelerators", "lost_efficiency", "placement")
ITEMS_OF_NETWORK = ("fiber", "line_systems", "optics", "leases", "huts", "switches")


def it_mw_by_campus(scenario: Scenario, design: Design) -> dict[str, float]:
    it_mw = dict.fromkeys(scenario.index.campuses, 0.0)
    for placed in design.placed:
        it_mw[placed.campus] += placed.it_mw
    for hop in design.hops:
        for end in (hop.stretch.trail.nodes[0], hop.stretch.trail.nodes[-1]):
            if end in it_mw:
                it_mw[end] += hop.wavelengths * hop.offer.watts / 1e6
    return it_mw


def cost_items(scenario: Scenario, design: Design, runs: Sequence[TrainingRun]) -> Mapping[str, float]:
    index = scenario.index
    items: dict[str, float] = defaultdict(float, dict.fromkeys((*ITEMS, *ITEMS_OF_NETWORK, "transport"), 0.0))
    for campus, it_mw in it_mw_by_campus(scenario, design).items():
        for item, usd in prices.it_mw_usd(scenario, index.campuses[campus]).items():
            items[item] += usd * it_mw
    for campus in dict.fromkeys(placed.campus for placed in design.placed):
        items["campus"] += index.campuses[campus].fixed_usd_per_year
    for placed in design.placed:
        workload = index.workloads[placed.workload]
        if isinstance(workload, Load):
            items["placement"] += (
                workload.usd_per_year_at.get(placed.campus, 0) * placed.it_mw / workload.it_mw
            )
        else:
            items["accelerators"] += placed.gpus * prices.gpu_usd(scenario, workload)
    for run in runs:
        if run.efficiency:
            items["lost_efficiency"] += (1 / run.efficiency - 1) * prices.job_value_usd(
                scenario, index.training[run.id]
            )
        usd_per_gbps = design.layouts[run.id].variant.transport_usd_per_gbps
        items["transport"] += usd_per_gbps * sum(link.gbps for link in design.links_of(run.id))
    _add_network(scenario, design, items)
    return dict(items)


def _add_network(scenario: Scenario, design: Design, items: dict[str, float]) -> None:
    lit: dict[str, float] = {}
    for hop in design.hops:
        items["leases" if hop.offer.lease else "optics"] += hop.wavelengths * hop.offer.wavelength_usd
        if plant := hop.offer.plant:
            items["fiber"] += hop.pairs * plant.fiber_usd
            items["line_systems"] += hop.pairs * plant.line_usd
            items["switches"] += hop.pairs * plant.switch_usd
            items["huts"] += racks_per_site(hop) * plant.rack_usd
            lit |= {route: scenario.index.routes[route].fixed_usd_per_year for route in hop.stretch.routes}
    items["fiber"] += sum(lit.values())

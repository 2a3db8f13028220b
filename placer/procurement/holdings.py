"""All that a plan holds in one period, and all that exists before it starts."""

from collections import Counter
from collections.abc import Iterable, Iterator

from placer.plan.model import Plan
from placer.plan.rows import Hop
from placer.procurement.articles import Article, Holding, Tariff, pooled
from placer.procurement.lines import ends, hop_holdings, provider_of
from placer.scenario.model import Scenario
from placer.scenario.sites import Campus, ExistingHop
from placer.scenario.workloads import GpuWorkload

HOURS_PER_YEAR = 8760


def existing(scenario: Scenario) -> dict[Article, Holding]:
    opened = {campus.id for campus in scenario.campuses if campus.already_open}
    found = list(_network(scenario, scenario.existing_hops, opened))
    for campus in scenario.campuses:
        found += _campus(
            scenario, campus, campus.id in opened, campus.contracted_mw, Counter(campus.installed_gpus)
        )
    return pooled(found)


def held(scenario: Scenario, state: Plan, hosts: set[str]) -> dict[Article, Holding]:
    """What the rows of one period need, or say is owned. `hosts` have had a workload by then."""
    in_use = hosts | {campus.id for campus in scenario.campuses if campus.already_open}
    opened = in_use | {row.id for row in state.campuses if row.open}
    found = [
        *_network(scenario, state.hops, in_use),
        *_transports(scenario, state),
        *_rights(scenario, state),
    ]
    for row in state.campuses:
        gpus = _placed_gpus(scenario, state, row.id) | Counter(row.gpus or {})
        found += _campus(
            scenario, scenario.index.campuses[row.id], row.id in opened, row.contracted_mw or 0, gpus
        )
    return pooled(found)


def _placed_gpus(scenario: Scenario, state: Plan, campus: str) -> Counter[str]:
    gpus: Counter[str] = Counter()
    for row in state.placements:
        if row.campus == campus and isinstance(
            workload := scenario.index.workloads[row.workload], GpuWorkload
        ):
            gpus[workload.accelerator] += row.gpus
    return gpus


def _campus(
    scenario: Scenario, campus: Campus, is_open: bool, contracted_mw: float, gpus: Counter[str]
) -> Iterator[Holding]:
    if is_open:
        article = Article("campus", campus.id, "campuses", campus.lead_time_months)
        yield Holding(article, 1, Tariff(fixed_usd_per_year=campus.fixed_usd_per_year))
    if campus.take_or_pay_fraction or campus.block_mw:
        least_usd = campus.take_or_pay_fraction * HOURS_PER_YEAR * campus.energy_usd_per_mwh
        article = Article("power", campus.id, "MW", campus.lead_time_months)
        yield Holding(article, contracted_mw, Tariff(unit_usd_per_year=least_usd))
    for name, count in gpus.items():
        accelerator = scenario.index.accelerators[name]
        article = Article("gpus", campus.id, "GPUs", accelerator.lead_time_months, name)
        yield Holding(article, count, Tariff(accelerator.capex_usd, life_years=accelerator.life_years))


def _network(scenario: Scenario, hops: Iterable[Hop | ExistingHop], in_use: set[str]) -> Iterator[Holding]:
    sites: set[str] = set()
    for hop in hops:
        yield from hop_holdings(scenario, hop)
        sites.update(ends(scenario, hop.routes))
    for node in (scenario.index.nodes[site] for site in sites - in_use):
        if node.site_usd_per_year:
            yield Holding(
                Article("site", node.id, "sites"), 1, Tariff(fixed_usd_per_year=node.site_usd_per_year)
            )


def _transports(scenario: Scenario, state: Plan) -> Iterator[Holding]:
    runs = {run.id: run for run in state.training}
    for link in state.circuits:
        run = runs.get(link.workload or "")
        # Another tool's circuit may not say its kind.
        if (
            run
            and run.transport
            and link.kind in ("training", None)
            and {link.from_, link.to} <= {*run.campuses}
        ):
            transport = scenario.index.transports[run.transport]
            name = " - ".join(sorted((link.from_, link.to)))
            article = Article("transport", name, "Gb/s", transport.lead_time_months, transport.id)
            yield Holding(
                article, link.gbps, Tariff(2 * transport.capex_usd_per_gbps, life_years=transport.life_years)
            )


def _rights(scenario: Scenario, state: Plan) -> Iterator[Holding]:
    for burst in state.bursts:
        right = scenario.index.burst_rights[burst.right]
        article = Article(
            "burst_right", right.id, "Gb/s", routes=right.routes, provider=provider_of(scenario, right)
        )
        yield Holding(article, burst.gbps, Tariff(unit_usd_per_year=right.usd_per_gbps_year))

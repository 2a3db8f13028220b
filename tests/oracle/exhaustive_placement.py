"""Every placement of a tiny scenario, each with its cheapest network. Infinite cost means infeasible."""

import itertools
import math
from collections import Counter
from dataclasses import replace

from oracle.exhaustive_network import Map, Need
from oracle.offers import annuity, chains, fiber_rtt_ms, usd_per_it_mw
from scipy.optimize import minimize_scalar

from placer.physics import serving, training, transport


def _hosting(scenario, it_mw):
    """The cost of IT MW by campus, and the IT MW then left at each."""
    spare = {c.id: c.power_mw / c.pue - it_mw.get(c.id, 0) for c in scenario.campuses}
    if min(spare.values()) < -1e-9:
        return math.inf, spare
    hosts = [campus for campus in scenario.campuses if it_mw.get(campus.id)]
    return sum(c.fixed_usd_per_year + it_mw[c.id] * usd_per_it_mw(scenario, c) for c in hosts), spare


def _survive(scenario, owner):
    return scenario.policy.survive_fraction if owner.survive_fraction is None else owner.survive_fraction


def _splits(total, parts, least):
    return [s for s in itertools.product(range(least, total + 1), repeat=parts) if sum(s) == total]


def _cheapest(network, choices):
    """Over (cost of the placement, spare IT MW, circuits)."""
    best = math.inf
    for usd, spare, needs in sorted(choices, key=lambda choice: choice[0]):
        if usd < best:
            best = min(best, usd + network.cheapest(needs, spare, best - usd))
    return best


def best_for_loads(scenario):
    """Unsplittable loads, if any, with flows and uplinks."""
    return _cheapest(Map(scenario), _load_choices(scenario))


def _load_choices(scenario):
    policy, everywhere = scenario.policy, [campus.id for campus in scenario.campuses]
    weight = 1 / policy.frontend_oversubscription
    gateways = [node.id for node in (*scenario.campuses, *scenario.junctions) if node.gateway]
    for sites in itertools.product(*(load.campuses or everywhere for load in scenario.loads)):
        at, it_mw, extra_usd = {}, Counter(), 0
        for load, site in zip(scenario.loads, sites, strict=True):
            at[load.id] = site
            it_mw[site] += load.it_mw
            extra_usd += load.usd_per_year_at.get(site, 0)
        usd, spare = _hosting(scenario, it_mw)
        flows = [
            Need(*ends, flow.gbps, _survive(scenario, flow), flow.max_rtt_ms, flow.growth_factor)
            for flow in scenario.flows
            if len(set(ends := (at.get(flow.from_, flow.from_), at.get(flow.to, flow.to)))) == 2
        ]
        inland = [site for site in it_mw if site not in gateways and policy.uplink_gbps]
        for chosen in itertools.product(gateways, repeat=len(inland)):
            uplinks = [
                Need(
                    site,
                    gateway,
                    policy.uplink_gbps + policy.background_gbps_per_mw * it_mw[site],
                    policy.survive_fraction,
                )
                for site, gateway in zip(inland, chosen, strict=True)
            ]
            yield usd + extra_usd, spare, [replace(need, weight=weight) for need in flows + uplinks]


def best_for_training(scenario):
    """One job with given degrees, on up to three campuses, where optics draw no power."""
    (job,) = scenario.training
    network, best = Map(scenario), math.inf
    for count in range(1, min(job.max_campuses, len(scenario.campuses)) + 1):
        for mode in _modes(scenario, job, count):
            penalty = training.penalty(scenario, job, mode, count)
            for sites in itertools.combinations([campus.id for campus in scenario.campuses], count):
                usd = _cheapest_split(scenario, job, mode, sites)
                # Up to three campuses, every tree is a chain.
                for order in (o for o in itertools.permutations(sites) if o[0] <= o[-1] and usd < best):
                    best = min(best, usd + _best_links(network, job, penalty, order, best - usd))
    return best + job.gpus * annuity(scenario, scenario.index.accelerators[job.accelerator].capex_usd)


def _modes(scenario, job, count):
    choices = [
        (s, schedule) for s in job.strategies for schedule in (job.schedules if s == "pipeline" else [None])
    ]
    for choice in choices if count > 1 else [("single", None)]:
        try:
            yield training.mode_for(scenario, job, *choice, job.tensor_parallel, job.pipeline_parallel)
        except ValueError:
            continue


def _cheapest_split(scenario, job, mode, sites):
    unit_mw = mode.unit_gpus * scenario.index.accelerators[job.accelerator].system_watts / 1e6
    costs = [
        _hosting(scenario, {site: units * unit_mw for site, units in zip(sites, split, strict=True)})[0]
        for split in _splits(mode.units, len(sites), mode.min_units)
    ]
    return min(costs, default=math.inf)


def _best_links(network, job, penalty, order, budget_usd):
    """The least cost of network, transport and lost time, over every transport and RTT of the links."""
    scenario, best = network.scenario, budget_usd
    if len(order) == 1:
        return penalty.fixed_s * _usd_per_lost_s(scenario, job)
    links = [Need(*ends, 1, _survive(scenario, job), job.max_rtt_ms) for ends in itertools.pairwise(order)]
    for chosen in [scenario.index.transports[id_] for id_ in job.transports] or [None]:
        for timed in itertools.product(*(_timings(network, job, chosen, link) for link in links)):
            best = _best_goodput(network, job, penalty, chosen, timed, best)
    return best if best < budget_usd else math.inf


def _timings(network, job, chosen, link):
    """A link at each allowed range of RTTs and working RTT, at the rate that gives 1 Gb/s of goodput."""
    ranges = [link]
    if job.max_delay_spread_ms is not None:
        ranges = [
            replace(
                link,
                min_rtt_ms=ms - 1e-8,
                max_rtt_ms=min(ms + job.max_delay_spread_ms + 1e-8, link.max_rtt_ms or math.inf),
            )
            for ms in network.working_rtts_ms(link)
        ]
    for need in ranges:
        for rtt_ms in network.working_rtts_ms(need):
            if transport.jitter_us(chosen, rtt_ms) <= (job.max_jitter_us or math.inf):
                yield replace(
                    need, gbps=1 / transport.goodput_fraction(chosen, rtt_ms), working_rtt_ms=rtt_ms
                )


def _usd_per_lost_s(scenario, job):
    return job.gpus * job.gpu_value_usd_per_year / training.base_step_s(scenario, job)


def _best_goodput(network, job, penalty, chosen, links, best):
    scenario, usd_per_s = network.scenario, _usd_per_lost_s(network.scenario, job)
    delays = training.delays([(link.start, link.end, link.working_rtt_ms) for link in links])
    least_gbps = penalty.least_gbps(
        delays, training.base_step_s(scenario, job) * (1 / job.min_efficiency - 1)
    )
    if math.isinf(least_gbps):
        return best
    needs = [replace(link, gbps=link.gbps * least_gbps) for link in links]
    transport_usd = (
        annuity(scenario, 2 * sum(n.gbps for n in needs) * chosen.capex_usd_per_gbps) if chosen else 0
    )

    def running_usd(scale):
        return penalty.extra_s(delays, least_gbps * scale) * usd_per_s + scale * transport_usd

    # The cost is convex, so the best goodput on any design is the nearest that it allows to this one.
    ideal = minimize_scalar(running_usd, bounds=(1, 1e6), options={"xatol": 1e-9}).x

    def budget_usd():
        return best - running_usd(ideal)

    for usd, scale in network.designs(needs, {}, budget_usd):
        best = min(best, usd + running_usd(min(scale, ideal)))
    return best


def best_for_serving(scenario):
    """One service on two campuses, where demand and what a GPU serves are whole requests a second.

    Requests then split best in whole numbers, and KV caches never need to cross both ways.
    """
    network = Map(scenario)
    return _cheapest(network, _serving_choices(network))


def _serving_choices(network):
    scenario = network.scenario
    (service,) = scenario.inference
    a, b = (campus.id for campus in scenario.campuses)
    for prefill, decode in ((a, b), (b, a)):
        kinds = [(a, a), (b, b), (prefill, decode)]
        for splits in itertools.product(*(_splits(round(d.requests_per_s), 3, 0) for d in scenario.demand)):
            rows = [
                (*kind, rate, _user_rtt_ms(scenario, demand.node, kind[1]))
                for demand, split in zip(scenario.demand, splits, strict=True)
                for kind, rate in zip(kinds, split, strict=True)
                if rate
            ]
            usd, spare = _gpu_cost(scenario, service, rows)
            for needs in _kv_choices(network, service, rows) if usd < math.inf else ():
                yield usd, spare, needs


def _user_rtt_ms(scenario, node, campus):
    rtts_ms = [fiber_rtt_ms(routes) for nodes, routes in chains(scenario, (node,)) if nodes[-1] == campus]
    return 0 if node == campus else min(rtts_ms, default=math.inf)


def _gpu_cost(scenario, service, rows):
    accelerator = scenario.index.accelerators[service.accelerator]
    busy, it_mw = Counter(), Counter()
    for prefill, decode, rate, _ in rows:
        busy["prefill", prefill] += rate * service.prompt_tokens / service.prefill_tokens_per_s_per_gpu
        busy["decode", decode] += rate * service.output_tokens / service.decode_tokens_per_s_per_gpu
    gpus = {key: math.ceil(need - 1e-9) for key, need in busy.items()}
    for (_, campus), count in gpus.items():
        it_mw[campus] += count * accelerator.system_watts / 1e6
    usd, spare = _hosting(scenario, it_mw)
    return usd + sum(gpus.values()) * annuity(scenario, accelerator.capex_usd), spare


def _kv_choices(network, service, rows):
    """Each list of circuits with which all the rows meet their limits."""
    profile = serving.profile(network.scenario, service)
    farthest_ms = max(user_ms for *_, user_ms in rows)
    if (
        farthest_ms > (service.max_user_rtt_ms or math.inf)
        or serving.ttft_ms(profile, farthest_ms) > service.ttft_ms
    ):
        return
    remote = [row for row in rows if row[0] != row[1]]
    if not remote:
        yield []
        return
    link = Need(*remote[0][:2], 1, _survive(network.scenario, service))
    mean_gbps = sum(row[2] for row in remote) * profile.kv_gbps_per_request_s
    for rtt_ms in network.working_rtts_ms(link):
        gbps = _least_kv_gbps(profile, max(row[3] for row in remote), rtt_ms, service.ttft_ms)
        if gbps < math.inf:
            yield [replace(link, gbps=max(gbps, mean_gbps), working_rtt_ms=rtt_ms)]


def _least_kv_gbps(profile, user_ms, rtt_ms, limit_ms):
    low, high = 0, 1e6
    if serving.ttft_ms(profile, user_ms, rtt_ms, high) > limit_ms:
        return math.inf
    while high - low > 1e-7:
        middle = (low + high) / 2
        low, high = (
            (middle, high) if serving.ttft_ms(profile, user_ms, rtt_ms, middle) > limit_ms else (low, middle)
        )
    return high

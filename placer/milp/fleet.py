"""An inference service's GPUs at each campus, for each stage."""

from collections.abc import Mapping

from placer.candidates import prices
from placer.milp.campuses import Campuses
from placer.milp.model import Expr, Var, total
from placer.physics import serving
from placer.scenario.workloads import Inference

Gpus = dict[tuple[str, str], Var]
"""By stage and campus."""


def add_fleet(
    campuses: Campuses, service: Inference, requests: Mapping[tuple[str, str], Expr], whole: bool
) -> Gpus:
    """Enough GPUs for the requests a second of each stage and campus. Only those beyond `committed` cost more."""
    model, study, hosted = campuses.model, campuses.study, campuses.hosts[service.id]
    profile = study.profiles[service.id]
    per_request = {"prefill": profile.prefill_gpus_per_request_s, "decode": profile.decode_gpus_per_request_s}
    least = dict(zip(per_request, serving.least_gpus(study.scenario, service), strict=True))
    fleet: Gpus = {}
    for (stage, campus), rate in requests.items():
        most = min(least[stage] + 1, study.most_gpus(service, campus))
        gpus = fleet[stage, campus] = (model.count if whole else model.amount)("gpus", most)
        model.require("gpus_meet_requests", gpus >= per_request[stage] * rate)
        model.require("gpus_need_host", gpus <= most * hosted[campus])
        campuses.workload_mw[campus].append(prices.gpu_mw(study.scenario, service) * gpus)
        campuses.rounding_mw[campus] += whole * prices.gpu_mw(study.scenario, service)
    for stage, fewest in least.items():
        placed = total(gpus for (each, _), gpus in fleet.items() if each == stage)
        model.require("committed_gpus", placed >= fewest)
        model.pay("accelerators", prices.gpu_usd(study.scenario, service) * (placed - fewest))
    if service.id in campuses.has_traffic:
        here = {
            campus: fleet.get(("prefill", campus), 0) + fleet.get(("decode", campus), 0) for campus in hosted
        }
        # A share is GPUs here over GPUs in all, and rounding up at each campus makes that total a choice.
        totals = range(sum(least.values()), sum(least.values()) + 2 * len(here) + 1)
        campuses.shares[service.id] = (_exact_shares if whole else _loose_shares)(campuses, here, totals)
    return fleet


def _exact_shares(campuses: Campuses, here: Mapping[str, Expr], totals: range) -> dict[str, Expr]:
    model = campuses.model
    parts = {campus: [model.amount("share", 1) for _ in totals] for campus in here}
    for number, chosen in enumerate(model.one_of("gpu_total", len(totals))):
        model.require("shares_add_up", total(part[number] for part in parts.values()) == chosen)
    for campus, part in parts.items():
        model.require(
            "share_of_gpus", total(gpus * p for gpus, p in zip(totals, part, strict=True)) == here[campus]
        )
    return {campus: total(part) for campus, part in parts.items()}


def _loose_shares(campuses: Campuses, here: Mapping[str, Expr], totals: range) -> dict[str, Expr]:
    model = campuses.model
    shares = {campus: model.amount("share", 1) for campus in here}
    for campus, gpus in here.items():
        model.require("share_of_gpus", totals[0] * shares[campus] <= gpus)
        model.require("share_of_gpus", totals[-1] * shares[campus] >= gpus)
    model.require("shares_add_up", total(shares.values()) == 1)
    return shares

"""That traffic starts and ends where a hop can."""

from itertools import pairwise

from placer.scenario.rows import Checked, CheckedRow
from placer.scenario.schema import NODES, WORKLOADS

_SPLICE_HINT = "give the junction terminates: true"
_TRAFFIC_ENDS = {
    "flows": ("from", "to"),
    "training": ("checkpoint_to", "telemetry_to"),
    "inference": ("telemetry_to", "expert_shards_from"),
}


def check_network(checked: Checked) -> None:
    for lease in checked.rows("leases"):
        _check_lease(checked, lease)
    for table, keys in _TRAFFIC_ENDS.items():
        for row in checked.rows(table):
            for key in keys:
                _check_end(checked, row, key)
    _check_gateways(checked)
    workload = next(checked.rows(*WORKLOADS), None)
    if workload and not checked.tables["campuses"] and checked.is_whole("campuses"):
        workload.fault(None, "there is no campus to run on", "add a campuses table")


def _is_splice(checked: Checked, id: str | None) -> bool:
    junction = checked.find(id, "junctions")
    return junction is not None and junction["terminates"] is False


def _check_end(checked: Checked, row: CheckedRow, key: str) -> None:
    source = "from" if row.part == "flows" else "id"
    if _is_splice(checked, row[key]):
        row.fault(key, f"{row[key]!r} is a splice point, where no traffic can end", _SPLICE_HINT)
    elif key != source and row[key] and row[key] == row[source]:
        row.fault(key, f"the traffic would go from {row[key]!r} to itself")


def _check_lease(checked: Checked, lease: CheckedRow) -> None:
    routes = [checked.find(id, "routes") for id in lease["routes"] or ()]
    sound = [route for route in routes if route and not route.is_faulty("from", "to")]
    if not routes or len(sound) < len(routes):
        return
    nodes = _walk(lease, sound)
    for end in nodes[:1] + nodes[-1:]:
        if _is_splice(checked, end):
            lease.fault("routes", f"the lease ends at {end!r}, which is a splice point", _SPLICE_HINT)


def _walk(lease: CheckedRow, routes: list[CheckedRow]) -> list[str]:
    """The nodes along the routes; none if they are not a simple chain."""
    nodes = [routes[0]["from"], routes[0]["to"]]
    if len(routes) > 1 and nodes[1] not in (routes[1]["from"], routes[1]["to"]):
        nodes.reverse()
    for before, route in pairwise(routes):
        ends = [route["from"], route["to"]]
        if nodes[-1] not in ends:
            message = f"{route['id']!r} does not start where {before['id']!r} ends"
            lease.fault("routes", message, "list the routes in order, from one end to the other")
            return []
        ends.remove(nodes[-1])
        if ends[0] in nodes:
            lease.fault(
                "routes", f"{route['id']!r} comes back to {ends[0]!r}", "a lease visits no node twice"
            )
            return []
        nodes.append(ends[0])
    return nodes


def _check_gateways(checked: Checked) -> None:
    for junction in checked.rows("junctions"):
        if junction["gateway"] and junction["terminates"] is False:
            junction.fault("gateway", "a splice point cannot be a gateway", _SPLICE_HINT)
    if checked.is_whole(*NODES) and not any(node.has("gateway") for node in checked.rows(*NODES)):
        for key in ("uplink_gbps", "background_gbps_per_mw"):
            if checked.policy[key]:
                checked.policy.fault(key, "no node is a gateway", "give a campus or a junction gateway: true")

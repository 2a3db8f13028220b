"""Rerouting circuits so that they share fiber."""

from builders import campus, flow, route, scenario

from placer.candidates.horizon import Horizon
from placer.candidates.topology import Need, improved
from placer.network.trails import diverse_trails


def test_two_protected_circuits_come_to_share_a_ring():
    # Alone, each takes its two direct routes, 420 km in all. The ring through b and c has 290.
    direct = [route(f"a{end}{km}", "a", end, km) for end in "bc" for km in (100, 110)]
    (study,) = Horizon(
        scenario(
            policy={"survive_fraction": 1},
            campuses=[campus(name) for name in "abc"],
            routes=[*direct, route("bc", "b", "c", 90)],
            flows=[flow(f"to-{end}", "a", end, 10) for end in "bc"],
        )
    ).studies.values()
    alone = {
        Need(study, "a", each.target, each.rules, each.gbps): diverse_trails(
            study.graph, study.graph.km, "a", each.target
        )
        for each in study.transfers
    }

    def lit(routing):
        return {name for trails in routing.values() for trail in trails for name in trail.routes}

    assert lit(alone) == {"ab100", "ab110", "ac100", "ac110"}
    assert lit(improved(alone)) == {"ab100", "bc", "ac100"}

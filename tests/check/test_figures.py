"""Good plans that misreport one figure."""

import pytest
from check.buildouts import contracts, futures, years
from check.examples import DROP, checked, inference, loads, network, protected, training

WRONG_FIGURES = {
    network: {
        "gap": 0.0002,
        "network_gap": 0,
        "cost.committed_usd_per_year": 10,
        "cost.network_usd_per_year": 100000,
        "hops.0.length_km": 79,
        "hops.0.gbps": 2400,
        "hops.0.held_gbps": 800,
        "hops.0.rtt_ms": 0.392,
        "hops.0.reach_class": "regional",
        "hops.0.bdp_mb": 150,
        "hops.0.buffer_mb": 150,
        "hops.0.spectrum.C.lit_ghz": 450,
        "hops.0.spectrum.C.reserved_ghz": 1200,
        "hops.0.spectrum.L": {"lit_ghz": 0, "reserved_ghz": 4800},
        "hops.1.amplifier_sites": 3,
        "hops.1.racks_per_site": 0,
        "circuits.0.survive_fraction": 0.5,
        "circuits.0.traffic_class": "backend",
        "circuits.0.paths.0.role": "spare",
        "circuits.0.paths.1.role": "working",
        "circuits.0.paths.1.rtt_ms": 2.4,
    },
    loads: {
        "gap": 0,
        "network_gap": -0.1,
        "campuses.0.power_mw": 6,
        "campuses.0.it_mw": 7.5,
        "campuses.0.offered_mw": 200,
        "campuses.0.lon": 0,
        "campuses.0.lat": 0,
        "campuses.1": DROP,
    },
    protected: {"hops.0.length_km": 80, "hops.0.gsnr_db": 40, "hops.0.margin_db": 20},
    training: {
        "placements.0.it_mw": 0.03,
        "training.0.efficiency": 0.99,
        "training.0.worst_efficiency": 0.96,
        "training.0.min_efficiency": 0.9,
        "training.0.step_s": 2,
        "training.0.tail_step_s": 2,
        "training.0.jitter_us": 10,
        "training.0.goodput_gbps": 800,
        "training.0.least_goodput_gbps": 1,
        "training.0.least_goodput_no_overlap_gbps": 1,
        "hops.0.buffer_mb": 49,
    },
    inference: {
        "serving.0.service": "other",
        "serving.0.user_rtt_ms": 0.294,
        "serving.0.ttft_ms": 1,
        "serving.0.tail_ttft_ms": 1,
        "serving.0.tpot_ms": 0.1,
    },
    contracts: {
        "circuits.0.paths.0.handoffs": 0,
        "campuses.1.contracted_mw": 5,
        "cost.present_value_usd": 4e6,
        "cost.committed_present_value_usd": 0,
    },
    years: {
        "periods.0.capital_usd": 41010000,
        "cost.bound_present_value_usd": 11e6,
        "cost.committed_present_value_usd": 40e6,
    },
    futures: {"futures.0.probability": 0.5, "futures.0.regret_usd": 13000, "futures.1.regret_usd": 0},
}


@pytest.mark.parametrize(
    ("example", "place", "value"),
    [
        pytest.param(example, *one, id=one[0])
        for example, wrong in WRONG_FIGURES.items()
        for one in wrong.items()
    ],
)
def test_a_wrong_figure_is_reported_and_changes_nothing_else(example, place, value):
    result = checked(example, {place: value})
    assert {violation.rule for violation in result.violations} == {"reported"}
    assert result.items == checked(example).items

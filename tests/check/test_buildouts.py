"""Build-outs that must pass, and what the ledger makes of other legal choices."""

import pytest
from check.buildout_damage import EXPRESS, LATE_LEASE, PROVIDER, RUNNING
from check.buildouts import contracts, futures, standby, years
from check.examples import DROP, checked, network, protected

FIVE = 0.1 / (1 - 1.1**-5)
WORTH = 1 + 1 / 1.1 + 1 / 1.21
CLAIMS = {"total", "cost_items", "reported", "bound"}
OLD_EXPRESS = {
    key: EXPRESS[key] for key in ("id", "routes", "optic", "line_system", "fiber_pairs", "wavelengths")
}

VARIANTS = {
    "no holdings stated": (contracts, {"campuses": [{"id": "a", "power_mw": 10}]}, {}),
    "idle campuses left out": (years, {"campuses.3": DROP, "campuses.1": DROP}, {}),
    "no lists of costs": (futures, {"periods": [], "futures": []}, {}),
    "a burst written backwards": (contracts, {"bursts.0.from": "b", "bursts.0.to": "a"}, {}),
    "a contract rounded past the power on offer": (contracts, {}, {"campuses.0.power_mw": 10}),
    "one provider, where that is no failure": (network, {}, PROVIDER),
    "a provider on one line of two": (
        protected,
        {},
        {"routes.0.provider": "p", "policy.provider_diverse": True},
    ),
    "an optic that comes just in time": (
        years,
        {},
        {"optics.0.lead_time_months": 6, "economics.orders_from": "2026-07"},
    ),
}


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_a_legal_variant_passes(variant):
    assert checked(*variant).violations == ()


# Each changes the plan or the scenario within the rules, and one item by so much a year.
PRICES = {
    "a block to spare": (contracts, {"campuses.0.contracted_mw": 17}, {}, "take_or_pay", 3.2 * 438000),
    "a contract without blocks": (
        contracts,
        {"campuses.0.contracted_mw": DROP},
        {"campuses.0.block_mw": DROP},
        "take_or_pay",
        -2.4 * 438000,
    ),
    "a pair within the minimum": (
        contracts,
        {"hops.0.fiber_pairs": 2},
        {"economics": {"discount_rate": 0}},
        "fiber",
        0,
    ),
    "a lease from the route's provider": (contracts, {}, {"leases.0.provider": DROP}, "handoffs", -1600),
    "a route with no provider": (contracts, {}, {"routes.0.provider": DROP}, "handoffs", -1600),
    "one-offs on a running contract": (
        contracts,
        {},
        {"existing_hops": [{"id": "signed", "lease": "wave", "wavelengths": 2}]},
        "leases",
        -4000,
    ),
    "an idle hop that exists, through a hub": (
        contracts,
        {"hops.+": EXPRESS},
        {"existing_hops": [OLD_EXPRESS]},
        "fiber",
        5000 - 6000,
    ),
    "an open campus that never hosts, and still pays for its site": (
        contracts,
        {"campuses.+": {"id": "b", "power_mw": 0, "open": True}},
        {"policy.max_campuses": 3},
        "sites",
        0,
    ),
    "a site only until its campus first hosts": (
        years,
        {},
        {f"campuses.{n}.site_usd_per_year": 900 for n in "01"},
        "sites",
        900 / WORTH,
    ),
    "spare GPUs": (standby, {"campuses.0.gpus.gpu": 31}, {}, "accelerators", 10000),
    "GPUs bought early, and dearer": (
        years,
        {"campuses.2.gpus": {"gpu": 60}},
        {},
        "accelerators",
        30 * FIVE * (60000 / 1.1 + 20000 / 1.21) / WORTH,
    ),
    "a lease dropped after its term, but not its ports": (
        years,
        {"hops.4": DROP},
        {"leases.0.term_years": 1},
        "leases",
        -12000 / 1.21 / WORTH,
    ),
    "a contract that has run out, and whose ports serve again": (
        years,
        {"hops.+": {**LATE_LEASE, "period": 2027, "future": None}, "hops.4": DROP},
        {"existing_hops.+": RUNNING},
        "leases",
        (12000 - 12000 / 1.21 - 2000 * FIVE * (WORTH - 1)) / WORTH,
    ),
    "a lease taken once the future is known": (futures, {"hops.+": LATE_LEASE}, {}, "leases", 12000 / 8),
    "the worst case": (futures, {}, {"policy.objective": "worst_case"}, "optics", 1500),
}


@pytest.mark.parametrize(("example", "plan", "scenario", "item", "usd"), PRICES.values(), ids=PRICES)
def test_a_legal_change_has_its_price(example, plan, scenario, item, usd):
    result = checked(example, plan, scenario)
    assert [violation for violation in result.violations if violation.rule not in CLAIMS] == []
    assert result.items[item] - checked(example).items[item] == pytest.approx(usd)


def test_only_a_plan_with_periods_has_a_present_value():
    assert checked(futures).present_value_usd == pytest.approx(61000)
    assert checked(futures, {}, {"policy.objective": "worst_case"}).present_value_usd == pytest.approx(64000)
    assert checked(contracts).present_value_usd is None


def test_gpus_are_committed_at_the_lowest_price_before_they_are_needed():
    # 1,200 are needed in 2028, when they cost 60,000: 200 more than the job had, at 2027's 50,000.
    committed = FIVE * (40e6 + 10e6 * (WORTH - 1) / WORTH)
    claim = {"cost.committed_usd_per_year": committed, "cost.committed_present_value_usd": committed * WORTH}
    for plan, faults in (claim, 0), ({}, 2):
        violations = checked(years, plan, {"demand.0.requests_per_s": {2028: 400}}).violations
        assert sum("committed" in violation.message for violation in violations) == faults


def test_a_message_says_its_period_and_future():
    (violation,) = checked(futures, {"circuits.3.paths.0.gbps": 2000}).violations
    assert str(violation) == (
        "circuit_rate: In 2028 of future boom: The paths of circuit c (f, a to b) hold 2,000 Gb/s: "
        "400 Gb/s short of the 2,400 Gb/s needed."
    )

"""Orders, requirements and burst options, from plans written by hand."""

import pytest
from builders import C_BAND, O800, campus, flow, junction, route, scenario

import placer
from placer.procurement import complete

YEARS = [2027, 2028, 2029]
WIDE = C_BAND | {"id": "cl", "bands_ghz": {"C": 4800, "L": 4800}, "terminal_capex_usd": 90000}
WAVES = {"id": "w", "routes": ["ab"], "gbps": 400, "usd_per_year": 30000}


def study(**tables):
    base = {
        "campuses": [campus("a"), campus("b")],
        "routes": [route("ab", "a", "b", 150, lead_time_months=9, provider="Acme")],
        "optics": [O800 | {"lead_time_months": 2.5}],
        "line_systems": [C_BAND | {"lead_time_months": 15}, WIDE | {"lead_time_months": 15}],
    }
    return scenario(**base | tables)


def hop(period=None, wavelengths=1, routes=("ab",), **fields):
    kit = {} if "lease" in fields else {"optic": "o800", "line_system": "c", "fiber_pairs": 1}
    where = {"id": "h", "from": "a", "to": "b", "routes": routes, "length_km": 150, "gbps": 800}
    return {"period": period, "wavelengths": wavelengths, **where, **kit, **fields}


def circuit(*paths, gbps=100, **fields):
    held = [{"hops": hops, "gbps": gbps, "rtt_ms": rtt_ms, "role": "working"} for hops, rtt_ms in paths]
    ends = {"id": "c", "workload": "f", "kind": "flow", "from": "a", "to": "b"}
    return {**ends, "gbps": gbps, "survive_fraction": 0, "paths": held, **fields}


def completed(given, **lists):
    return complete(given, placer.Plan.model_validate({"scenario": "test", "status": "feasible", **lists}))


def ordered(plan, *fields, kind=None):
    rows = (order for order in plan.orders if kind in (None, order.kind))
    return [tuple(getattr(order, field) for field in fields) for order in rows]


def test_each_period_orders_what_it_adds_and_the_slowest_is_critical():
    # Two terminals at 50,000 and one amplifier at 25,000; 150 km at 100; 2.5 months round up to 3.
    given = study(periods=YEARS)
    backwards = {"from": "b", "to": "a"}
    plan = completed(given, hops=[hop(2027, 2), hop(2028, 2, **backwards), hop(2029, 5)])
    fields = (
        "period",
        "kind",
        "quantity",
        "order_by",
        "slack_months",
        "critical",
        "one_off_usd",
        "usd_per_year",
    )
    assert ordered(plan, *fields) == [
        (2027, "line_system", 1, "2025-10", 0, True, 125_000, 0),
        (2027, "dark_lease", 1, "2026-04", 6, False, 0, 15_000),
        (2027, "optics", 4, "2026-10", 12.5, False, 20_000, 0),
        (2029, "optics", 6, "2028-10", 0, True, 30_000, 0),
    ]


def test_without_periods_there_are_months_but_no_dates():
    plan = completed(study(), hops=[hop()])
    assert ordered(plan, "lead_time_months", "order_by") == [(15, None), (9, None), (2.5, None)]
    assert not any(order.critical for order in completed(study(leases=[WAVES]), hops=[hop(lease="w")]).orders)


def test_a_quarter_is_ordered_from_its_own_first_month():
    plan = completed(study(periods=["2027-Q2", "2027-Q3"]), hops=[hop("2027-Q3")])
    (row,) = plan.requirements
    assert (row.order_by, row.in_service_by, row.needed_until) == ("2026-10", "2027-07", "2027-09")


def test_what_exists_is_not_ordered_and_an_upgrade_pays_the_difference():
    lit = {
        "id": "old",
        "routes": ["ab"],
        "optic": "o800",
        "line_system": "c",
        "fiber_pairs": 1,
        "wavelengths": 2,
    }
    given = study(periods=YEARS[:2], existing_hops=[lit])
    plan = completed(given, hops=[hop(2027, 2), hop(2028, 2, line_system="cl")])
    assert ordered(plan, "period", "item", "one_off_usd", "note") == [
        (2028, "cl", 80_000, "upgrades 1 from c")
    ]
    assert plan.requirements == ()


def test_an_iru_is_ordered_at_its_minimum_and_its_one_off_is_paid_once():
    terms = {"kind": "iru", "min_pairs": 2, "one_off_usd": 1000, "pair_one_off_usd_per_km": 10}
    given = study(periods=YEARS, routes=[route("ab", "a", "b", 150, **terms)])
    plan = completed(given, hops=[hop(year, fiber_pairs=pairs) for pairs, year in enumerate(YEARS, 1)])
    fields = ("period", "quantity", "one_off_usd", "usd_per_year")
    assert ordered(plan, *fields, kind="iru") == [(2027, 2, 4000, 30_000), (2029, 1, 1500, 15_000)]
    assert {row.provider for row in plan.requirements} == {"unnamed"}


def test_a_lease_is_ordered_again_after_a_gap_but_its_ports_are_not():
    given = study(periods=YEARS, leases=[WAVES | {"port_capex_usd": 100}])
    plan = completed(given, hops=[hop(2027, 3, lease="w"), hop(2029, 2, lease="w")])
    assert ordered(plan, "period", "quantity", "provider", kind="wavelength") == [
        (2027, 3, "Acme"),
        (2029, 2, "Acme"),
    ]
    assert [row.in_use for row in plan.requirements] == [("2027:3", "2028:0", "2029:2"), ("2029:2",)]
    assert ordered(plan, "period", "quantity", "one_off_usd", kind="ports") == [(2027, 6, 600)]


def test_wavelengths_that_outlast_their_contract_are_ordered_once_more():
    running = {"id": "old", "lease": "w", "wavelengths": 3, "until": 2027}
    given = study(periods=YEARS, leases=[WAVES], existing_hops=[running])
    plan = completed(given, hops=[hop(year, 4, lease="w") for year in YEARS])
    assert ordered(plan, "period", "quantity") == [(2027, 1), (2028, 3)]


def test_campuses_power_and_gpus_start_from_what_is_there():
    contract = {"block_mw": 10, "take_or_pay_fraction": 0.5, "contracted_mw": 10}
    given = study(
        periods=YEARS[:2],
        campuses=[
            campus("a", already_open=True, installed_gpus={"h100": 8}, **contract),
            campus("b", fixed_usd_per_year=7, lead_time_months=24),
        ],
        accelerators=[{"id": "h100", "capex_usd": {2027: 300, 2028: 200}}],
    )
    rows = [
        {"period": 2027, "id": "a", "open": True, "gpus": {"h100": 8}, "contracted_mw": 10},
        {"period": 2028, "id": "a", "open": True, "gpus": {"h100": 24}, "contracted_mw": 30},
        {"period": 2028, "id": "b", "open": True},
    ]
    plan = completed(given, campuses=[row | {"power_mw": 0} for row in rows])
    assert ordered(plan, "kind", "subject", "quantity", "order_by", "one_off_usd", "usd_per_year") == [
        ("campus", "b", 1, "2026-01", 0, 7),
        ("gpus", "a", 16, "2027-07", 3200, 0),
        ("power", "a", 20, "2028-01", 0, 20 * 0.5 * 8760 * 50),
    ]


def test_an_order_that_every_future_has_is_listed_once_at_its_expected_price():
    dear = {"optics.o800.capex_usd": 9000}
    futures = [{"id": "low", "probability": 0.75}, {"id": "high", "probability": 0.25, "changes": dear}]
    counts = {("low", 2027): 1, ("low", 2028): 1, ("high", 2027): 1, ("high", 2028): 3}
    hops = [hop(year, count, future=future, id=future) for (future, year), count in counts.items()]
    plan = completed(study(periods=YEARS[:2], futures=futures), hops=hops)
    assert ordered(plan, "period", "future", "quantity", "one_off_usd", kind="optics") == [
        (2027, None, 2, 12_000),
        (2028, "high", 4, 36_000),
    ]
    assert [(row.future, row.needed_until) for row in plan.requirements] == [(None, "2028-12")]


def test_a_sheet_gives_the_range_of_use_where_futures_differ():
    futures = [{"id": "low", "probability": 0.5}, {"id": "high", "probability": 0.5}]
    counts = {("low", 2027): 2, ("high", 2027): 2, ("high", 2028): 5}
    hops = [hop(year, count, future=future, lease="w") for (future, year), count in counts.items()]
    plan = completed(study(periods=YEARS[:2], futures=futures, leases=[WAVES]), hops=hops)
    assert [(row.future, row.quantity, row.in_use) for row in plan.requirements] == [
        (None, 2, ("2027:2", "2028:0-5")),
        ("high", 3, ("2028:5",)),
    ]


def test_a_protected_hop_orders_both_lines_with_their_racks_and_its_sites():
    given = study(
        campuses=[campus("a", already_open=True, site_usd_per_year=5), campus("b", site_usd_per_year=9)],
        routes=[
            route("ab", "a", "b", 150, rack_usd_per_year=12),
            route("far", "a", "b", 250, rack_usd_per_year=12),
        ],
        policy={"protection_switch": "olp"},
    )
    plan = completed(given, hops=[hop(protection_routes=["far"])])
    assert ordered(plan, "routes", "one_off_usd", kind="line_system") == [
        (("ab",), 125_000),
        (("far",), 150_000),
    ]
    assert ordered(plan, "subject", "quantity", kind="racks") == [("ab", 1), ("far", 2)]
    assert ordered(plan, "quantity", kind="switches") == [(2,)]
    assert ordered(plan, "subject", "usd_per_year", kind="site") == [("b", 9)]
    assert [row.diverse_from for row in plan.requirements] == [("far",), ("ab",)]


def test_a_sheet_gives_later_diversity_and_shares_out_the_latency_slack():
    # The path of two routes takes 2 + 3 of its 10 ms, so each may take twice as long. So may 4 ms of 5.
    given = study(
        periods=YEARS[:2],
        junctions=[junction("j")],
        routes=[
            route("ab", "a", "b", 150, rtt_ms=4, provider="Acme"),
            route("aj", "a", "j", 90, rtt_ms=2, provider="Brio"),
            route("jb", "j", "b", 90, rtt_ms=3, provider="Cato"),
        ],
        leases=[WAVES | {"term_years": 3}],
        flows=[flow("f", "a", "b", 100, max_rtt_ms=10, provider_diverse=True)],
    )
    plan = completed(
        given,
        hops=[hop(2027, lease="w"), hop(2028, lease="w"), hop(2028, id="g", routes=("aj", "jb"))],
        circuits=[
            circuit((["h"], 4), period=2027),
            circuit((["h"], 4), (["g"], 5), period=2028, survive_fraction=1),
        ],
    )
    assert [(row.provider, row.period, row.diverse_from, row.max_rtt_ms) for row in plan.requirements] == [
        ("Acme", 2027, ("aj", "jb"), 10),
        ("Brio", 2028, ("ab",), 4),
        ("Cato", 2028, ("ab",), 6),
    ]
    row = plan.requirements[0]
    assert (row.from_, row.to, row.length_km, row.wavelength_gbps, row.term_years) == ("a", "b", 150, 400, 3)
    assert row.diversity == ("route", "provider")


@pytest.mark.parametrize(("hours", "billed_gbps", "uncarried_tb"), [(36.5, 100, 0), (46.5, 1100, 4500)])
def test_a_burst_beside_95th_percentile_billing(hours, billed_gbps, uncarried_tb):
    # 1,000 Gb/s for the 10 hours beyond the free 5% is 4,500 TB. The flow holds 3/4 of one wavelength.
    right = {"id": "r", "routes": ["ab"], "usd_per_gbps_year": 2, "usd_per_gbps_hour": 0.5}
    given = study(
        leases=[WAVES | {"one_off_usd": 4000, "term_years": 2}],
        burst_rights=[right],
        flows=[
            flow("f", "a", "b", 100, peak_gbps=1100, peak_hours_per_month=hours),
            flow("g", "a", "b", 100),
        ],
        economics={"p95_usd_per_gbps_month": 10},
    )
    plan = completed(
        given,
        hops=[hop(lease="w")],
        circuits=[circuit((["h"], 1.5), gbps=300), circuit((["h"], 1.5), id="d", workload="g")],
        bursts=[{"flow": "f", "right": "r", "from": "a", "to": "b", "gbps": 800}],
    )
    (option,) = plan.burst_options
    assert (option.owned_gbps, option.owned_usd_per_year) == (300, 24_000)
    assert (option.rights_gbps, option.rights_usd_per_year) == (800, 800 * (2 + 6 * hours))
    assert (option.p95_billed_gbps, option.p95_usd_per_year) == (billed_gbps, 120 * billed_gbps)
    assert (option.p95_steady_usd_per_year, option.p95_uncarried_tb_per_month) == (12_000, uncarried_tb)
    (sheet,) = (row for row in plan.requirements if row.kind == "burst_right")
    assert (sheet.provider, sheet.quantity, sheet.burst_hours_per_month) == ("Acme", 800, hours)


def test_only_the_part_of_a_burst_that_leaves_a_campus_is_billed():
    given = study(
        loads=[{"id": "x", "it_mw": 4, "splittable": True}],
        flows=[flow("f", "a", "x", 100, peak_gbps=400, peak_hours_per_month=100)],
    )
    shares = [
        {"workload": "x", "stage": "load", "campus": id, "it_mw": mw} for id, mw in (("a", 3), ("b", 1))
    ]
    (option,) = completed(given, placements=shares).burst_options
    assert (option.steady_gbps, option.p95_billed_gbps, option.p95_usd_per_year) == (25, 100, None)

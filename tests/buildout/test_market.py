"""Offers that compete on a route, providers, bursts, sites and hubs."""

import pytest
from builders import C_BAND, O800, campus, junction, route
from buildout.worked import HOURS, THREE, best, hosted, lease, link, load, priced, taken

IRU = {"kind": "iru", "pair_usd_per_km_year": 50, "pair_one_off_usd_per_km": 4000, "term_years": 20}
BUILD = {"kind": "build", "pair_usd_per_km_year": 10, "one_off_usd": 2.5e6, "term_years": 25}
MENU = {
    "routes": [
        route("ab", "a", "b", 100, pair_usd_per_km_year=400),
        {"id": "iru", "along": "ab", "min_pairs": 2, **IRU},
        {"id": "build", "along": "ab", **BUILD},
    ],
    "leases": [
        lease("wave", 20_000),
        lease("mofn", 6000, kind="mofn", fixed_usd_per_year=30_000, min_count=4),
    ],
    "line_systems": [{**C_BAND, "bands_ghz": {"C": 1500}}],
}


# In thousands a year, for n wavelengths on p = n / 10 pairs, rounded up:
#   n    wave   mofn               dark lease   IRU                            new build
#        20n    30 + 6 max(n, 4)   60p + 2n     25 max(p, 2) + 20p + 2n        100 + 21p + 2n
#   2    40     54                 64           74                             125
#   3    60     54                 66           76                             127
#   10   200    90                 80           90                             141
#   20   400    150                160          130                            182
#   60   1,200  390                480          390                            346
@pytest.mark.parametrize(
    ("count", "offer", "usd"),
    [(2, "wave", 40e3), (3, "mofn", 54e3), (10, "ab", 80e3), (20, "iru", 130e3), (60, "build", 346e3)],
)
def test_each_offer_wins_at_its_own_size(count, offer, usd):
    assert set(taken(best(link(800 * count, **MENU), usd))) == {offer}


@pytest.mark.parametrize(
    ("term_years", "usd", "held"),
    [(2, 24_000, [{"long": 1}, {"long": 1}, {}]), (3, 30_000, [{"short": 1}, {}, {}])],
)
def test_a_lease_is_paid_for_its_whole_term(term_years, usd, held):
    # The flow lasts one year. Two years at 12,000 beat one at 30,000, and three do not.
    leases = [lease("short", 30_000), lease("long", 12_000, term_years=term_years)]
    plan = best(link(800, f={"end": 2027}, periods=THREE, leases=leases), usd)
    assert [taken(plan, year) for year in THREE] == held


@pytest.mark.parametrize(("term_years", "offer", "usd"), [(3, "upfront", 20_000), (2, "plain", 22_000)])
def test_a_one_off_charge_is_spread_over_the_term(term_years, offer, usd):
    # 10,000 + 30,000 / 3 is less than 22,000, and 10,000 + 30,000 / 2 is more.
    leases = [lease("plain", 22_000), lease("upfront", 10_000, one_off_usd=30_000, term_years=term_years)]
    assert taken(best(link(800, leases=leases), usd)) == {offer: 1}


@pytest.mark.parametrize(("price", "handoffs", "usd"), [(2, 1, 31_600), (3, 0, 32_000)])
def test_a_stitched_path_pays_for_its_hand_off(price, handoffs, usd):
    # Two providers save 20 km, or 2,000, and hand over 800 Gb/s once.
    routes = [
        route("aj", "a", "j", 40, provider="p"),
        route("jb", "j", "b", 40, provider="q"),
        route("ab", "a", "b", 100, provider="p"),
    ]
    economics = {"handoff_usd_per_gbps_year": price}
    plan = best(link(800, junctions=[junction("j")], routes=routes, economics=economics), usd)
    assert [path.handoffs for circuit in plan.circuits for path in circuit.paths] == [handoffs]


@pytest.mark.parametrize(("diverse", "spare", "usd"), [(False, "p2", 61_000), (True, "q", 62_000)])
def test_provider_diversity_takes_a_longer_spare(diverse, spare, usd):
    # Two lit routes: 30,000 for the shortest, and 100 more for each further km of the other.
    routes = [route(id, "a", "b", km, provider=id[0]) for id, km in (("p1", 80), ("p2", 90), ("q", 100))]
    plan = best(link(800, f={"survive_fraction": 1, "provider_diverse": diverse}, routes=routes), usd)
    assert taken(plan) == {"p1": 1, spare: 1}


# Owning costs 2.50 a year for each Gb/s. The right costs 1 + 0.01 × 12 × hours: 1.60 at 5 hours, 3.40 at 20.
@pytest.mark.parametrize(
    ("hours", "right", "owned", "usd"),
    [
        (5, {}, 1, 30_000 + 1600 * 1.6),
        (20, {}, 3, 34_000),
        (5, {"max_gbps": 1000}, 2, 32_000 + 800 * 1.6),
        (5, {"routes": ["slow"]}, 3, 34_000),
    ],
    ids=["short peaks", "long peaks", "a small right", "a slow right"],
)
def test_a_peak_is_owned_or_borrowed(hours, right, owned, usd):
    rights = [{"id": "surge", "routes": ["ab"], "usd_per_gbps_year": 1, "usd_per_gbps_hour": 0.01, **right}]
    routes = [route("ab", "a", "b", 80), route("slow", "a", "b", 300)]
    peak = {"peak_gbps": 2400, "peak_hours_per_month": hours, "max_rtt_ms": 2}
    plan = best(link(800, f=peak, routes=routes, burst_rights=rights), usd)
    assert taken(plan) == {"ab": owned}
    assert sum(burst.gbps for burst in plan.bursts) == pytest.approx(2400 - 800 * owned, abs=1e-3)


def test_a_dear_site_moves_the_regenerator():
    # The optic needs two hops. By way of j they cost 60,000 + 5,000, and by way of k 62,000 + 1,000.
    sites = [junction("j", site_usd_per_year=5000), junction("k", site_usd_per_year=1000)]
    routes = [route(end + mid, end, mid, km) for end in "ab" for mid, km in (("j", 80), ("k", 90))]
    plan = best(link(800, junctions=sites, routes=routes, optics=[{**O800, "reach_km": 100}]), 63_000)
    assert taken(plan) == {"ak": 1, "bk": 1}


def test_a_campus_that_hosts_pays_nothing_for_its_site():
    # Energy at b costs 43,800 more, and saves the 50,000 of ending the hop at an empty campus.
    sites = [campus("a"), priced("b", 55, site_usd_per_year=50_000)]
    assert hosted(best(link(800, campuses=sites, loads=[load(1)]), 55 * HOURS + 30_000)) == {"b": 1}


@pytest.mark.parametrize(
    ("hubs", "held", "usd"),
    [([], {"ab": 1}, 30_000), (["h"], {"ah": 1, "bh": 1}, 52_100)],
    ids=["mesh", "hub"],
)
def test_hub_and_spoke_has_its_price(hubs, held, usd):
    # The way through the hub is 1 km longer, and must stop there: 8,100 for fiber and 2 × 22,000.
    routes = [route("ab", "a", "b", 80), route("ah", "a", "h", 40), route("bh", "b", "h", 41)]
    plan = best(link(800, junctions=[junction("h")], routes=routes, policy={"hubs": hubs}), usd)
    assert taken(plan) == held

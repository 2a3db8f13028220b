# Wavelengths, a MOFN, leased dark fiber, an IRU and new conduit compete for growing traffic with a burst.
#
# The campuses, providers, prices and lead times are made up.
# Wavelengths bridge the first year; then an IRU and the MOFN take over. To see the other two win:
#   --set routes.highway-iru.pair_one_off_usd_per_km=20000
#   --set routes.new-conduit.one_off_usd=3000000
version: 1
name: menu
periods: [2027, 2028, 2029]

economics:
  orders_from: "2026-06"  # so line systems, at 15 months, cannot be had before 2028
  p95_usd_per_gbps_month: 12
policy:
  survive_fraction: 1  # so traffic needs two of the three corridors
solver:
  gap: 0.001

campuses:
  - {id: east, lon: -96.60, lat: 32.90, power_mw: 20, energy_usd_per_mwh: 55, already_open: true}
  - {id: west, lon: -97.30, lat: 32.75, power_mw: 20, energy_usd_per_mwh: 60, already_open: true}

routes:
  # Two offers of dark fiber in one conduit.
  - {id: highway, from: east, to: west, length_km: 78, provider: Bluestem Fiber, lead_time_months: 6,
     fiber_pairs: 8, pair_usd_per_km_year: 1500}
  - {id: highway-iru, along: highway, kind: iru, provider: Caliche Networks, lead_time_months: 9,
     fiber_pairs: 24, min_pairs: 2, term_years: 20, pair_one_off_usd_per_km: 4000, pair_usd_per_km_year: 125}
  # A carrier that sells only managed services.
  - {id: railway, from: east, to: west, length_km: 96, provider: Redbud Telecom,
     fiber_pairs: 0, pair_usd_per_km_year: 0}
  - {id: new-conduit, from: east, to: west, length_km: 84, kind: build, provider: Trinity Civil,
     lead_time_months: 24, fiber_pairs: 432, term_years: 25, one_off_usd: 10500000,
     fixed_usd_per_year: 21000, pair_usd_per_km_year: 0}

leases:
  - {id: highway-waves, routes: [highway], gbps: 400, usd_per_year: 30000, one_off_usd: 2000,
     term_years: 1, max_count: 16, lead_time_months: 3}
  - {id: railway-waves, routes: [railway], gbps: 400, usd_per_year: 33000, one_off_usd: 2000,
     term_years: 1, max_count: 16, lead_time_months: 3}
  - {id: railway-mofn, kind: mofn, routes: [railway], gbps: 800, usd_per_year: 14000,
     fixed_usd_per_year: 250000, min_count: 8, term_years: 5, lead_time_months: 12}

burst_rights:
  - {id: railway-burst, routes: [railway], max_gbps: 4000, usd_per_gbps_year: 10, usd_per_gbps_hour: 0.03}

flows:
  - {id: replication, from: east, to: west, gbps: {2027: 1200, 2028: 12000, 2029: 40000}, max_rtt_ms: 2}
  - {id: dataset-refresh, from: east, to: west, gbps: 400, peak_gbps: 3600, peak_hours_per_month: 60}

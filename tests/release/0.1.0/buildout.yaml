version: 1
name: buildout
periods: [2027-Q3, 2027-Q4]
future_known_from: 2027-Q4
futures:
  - {id: calm, probability: 0.7}
  - {id: busy, probability: 0.3, changes: {flows.backup.gbps.2027-Q4: 3200, campuses.west.energy_usd_per_mwh.2027-Q4: 70}}
economics: {orders_from: "2026-06", capital_budget_usd: 90000000, p95_usd_per_gbps_month: 12}
policy: {survive_fraction: 0, objective: worst_case, hubs: [east]}
solver: {time_limit_s: 120, gap: 0.02}
campuses:
  - {id: east, lon: -96.6, lat: 32.9, power_mw: 3, energy_usd_per_mwh: 60, already_open: true, installed_gpus: {h100: 128},
     contracted_mw: 1, block_mw: 0.5, take_or_pay_fraction: 0.6}
  - {id: west, lon: -97.3, lat: 32.75, power_mw: 6, energy_usd_per_mwh: 45, available_from: 2027-Q4, lead_time_months: 6}
junctions:
  - {id: colo, lon: -97.29, lat: 32.75}
routes:
  - {id: spur, from: colo, to: west, length_km: 2, pair_usd_per_km_year: 900}
  - {id: highway, from: east, to: colo, length_km: 78, fiber_pairs: 1, pair_usd_per_km_year: 1500, provider: Acme}
  - {id: highway-iru, along: highway, kind: iru, provider: Brio, available_from: 2027-Q4, lead_time_months: 9,
     term_years: 20, pair_one_off_usd_per_km: 4000, pair_usd_per_km_year: 125}
leases:
  - {id: waves, routes: [highway], gbps: 400, usd_per_year: 3000, one_off_usd: 500, term_years: 1, max_count: 3,
     port_capex_usd: 400, watts: 12, life_years: 4, lead_time_months: 3, provider: Acme}
  - {id: managed, kind: mofn, routes: [highway], gbps: 800, usd_per_year: 2000, fixed_usd_per_year: 2500, min_count: 2,
     term_years: 3, available_from: 2027-Q4}
burst_rights:
  - {id: on-demand, routes: [highway], provider: Acme, max_gbps: 4000, usd_per_gbps_year: 0.1, usd_per_gbps_hour: 0.0001}
optics:
  - {id: zr, base: 400zr}
line_systems:
  - {id: line, base: c}
existing_hops:
  - {id: lit, routes: [highway], from: east, optic: zr, line_system: line, fiber_pairs: 1, wavelengths: 1}
  - {id: rented, lease: waves, wavelengths: 1, until: 2027-Q3}
training:
  - {id: tune, end: 2027-Q3, llm: llama-3.1-8b, accelerator: h100, tokens: 2.0e+11, deadline_days: 30,
     batch_tokens: 4194304, sequence_tokens: 8192}
loads:
  - {id: archive, it_mw: 3, after: tune, move_gb: 500000, move_deadline_hours: 12}
  - {id: lab, it_mw: 0.2, start: 2027-Q4}
flows:
  - {id: backup, from: east, to: colo, gbps: 800, peak_gbps: 4000, peak_hours_per_month: 50}

version: 1
name: network
economics: {handoff_usd_per_gbps_year: 5}
policy: {survive_fraction: 1, node_diverse: true, accepted_srlgs: [lobby], margin_db: 1.5, protection_switch: splitter}
solver: {time_limit_s: 120, gap: 0.02}
laterals: {count: 2, max_km: 50, separation_km: 2, one_off_usd_per_km: 50000, term_years: 25, fixed_usd_per_km_year: 100,
           pair_usd_per_km_year: 10, fiber_pairs: 48}
shared_risk: {within_m: 100, min_km: 1}
hazards:
  - {id: flood, geometry: "POLYGON ((-96.6 31.4, -96.4 31.4, -96.4 31.7, -96.6 31.7, -96.6 31.4))"}
campuses: network-campuses.csv
junctions:
  - {id: hut, lon: -96.5, lat: 32.6, site_usd_per_year: 12000}
  - {id: splice, lon: -96.5, lat: 31.5, terminates: false}
routes:
  - {id: north-1, from: a, to: hut, geometry: "LINESTRING (-97.5 32, -97.2 32.5, -96.5 32.6)", provider: Acme,
     pair_usd_per_km_year: 400, fixed_usd_per_year: 20000, srlg: [lobby], amplifier_sites_km: [65], hut_racks: 2,
     rack_usd_per_year: 6000, cuts_per_year: 0.2, repair_hours: 10}
  - {id: north-2, from: hut, to: b, geometry: "LINESTRING (-96.5 32.6, -95.5 32)", provider: Acme, fiber: low-loss,
     fiber_pairs: 6, use: required}
  - {id: south-1, from: a, to: splice, geometry: "LINESTRING (-97.5 32, -96.5 31.5)", provider: Brio, srlg: [lobby],
     pair_usd_per_km_year: 300, rtt_ms: 1.3, loss_db: 25, min_pairs: 2}
  - {id: south-2, from: splice, to: b, length_km: 120, provider: Brio, kind: build, pair_usd_per_km_year: 0,
     one_off_usd: 900000, term_years: 25}
fibers:
  - {id: low-loss, delay_us_per_km: 4.88, loss_db_per_km: 0.17, dispersion_ps_per_nm_km: 21, gamma_per_w_km: 0.8,
     pair_usd_per_km_year: 500}
switches:
  - {id: splitter, loss_db: 3.5, capex_usd: 4000}
optics:
  - {id: zr, gbps: 400, spacing_ghz: 75, bands: [C], baud_gbd: 60, required_osnr_db: 23, reach_km: 900,
     max_dispersion_ps_per_nm: 20000, capex_usd: 3000, port_capex_usd: 350, watts: 21, latency_us: 3.5, life_years: 7}
  - {id: grey, gbps: 800, reach_km: 10, fiber_pairs: 2, capex_usd: 1800}
line_systems:
  - {id: c, bands_ghz: {C: 4800}, max_span_km: 100, max_spans: 8, terminal_capex_usd: 40000, amplifier_capex_usd: 15000,
     noise_figure_db: 5, connectors_db: 0.5, max_output_dbm: 23, pairs_per_rack: 4, life_years: 10}
flows:
  - {id: sync, from: a, to: b, gbps: 1200, max_rtt_ms: 4, traffic_class: backend, provider_diverse: true, growth_factor: 3}
  - {id: logs, from: c, to: b, gbps: 100, survive_fraction: 0}

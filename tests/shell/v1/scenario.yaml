# A version 1 scenario, saved with its plan. Every later release must open both: never edit them.
version: 1
name: saved-v1
economics: {discount_rate: 0.08, equipment_life_years: 5, carbon_usd_per_tonne: 50}
policy: {survive_fraction: 1, spectrum_reserve: 0.2, uplink_gbps: 400}
solver: {time_limit_s: 30, gap: 0.001}
campuses:
  - {id: east, lon: -96.6, lat: 32.9, power_mw: 8, energy_usd_per_mwh: 55, carbon_kg_per_mwh: 350, tags: [tx, owned]}
  - {id: west, lon: -97.3, lat: 32.75, power_mw: 8, energy_usd_per_mwh: 70, fixed_usd_per_year: 100000}
  - {id: spare, lon: -98.0, lat: 33.0, power_mw: 1, energy_usd_per_mwh: 200}
junctions:
  - {id: city, lon: -96.8, lat: 32.78, gateway: true}
routes:
  - {id: highway, from: east, to: west, length_km: 78, fiber_pairs: 12, pair_usd_per_km_year: 1500, srlg: [bridge]}
  - {id: east-city, from: east, to: city, length_km: 30, fiber_pairs: 12, pair_usd_per_km_year: 1500}
  - {id: city-west, from: city, to: west, length_km: 60, fiber_pairs: 12, pair_usd_per_km_year: 1500}
  - {id: farm, from: west, to: spare, length_km: 90, fiber_pairs: 0, pair_usd_per_km_year: 900}
leases:
  - {id: farm-wave, routes: [farm], gbps: 400, usd_per_year: 30000, max_count: 4}
optics:
  - {id: zr, gbps: 800, spacing_ghz: 150, reach_km: 200, capex_usd: 4800, port_capex_usd: 700, watts: 25}
line_systems:
  - {id: cl, bands_ghz: {C: 4800, L: 4800}, max_span_km: 100, terminal_capex_usd: 80000, amplifier_capex_usd: 30000}
accelerators:
  - {id: b200, system_watts: 2000, capex_usd: 45000}
training:
  - {id: pretrain, llm: llama-3.1-70b, accelerator: b200, gpus: 4096, batch_tokens: 16777216, sequence_tokens: 8192,
     tensor_parallel: 8, pipeline_parallel: 4, step_s: 2, strategies: [data]}
inference:
  - {id: chat, llm: llama-3.1-8b, accelerator: b200, prompt_tokens: 2000, output_tokens: 500, ttft_ms: 1000, tpot_ms: 50,
     prefill_tokens_per_s_per_gpu: 40000, decode_tokens_per_s_per_gpu: 10000, max_user_rtt_ms: 5}
demand:
  - {id: chat-city, service: chat, node: city, requests_per_s: 1000}
loads:
  - {id: storage, it_mw: 0.5, campuses: [east]}
flows:
  - {id: backup, from: storage, to: spare, gbps: 300, survive_fraction: 0}

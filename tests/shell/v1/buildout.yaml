# A version 1 build-out, saved with its plan. Every later release must open both: never edit them.
version: 1
name: saved-v1-buildout
periods: [2027, 2028]
future_known_from: 2028
futures:
  - {id: calm, probability: 0.6}
  - {id: busy, probability: 0.4, changes: {flows.backup.gbps: {2027: 400, 2028: 2400}}}
economics: {discount_rate: 0.08, orders_from: "2026-01", p95_usd_per_gbps_month: 10}
policy: {survive_fraction: 0}
solver: {time_limit_s: 30, gap: 0.001}
campuses:
  - {id: east, lon: -96.6, lat: 32.9, power_mw: 8, energy_usd_per_mwh: 55, already_open: true,
     installed_gpus: {b200: 256}, block_mw: 2, take_or_pay_fraction: 0.5}
  - {id: west, lon: -97.3, lat: 32.75, power_mw: {2028: 8}, energy_usd_per_mwh: 40, lead_time_months: 18}
routes:
  - {id: highway, from: east, to: west, length_km: 78, fiber_pairs: 12, pair_usd_per_km_year: 1500, provider: Acme}
  - {id: highway-iru, along: highway, kind: iru, provider: Brio, term_years: 20, lead_time_months: 9,
     pair_one_off_usd_per_km: 2000, pair_usd_per_km_year: 100}
leases:
  - {id: waves, routes: [highway], gbps: 400, usd_per_year: 30000, term_years: 1, lead_time_months: 3}
existing_hops:
  - {id: old-wave, lease: waves, wavelengths: 1, until: 2027}
burst_rights:
  - {id: on-demand, routes: [highway], usd_per_gbps_year: 2, usd_per_gbps_hour: 0.005}
optics:
  - {id: zr, gbps: 800, spacing_ghz: 150, reach_km: 200, capex_usd: 4800, watts: 25, lead_time_months: 6}
line_systems:
  - {id: c, bands_ghz: {C: 4800}, max_span_km: 100, terminal_capex_usd: 40000, amplifier_capex_usd: 15000,
     lead_time_months: 15}
accelerators:
  - {id: b200, system_watts: 2000, capex_usd: {2027: 45000, 2028: 40000}, lead_time_months: 6}
training:
  - {id: pretrain, end: 2027, llm: llama-3.1-70b, accelerator: b200, gpus: 1024, batch_tokens: 16777216,
     sequence_tokens: 8192, tensor_parallel: 8, pipeline_parallel: 4, step_s: 8, strategies: [data]}
inference:
  - {id: chat, after: pretrain, move_gb: 100000, campuses: [west], llm: llama-3.1-8b, accelerator: b200,
     prompt_tokens: 2000, output_tokens: 500, ttft_ms: 1000, tpot_ms: 50, average_draw: 0.7,
     prefill_tokens_per_s_per_gpu: 40000, decode_tokens_per_s_per_gpu: 10000}
demand:
  - {id: chat-west, service: chat, node: west, requests_per_s: 1000}
flows:
  - {id: backup, from: east, to: west, gbps: 400, peak_gbps: 4000, peak_hours_per_month: 50}

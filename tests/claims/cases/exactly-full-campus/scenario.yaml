version: 1
name: claims
policy: {survive_fraction: 0, spectrum_reserve: 0, min_hosted_it_mw: 0.05}
economics: {discount_rate: 0, equipment_life_years: 5}
campuses:
- {id: a, lon: -96.9903, lat: 32, power_mw: 0.9, pue: 1, energy_usd_per_mwh: 60}
- {id: b, lon: -96.9902, lat: 32, power_mw: 0.9, pue: 1, energy_usd_per_mwh: 2}
junctions:
- {id: j, lon: -96.9894, lat: 32}
routes:
- {id: r0, from: a, to: j, length_km: 40, pair_usd_per_km_year: 600}
- {id: r1, from: a, to: j, length_km: 8, pair_usd_per_km_year: 600, loss_db: 10}
- {id: r2, from: b, to: j, length_km: 320, pair_usd_per_km_year: 100}
- {id: r3, from: b, to: j, length_km: 8, pair_usd_per_km_year: 20}
- {id: r4, from: b, to: j, length_km: 8, pair_usd_per_km_year: 100}
optics:
- {id: o800, gbps: 800, spacing_ghz: 150, reach_km: 1000, capex_usd: 5000, required_osnr_db: 25}
line_systems:
- id: c
  bands_ghz: {C: 1200}
  max_span_km: 100
  terminal_capex_usd: 50000
  amplifier_capex_usd: 25000
loads:
- {id: x, it_mw: 0.1}
flows:
- {id: f, from: a, to: b, gbps: 12800}
accelerators:
- {id: gpu, system_watts: 1000, capex_usd: 5000}
llms:
- {id: llm, parameters: 125000000000.0, layers: 16, hidden_size: 10000, heads: 10, experts: 8, expert_parameters: 
    100000000000.0}
training:
- id: job
  llm: llm
  accelerator: gpu
  gpus: 1000
  step_s: 12
  tensor_parallel: 1
  pipeline_parallel: 4
  sequence_tokens: 1000
  batch_tokens: 1750000
  min_efficiency: 0.98
  gpu_value_usd_per_year: 0
  strategies: [pipeline]
  overlap: false
  transports: [near]
  max_jitter_us: 12
transports:
- {id: near, capex_usd_per_gbps: 1, goodput_fraction: 0.95, half_goodput_rtt_ms: 2}
- {id: far, capex_usd_per_gbps: 60, goodput_fraction: 0.8, jitter_us_per_rtt_ms: 10}
inference:
- {id: chat, llm: llm, accelerator: gpu, prompt_tokens: 2000, output_tokens: 100, prefill_tokens_per_s_per_gpu: 1000, 
    decode_tokens_per_s_per_gpu: 100, ttft_ms: 265, tpot_ms: 50, max_user_rtt_ms: 0.5}
demand:
- {id: at-b, service: chat, node: b, requests_per_s: 40}
- {id: at-a, service: chat, node: a, requests_per_s: 10}

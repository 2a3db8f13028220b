version: 1
name: workloads
economics: {discount_rate: 0.07, equipment_life_years: 6, carbon_usd_per_tonne: 40}
policy: {survive_fraction: 0, spectrum_reserve: 0.25, uplink_gbps: 100, background_gbps_per_mw: 5,
         backend_oversubscription: 1.5, frontend_oversubscription: 2, detour_factor: 1.4, min_campuses: 2,
         max_campuses: 3, min_hosted_it_mw: 0.5, carbon_cap_tonnes_per_year: 90000}
solver: {time_limit_s: 120, gap: 0.02, threads: 1, paths_per_circuit: 4}
zones:
  - {id: grid, energy_usd_per_mwh: 60, carbon_kg_per_mwh: 300, power_mw: 20}
campuses:
  - {id: east, lon: -96.6, lat: 32.9, power_mw: 8, pue: 1.15, zones: [grid], tags: [us], gateway: true, use: required,
     capacity_usd_per_it_mw_year: 20000, water_l_per_kwh: 0.4, water_m3_per_year: 60000, extra: {owner: us}}
  - {id: west, lon: -97.3, lat: 32.75, power_mw: 8, energy_usd_per_mwh: 50, carbon_kg_per_mwh: 420, tags: [us],
     fixed_usd_per_year: 100000, floor_m2_per_it_mw: 300, floor_m2: 3000, site_usd_per_year: 9000}
  - {id: abroad, lon: -99.5, lat: 27.4, power_mw: 2, energy_usd_per_mwh: 30, carbon_kg_per_mwh: 500}
routes:
  - {id: highway, from: east, to: west, fiber_pairs: 12, pair_usd_per_km_year: 1500}
optics:
  - {id: zr, base: 800zr-plus, capex_usd: 5000}
accelerators:
  - {id: mine, base: b200, system_watts: 1900, capex_usd: 42000, life_years: 4, bf16_flops_fraction: 0.45, sync_gbps: 300}
llms:
  - {id: moe, parameters: 3.0e+10, active_parameters: 3.0e+9, layers: 48, hidden_size: 2048, heads: 32, kv_heads: 4,
     head_size: 128, experts: 128, expert_parameters: 2.8e+10}
transports:
  - {id: wan, capex_usd_per_gbps: 2, goodput_fraction: 0.95, half_goodput_rtt_ms: 200, jitter_us: 10,
     jitter_us_per_rtt_ms: 10, buffer_bdp_fraction: 0.2}
training:
  - {id: pretrain, llm: llama-3.1-70b, accelerator: mine, gpus: 4096, batch_tokens: 33554432,
     sequence_tokens: 8192, tensor_parallel: 8, pipeline_parallel: 4, context_parallel: 1, expert_parallel: 1,
     strategies: [data, pipeline], schedules: [1f1b], overlap: true, chunks: 32, precision: fp8, interleave: 2,
     micro_batch: 1, gradient_bytes: 4, min_efficiency: 0.9, max_campuses: 2, max_rtt_ms: 5, gpu_value_usd_per_year: 15000,
     transports: [wan], max_jitter_us: 500, max_delay_spread_ms: 1, campus_tags: [us], required_campuses: [west],
     growth_factor: 2, average_draw: 0.8, checkpoint_to: east, checkpoint_gb: 1000, checkpoint_interval_s: 900,
     checkpoint_deadline_s: 300, telemetry_to: east, telemetry_gbps_per_1000_gpus: 2}
inference:
  - {id: chat, llm: moe, accelerator: h200, prompt_tokens: 2000, output_tokens: 500, ttft_ms: 1000, tpot_ms: 50,
     max_user_rtt_ms: 10, precision: fp8, kv_precision: fp8, gpus_per_instance: 2, min_gpus_per_campus: 8,
     prefix_cache_hit: 0.3, utilisation: 0.8, banned_campuses: [abroad], expert_shards_from: east,
     expert_shard_fraction: 0.5, expert_shard_deadline_s: 10, survives_campus_loss: true}
demand:
  - {id: town, service: chat, lon: -96.8, lat: 32.78, requests_per_s: 300}
loads:
  - {id: storage, it_mw: 1, splittable: true, campuses: [east, west], usd_per_year_at: {west: 50000}}

# China Telecom's training trials over 120 and 500 km, as a plausibility check.
#
# Reported at OFC 2025: a 175B model on 1,024 GPUs, 120 km apart on 800G wavelengths, at up to 99.41% of the
# throughput on one site with pipeline parallelism, and 98.95% with data parallelism. For the second:
#   --set training.gpt.strategies=data
# Reported of a later pilot: a 177B model on 1,024 GPUs, 500 km and 3.2 Tb/s, at 97% to 99%. For that:
#   --set routes.line.length_km=500
#
# This is no validation, because the rest was not published. Assumed here:
# - the bandwidth at 120 km, 4 × 800 Gb/s of goodput, which is the pilot's;
# - GPT-3's shape, A100s in BF16, tensor 8 × pipeline 8, and 2,048 sequences of 2,048 tokens in a batch;
# - the 1F1B schedule without interleaving, and 16-bit gradients in 64 chunks;
# - the delay of G.652 fiber, with none for equipment;
# - the positions, every price, and the power, which is set so that each site holds half of the job.
version: 1
name: trial-china-telecom
policy: {survive_fraction: 0}

campuses:
  - {id: site-a, lon: 116.40, lat: 39.90, power_mw: 0.47, pue: 1, energy_usd_per_mwh: 80}
  - {id: site-b, lon: 117.05, lat: 39.40, power_mw: 0.47, pue: 1, energy_usd_per_mwh: 80}

routes:  # no dark fiber, so the lease's count sets the bandwidth
  - {id: line, from: site-a, to: site-b, length_km: 120, fiber_pairs: 0, pair_usd_per_km_year: 0}

leases:  # priced low, so that the plan takes all four
  - {id: wave, routes: [line], gbps: 800, usd_per_year: 1000, max_count: 4}

training:
  - id: gpt
    llm: gpt-3-175b
    accelerator: a100
    gpus: 1024
    tensor_parallel: 8
    pipeline_parallel: 8
    sequence_tokens: 2048
    batch_tokens: 4194304
    strategies: [pipeline]
    min_efficiency: 0.9

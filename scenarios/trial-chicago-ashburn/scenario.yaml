# NVIDIA's Chicago to Ashburn training trial, as a plausibility check.
#
# Reported by NVIDIA: Nemotron-4 340B on 2 × 1,536 GPUs, about 1,000 km and 21 ms of RTT apart, data parallel
# with a hierarchical all-reduce, at over 96% of the throughput on one site.
#
# This is no validation, because the rest was not published. Assumed here:
# - the bandwidth, 10 × 400 Gb/s of goodput, chosen because it gives the reported efficiency;
# - H100s in BF16, with the degrees, batch and sequence length that the Nemotron-4 report gives for 3,072 GPUs;
# - interleave 8, 16-bit gradients in 64 chunks, and an optimizer sharded inside each site;
# - every price, and the power, which is set so that each site holds half of the job.
version: 1
name: trial-chicago-ashburn
policy: {survive_fraction: 0}

campuses:
  - {id: chicago, lon: -87.63, lat: 41.88, power_mw: 2.2, pue: 1, energy_usd_per_mwh: 70}
  - {id: ashburn, lon: -77.49, lat: 39.04, power_mw: 2.2, pue: 1, energy_usd_per_mwh: 70}

routes:  # no dark fiber, so the lease's count sets the bandwidth
  - {id: long-haul, from: chicago, to: ashburn, length_km: 1000, rtt_ms: 21, fiber_pairs: 0, pair_usd_per_km_year: 0}

leases:
  - {id: wave, routes: [long-haul], gbps: 400, usd_per_year: 72000, max_count: 10}

training:
  - id: nemotron
    llm: nemotron-4-340b
    accelerator: h100
    gpus: 3072
    tensor_parallel: 8
    pipeline_parallel: 12
    interleave: 8
    sequence_tokens: 4096
    batch_tokens: 6291456
    strategies: [data]
    min_efficiency: 0.9

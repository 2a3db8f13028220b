# Two campuses and one training job that needs both.
version: 1
name: starter  # every figure here is made up

campuses:
  - {id: east, lon: -96.60, lat: 32.90, power_mw: 50, energy_usd_per_mwh: 55}
  - {id: west, lon: -97.30, lat: 32.75, power_mw: 50, energy_usd_per_mwh: 70}

routes:  # two, so that the job survives a cut
  - {id: highway, from: east, to: west, length_km: 78, fiber_pairs: 12, pair_usd_per_km_year: 1500}
  - {id: railway, from: east, to: west, length_km: 110, fiber_pairs: 12, pair_usd_per_km_year: 900}

training:
  - id: pretrain
    llm: llama-3.1-405b
    accelerator: b200
    gpus: 32768
    batch_tokens: 67108864
    sequence_tokens: 8192
    min_efficiency: 0.95

# One training job, from a spreadsheet of sites and two carriers' fiber in a KMZ.
version: 1
name: tutorial  # every figure here is made up

campuses:
  file: sites.xlsx
  columns: {power_mw: Grid tie (MW)}

routes:
  - file: fiber.kmz
    defaults: {fiber_pairs: 12, pair_usd_per_km_year: 1200}
laterals: {count: 2, one_off_usd_per_km: 80000}  # from each campus to the fiber
shared_risk: {within_m: 100}  # lines this close are cut together

training:
  - id: pretrain
    llm: llama-3.1-405b
    accelerator: b200
    gpus: 32768
    tensor_parallel: 8
    pipeline_parallel: 16
    batch_tokens: 67108864
    sequence_tokens: 8192
    strategies: [data]
    max_campuses: 2

solver: {gap: 0.005}  # stop within 0.5% of the best

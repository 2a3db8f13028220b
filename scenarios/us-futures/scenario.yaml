# The US build-out under three futures: what to sign before knowing which, and the regret in each.
#
# The futures and their probabilities are assumptions. They are not forecasts about these sites.
extends: ../us-buildout/scenario.yaml
version: 1
name: us-futures

solver:
  time_limit_s: 570
  gap: 0.02

future_known_from: 2028  # whatever must be ordered before then is the same in all three
futures:
  - id: as-planned
    probability: 0.5
  - id: campus-slips
    probability: 0.25
    changes:
      campuses.abilene-expansion.available_from: 2029  # a year late
  - id: dear-power  # half as much again in Texas, from 2028
    probability: 0.25
    changes:
      campuses.abilene.energy_usd_per_mwh: &texas {2027: 61.22, 2028: 91.83}
      campuses.abilene-expansion.energy_usd_per_mwh: *texas
      campuses.goodnight.energy_usd_per_mwh: *texas
      campuses.helios.energy_usd_per_mwh: *texas
      campuses.shackelford.energy_usd_per_mwh: *texas
      campuses.temple.energy_usd_per_mwh: *texas
      campuses.vantage-tx1.energy_usd_per_mwh: *texas

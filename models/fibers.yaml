# Quotes for dark fiber run from 400 to 9,000 USD a pair-km-year in a metro, and lower for a long-haul IRU.
- id: g652
  delay_us_per_km: 4.9
  loss_db_per_km: 0.2
  dispersion_ps_per_nm_km: 16.7
  gamma_per_w_km: 1.27
  pair_usd_per_km_year: 400
  source: Typical figures for new ITU-T G.652 fiber; installed fiber often loses 0.22 to 0.25 dB/km
  assumed: [pair_usd_per_km_year]
- id: g654e
  delay_us_per_km: 4.9
  loss_db_per_km: 0.17
  dispersion_ps_per_nm_km: 22
  gamma_per_w_km: 0.84
  pair_usd_per_km_year: 500
  source: Typical figures for ITU-T G.654.E fiber; gamma is G.652's, scaled from 83 to 125 µm²
  assumed: [pair_usd_per_km_year]
- id: hollow-core
  delay_us_per_km: 3.3
  loss_db_per_km: 0.2
  dispersion_ps_per_nm_km: 3.5
  gamma_per_w_km: 0.001
  pair_usd_per_km_year: 4000
  source: Light in air; the glass costs about a hundred times as much as G.652
  assumed: [loss_db_per_km, dispersion_ps_per_nm_km, gamma_per_w_km, pair_usd_per_km_year]

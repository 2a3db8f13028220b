# Optical protection: one set of optics feeds two lines.
- id: olp
  loss_db: 4
  capex_usd: 5000
  lead_time_months: 6
  source: Typical 1+1 optical line protection (3 to 5.5 dB, about 25 ms to switch)
  assumed: [capex_usd, lead_time_months]

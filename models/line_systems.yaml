# Amplified lines. A terminal is taken as 40,000 USD and an amplifier as 15,000, for each pair and band.
# Lead times are the middle of the 12 to 18 months reported, second-hand, for line-system parts.
- id: c
  bands_ghz: {C: 4800}
  max_span_km: 100
  terminal_capex_usd: 40000
  amplifier_capex_usd: 15000
  noise_figure_db: 5.5
  pairs_per_rack: 12
  lead_time_months: 15
  source: Typical EDFA figures; twice the rack density of C+L
  assumed: [terminal_capex_usd, amplifier_capex_usd, connectors_db, pairs_per_rack, lead_time_months]
- id: c-l
  bands_ghz: {C: 4800, L: 4800}
  max_span_km: 100
  terminal_capex_usd: 80000
  amplifier_capex_usd: 30000
  noise_figure_db: 5.5
  pairs_per_rack: 6
  lead_time_months: 15
  source: Typical EDFA figures; vendors claim 4 to 7 pairs in a rack
  assumed: [terminal_capex_usd, amplifier_capex_usd, connectors_db, lead_time_months]

# Near scale-across: one Raman-assisted span, and so no huts.
- id: c-raman
  bands_ghz: {C: 4800}
  max_span_km: 150
  max_spans: 1
  terminal_capex_usd: 46000
  amplifier_capex_usd: 0
  noise_figure_db: 1.5
  lead_time_months: 15
  source: Typical figures for a Raman pump with an EDFA (1 to 2 dB; 120 to 150 km)
  assumed: [terminal_capex_usd, connectors_db, lead_time_months]
- id: c-l-raman
  bands_ghz: {C: 4800, L: 4800}
  max_span_km: 150
  max_spans: 1
  terminal_capex_usd: 92000
  amplifier_capex_usd: 0
  noise_figure_db: 1.5
  lead_time_months: 15
  source: Typical figures for a Raman pump with an EDFA (1 to 2 dB; 120 to 150 km)
  assumed: [terminal_capex_usd, connectors_db, lead_time_months]

# Far scale-across where hut space is short.
- id: c-l-multirail
  bands_ghz: {C: 4800, L: 4800}
  max_span_km: 100
  terminal_capex_usd: 82000
  amplifier_capex_usd: 33000
  noise_figure_db: 5.5
  pairs_per_rack: 128
  lead_time_months: 15
  source: Multi-rail amplifiers of the Hyper-Rail class; the density is a vendor's claim
  assumed: [terminal_capex_usd, amplifier_capex_usd, noise_figure_db, connectors_db, lead_time_months]

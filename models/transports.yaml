# How RDMA crosses the WAN. No absolute measurement is public, so edit these to match your own tests.
- id: roce
  capex_usd_per_gbps: 0
  goodput_fraction: 0.9
  half_goodput_rtt_ms: 0.12
  jitter_us: 10
  jitter_us_per_rtt_ms: 100
  buffer_bdp_fraction: 1
  lead_time_months: 6
  source: >-
    Plain RoCE on shallow-buffer switches. The fall with distance is set so that distance-aware Ethernet has
    1.9 times its goodput at 10 km, which is NVIDIA's best case for Spectrum-XGS
  assumed: [capex_usd_per_gbps, goodput_fraction, half_goodput_rtt_ms, jitter_us,
            jitter_us_per_rtt_ms, lead_time_months]
- id: distance-aware
  capex_usd_per_gbps: 1.5
  goodput_fraction: 0.95
  half_goodput_rtt_ms: 100
  jitter_us: 10
  jitter_us_per_rtt_ms: 10
  buffer_bdp_fraction: 0.1
  lead_time_months: 6
  source: Ethernet whose congestion control knows the distance (Spectrum-XGS class)
  assumed: [capex_usd_per_gbps, goodput_fraction, half_goodput_rtt_ms, jitter_us,
            jitter_us_per_rtt_ms, buffer_bdp_fraction, lead_time_months]
- id: deep-buffer
  capex_usd_per_gbps: 3.5
  goodput_fraction: 0.95
  half_goodput_rtt_ms: 400
  jitter_us: 200
  jitter_us_per_rtt_ms: 250
  buffer_bdp_fraction: 1
  lead_time_months: 6
  source: Routers that buffer a whole bandwidth-delay product; an 800G port at 3,500 USD in place of 700
  assumed: [capex_usd_per_gbps, goodput_fraction, half_goodput_rtt_ms, jitter_us,
            jitter_us_per_rtt_ms, lead_time_months]
- id: rdma-otn
  capex_usd_per_gbps: 8
  goodput_fraction: 0.96
  jitter_us: 2
  jitter_us_per_rtt_ms: 1
  buffer_bdp_fraction: 0.35
  lead_time_months: 6
  source: Lossless RDMA over OTN with rate matching (MatchRDMA class)
  assumed: [capex_usd_per_gbps, goodput_fraction, jitter_us,
            jitter_us_per_rtt_ms, buffer_bdp_fraction, lead_time_months]

# `system_watts` is the server's share and about 10% for the fabric. The shares of the peak and `sync_gbps`
# are fitted to published step times: see docs/validation.md.
- id: a100
  system_watts: 900
  capex_usd: 15000
  bf16_tflops: 312
  bf16_flops_fraction: 0.535
  sync_gbps: 130
  hbm_gb: 80
  hbm_tb_per_s: 2.0
  domain_gpus: 8
  lead_time_months: 6
  source: NVIDIA's figures, second-hand; 0.81 kW a GPU for the server (unverified); half of H100's sync_gbps
  assumed: [system_watts, capex_usd, sync_gbps, lead_time_months]
- id: h100
  system_watts: 1400
  capex_usd: 35000
  bf16_tflops: 989
  fp8_tflops: 1979
  bf16_flops_fraction: 0.569
  fp8_flops_fraction: 0.431
  sync_gbps: 257
  hbm_gb: 80
  hbm_tb_per_s: 3.35
  domain_gpus: 8
  lead_time_months: 6
  source: NVIDIA's figures, second-hand; 1.275 kW a GPU for the server
  assumed: [system_watts, capex_usd, lead_time_months]
- id: h200
  system_watts: 1400
  capex_usd: 38000
  bf16_tflops: 989
  fp8_tflops: 1979
  bf16_flops_fraction: 0.569
  fp8_flops_fraction: 0.431
  sync_gbps: 257
  hbm_gb: 141
  hbm_tb_per_s: 4.8
  domain_gpus: 8
  lead_time_months: 6
  source: >-
    NVIDIA's figures, second-hand;
    1.275 kW a GPU for the server; the shares of the peak and sync_gbps are H100's
  assumed: [system_watts, capex_usd, bf16_flops_fraction, fp8_flops_fraction, sync_gbps, lead_time_months]
- id: b200
  system_watts: 1950
  capex_usd: 50000
  bf16_tflops: 2250
  fp8_tflops: 4500
  bf16_flops_fraction: 0.439
  fp8_flops_fraction: 0.334
  sync_gbps: 257
  hbm_gb: 180
  hbm_tb_per_s: 8
  domain_gpus: 8
  lead_time_months: 6
  source: >-
    NVIDIA's figures, second-hand;
    1.79 kW a GPU for the server; the shares of the peak are GB200's, and sync_gbps H100's
  assumed: [system_watts, capex_usd, bf16_flops_fraction, fp8_flops_fraction, sync_gbps, lead_time_months]
- id: gb200
  system_watts: 1850
  capex_usd: 55000
  bf16_tflops: 2500
  fp8_tflops: 5000
  bf16_flops_fraction: 0.439
  fp8_flops_fraction: 0.334
  sync_gbps: 1580
  hbm_gb: 186
  hbm_tb_per_s: 8
  domain_gpus: 72
  lead_time_months: 6
  source: NVIDIA's figures, second-hand; 1.67 kW a GPU for an NVL72 rack
  assumed: [system_watts, capex_usd, lead_time_months]

# The US campuses as they energise from 2027 to 2029: what to open, light and order, and by when.
#
# The sites are real. The power on offer (10% of what each campus is projected to have at the end of the
# year before), the laterals, all fiber prices, all lead times and every workload are assumptions:
# ../../datasets/README.md has the list and the credits.
version: 1
name: us-buildout
periods: [2027, 2028, 2029]

economics:
  discount_rate: 0.08
  equipment_life_years: 5
  carbon_usd_per_tonne: 50  # assumed
  # With no orders_from, every order is taken to be placed in time, and the schedule says by when.
policy:
  survive_fraction: 1  # every circuit keeps its full rate after any one cut
  spectrum_reserve: 0.2
  uplink_gbps: 800  # from each campus in use to a gateway
solver:
  time_limit_s: 170
  gap: 0.01

campuses: ../../datasets/us/campuses_by_year.csv
junctions: ../../datasets/us/junctions.csv
routes: ../../datasets/us/routes.csv
demand: ../../datasets/us/demand_by_year.csv

training:
  - id: frontier  # more power than any one campus has; it waits for the phases that 2028 brings
    start: 2028
    llm: llama-3.1-405b
    accelerator: b200
    gpus: 204800
    tensor_parallel: 8
    pipeline_parallel: 16
    sequence_tokens: 8192
    batch_tokens: 419430400
    min_efficiency: 0.95
    max_campuses: 4
    max_rtt_ms: 20
  # One model's life: pre-trained in 2027, fine-tuned in 2028, served as `assistant` in 2029.
  - id: pretrain
    end: 2027
    llm: llama-3.1-70b
    accelerator: b200
    gpus: 32768
    tensor_parallel: 8
    pipeline_parallel: 4
    sequence_tokens: 8192
    batch_tokens: 134217728
    min_efficiency: 0.95
    max_campuses: 2
    max_rtt_ms: 20
  - id: finetune
    after: pretrain
    end: 2028
    move_gb: 500000  # checkpoints and data
    move_deadline_hours: 24
    llm: llama-3.1-70b
    accelerator: b200
    gpus: 8192
    tensor_parallel: 8
    pipeline_parallel: 4
    sequence_tokens: 8192
    batch_tokens: 33554432
    max_campuses: 1

# The tokens/s figures stand where your own measurements would go. They are assumptions.
inference:
  - id: chat
    llm: llama-3.1-70b
    accelerator: b200
    prompt_tokens: 2000
    output_tokens: 500
    ttft_ms: 1000
    tpot_ms: 50
    max_user_rtt_ms: 30
    prefill_tokens_per_s_per_gpu: 12000
    decode_tokens_per_s_per_gpu: 3000
  - id: agents
    llm: deepseek-v3
    accelerator: b200
    prompt_tokens: 12000
    output_tokens: 600
    ttft_ms: 4000
    tpot_ms: 60
    max_user_rtt_ms: 30
    prefill_tokens_per_s_per_gpu: 9000
    decode_tokens_per_s_per_gpu: 2500
  - id: assistant
    after: finetune
    move_deadline_hours: 0.1  # for the weights alone
    llm: llama-3.1-70b
    accelerator: b200
    prompt_tokens: 2000
    output_tokens: 500
    ttft_ms: 1000
    tpot_ms: 50
    prefill_tokens_per_s_per_gpu: 12000
    decode_tokens_per_s_per_gpu: 3000

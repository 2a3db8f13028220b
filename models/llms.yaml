# Shapes of well-known models.
- id: gpt-3-175b
  parameters: 174.6e9
  layers: 96
  hidden_size: 12288
  heads: 96
  source: Brown et al., "Language Models are Few-Shot Learners", 2020
- id: nemotron-4-340b
  parameters: 341.0e9
  layers: 96
  hidden_size: 18432
  heads: 96
  kv_heads: 8
  source: NVIDIA, "Nemotron-4 340B Technical Report", 2024
- id: llama-3.1-8b
  parameters: 8.03e9
  layers: 32
  hidden_size: 4096
  heads: 32
  kv_heads: 8
  source: Meta, "The Llama 3 Herd of Models", 2024
- id: llama-3.1-70b
  parameters: 70.55e9
  layers: 80
  hidden_size: 8192
  heads: 64
  kv_heads: 8
  source: Meta, "The Llama 3 Herd of Models", 2024
- id: llama-3.1-405b
  parameters: 405.85e9
  layers: 126
  hidden_size: 16384
  heads: 128
  kv_heads: 8
  source: Meta, "The Llama 3 Herd of Models", 2024
- id: deepseek-v3
  parameters: 671.0e9
  active_parameters: 37.0e9
  layers: 61
  hidden_size: 7168
  heads: 128
  head_size: 128
  kv_latent_size: 576
  experts: 256
  expert_parameters: 653.9e9  # 58 layers × 256 experts × 3 × 7168 × 2048
  source: DeepSeek-AI, "DeepSeek-V3 Technical Report", 2024
- id: qwen3-235b-a22b
  parameters: 235.1e9
  active_parameters: 22.2e9
  layers: 94
  hidden_size: 4096
  heads: 64
  kv_heads: 4
  head_size: 128
  experts: 128
  expert_parameters: 227.1e9  # 94 layers × 128 experts × 3 × 4096 × 1536
  source: Qwen Team, "Qwen3 Technical Report", 2025

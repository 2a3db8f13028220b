"""Benchmark scenarios, their generator, and `python -m benchmarks`, which times the commands on them."""

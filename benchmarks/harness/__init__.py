"""What `python -m benchmarks` is made of: it runs whole commands, and measures them from outside."""

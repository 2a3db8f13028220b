"""The physics against published measurements. `python -m validation` rewrites docs/validation.md."""

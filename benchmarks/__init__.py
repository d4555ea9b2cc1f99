"""Measurements of Longrein beside its peers. `python -m benchmarks` runs them all."""

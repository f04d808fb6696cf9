"""Long, uneven recordings: `python -m benchmarks.uneven`."""

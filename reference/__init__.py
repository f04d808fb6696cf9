"""A plain decoder of .fxq streams, which needs NumPy alone. README.md says how to run it."""

"""Samples in, payloads out, and back. `pipeline.py` shows the steps in order."""

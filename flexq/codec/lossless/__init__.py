"""The lossless coder: adaptive prediction in time, in exact integer arithmetic."""

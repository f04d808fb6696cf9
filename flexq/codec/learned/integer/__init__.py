"""Exact integer arithmetic for the learned stages: vectors, logarithms and networks."""

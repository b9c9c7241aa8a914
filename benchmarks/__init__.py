"""Timings and peak memory: ``python -m benchmarks``."""

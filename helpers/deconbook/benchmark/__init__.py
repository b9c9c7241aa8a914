"""Mixtures, truth, cases, grids, scores and resampling.

Calling this package, as ``db.benchmark(methods, study=...)``, calls `deconbook.pipeline.benchmark.benchmark`.
"""

"""Mixtures, truth, cases, grids, scores and resampling."""

"""Mixtures, resampling and scoring."""

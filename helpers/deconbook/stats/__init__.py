"""Numerical building blocks: solvers, normalisation, models and tests."""

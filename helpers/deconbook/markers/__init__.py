"""Marker statistics and named gene sets."""

"""Figures, with one colour per cell type and per method."""

"""Confidence intervals, on NumPy and SciPy only."""

"""Plots of arrays and tables."""

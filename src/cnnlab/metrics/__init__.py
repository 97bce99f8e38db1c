"""Metric definitions and their registry."""

"""Faster implementations of the eager training step."""

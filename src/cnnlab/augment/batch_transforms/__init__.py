"""Transforms that run on a batch, on the training device."""

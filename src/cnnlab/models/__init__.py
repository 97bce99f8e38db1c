"""Architectures, losses and the model file."""

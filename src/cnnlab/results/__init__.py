"""Readers and writers of stored results. They do not import PyTorch."""

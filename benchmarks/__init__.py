"""Benchmarks of cnnlab against other libraries: `python -m benchmarks`."""

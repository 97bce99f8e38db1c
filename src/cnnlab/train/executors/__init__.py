"""Where models train: local processes, a Ray cluster, or torchrun."""

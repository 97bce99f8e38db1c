"""Objectives: how batches are sampled and the loss is computed."""

"""Decode, audit, split and resize a dataset, and fit its scaling."""

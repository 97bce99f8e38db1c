"""Download and verify a dataset, and list its files in a manifest."""

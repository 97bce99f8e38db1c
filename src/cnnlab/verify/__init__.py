"""Recompute the results of a revision, and compare them with the committed ones."""

"""Paired differences, baselines, and verdicts on claims."""

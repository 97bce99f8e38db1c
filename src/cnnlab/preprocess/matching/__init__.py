"""The steps of near-duplicate detection: search, alignment and comparison."""

"""Open-set identification against enrolled photos, which are added and removed without training."""

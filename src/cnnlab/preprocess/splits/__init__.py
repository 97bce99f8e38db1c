"""Sample the splits, and keep every image in its split when the dataset is edited."""

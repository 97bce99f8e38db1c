"""Score trained models on the test split."""

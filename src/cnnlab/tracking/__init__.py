"""MLflow, as a view of the files that the stages write."""

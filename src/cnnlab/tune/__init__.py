"""Bayesian hyperparameter search around the workbench's parameters."""

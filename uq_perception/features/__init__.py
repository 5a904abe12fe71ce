"""Uncertainty features, one file per method."""

"""Regression: from the data to a path, and from the path to a selected model."""

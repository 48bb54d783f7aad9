"""Bisector regression: one nested sequence of candidate models, and the best of them."""

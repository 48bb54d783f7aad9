"""Choosing one model of any path."""

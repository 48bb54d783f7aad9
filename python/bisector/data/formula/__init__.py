"""Formulas: their syntax, their code, and the columns that they make."""

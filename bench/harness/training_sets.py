"""Fitting many training sets in one job. Each is marked by a column of ones and zeros."""

from collections.abc import Callable

import numpy as np


def fit_each(fit: Callable, X: np.ndarray, y: np.ndarray, training: np.ndarray) -> tuple[Callable, Callable]:
    """`fit(X, y)` returns the intercept, then the coefficients. The report has one such row per set."""
    sets = [(np.asfortranarray(X[rows > 0]), y[rows > 0]) for rows in training.T]
    return lambda: np.array([fit(*data) for data in sets]), lambda fits: {"fits": fits}

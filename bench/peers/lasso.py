"""scikit-learn's cross-validated lasso."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV

from bench.harness.training_sets import fit_each

PACKAGE = "sklearn"


def select(
    X: np.ndarray, y: np.ndarray, training: np.ndarray, family: str, threads: int
) -> tuple[Callable, Callable]:
    warnings.simplefilter("ignore", ConvergenceWarning)

    def fit(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        model = LassoCV().fit(X, y)
        return np.append(model.intercept_, model.coef_)

    return fit_each(fit, X, y, training)

"""abess's best subsets, with its defaults."""

from collections.abc import Callable

import abess
import numpy as np

from bench.harness.training_sets import fit_each

PACKAGE = "abess"
MODELS = {"gaussian": "LinearRegression", "binomial": "LogisticRegression", "poisson": "PoissonRegression"}


def select(
    X: np.ndarray, y: np.ndarray, training: np.ndarray, family: str, threads: int
) -> tuple[Callable, Callable]:
    def fit(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        model = getattr(abess, MODELS[family])(thread=threads).fit(X, y)
        return np.append(model.intercept_, model.coef_)

    return fit_each(fit, X, y, training)

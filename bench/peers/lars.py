"""scikit-learn's least angle regression."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.linear_model import lars_path

PACKAGE = "sklearn"


def lasso(X: np.ndarray, y: np.ndarray, gram: bool, threads: int) -> tuple[Callable, Callable]:
    """The whole path. Standardising is not timed, and the Gram matrix is."""
    centred, response = X - X.mean(axis=0), y - y.mean()
    lengths = np.linalg.norm(centred, axis=0)
    # Longer columns keep the last penalties above the fixed threshold at which scikit-learn stops.
    scales = lengths / np.sqrt(len(y))
    columns = centred / scales

    def fit() -> Any:
        products = {"Gram": columns.T @ columns, "Xy": columns.T @ response} if gram else {}
        return lars_path(columns, response, method="lasso", max_iter=10**5, **products)[2]

    def report(coef: np.ndarray) -> dict[str, Any]:
        return {"steps": coef.shape[1] - 1, "last": coef[:, -1] / scales}

    return fit, report

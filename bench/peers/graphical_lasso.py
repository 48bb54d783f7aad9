"""scikit-learn's cross-validated graphical lasso."""

from collections.abc import Callable

import numpy as np
from sklearn.covariance import GraphicalLassoCV

PACKAGE = "sklearn"


def graph(X: np.ndarray, threads: int) -> tuple[Callable, Callable]:
    return lambda: GraphicalLassoCV().fit(X), lambda fitted: {"precision": fitted.precision_}

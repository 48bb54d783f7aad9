"""One maximum likelihood fit by statsmodels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import statsmodels.api as sm

PACKAGE = "statsmodels"


def poisson(X: np.ndarray, y: np.ndarray, offset: np.ndarray, threads: int) -> tuple[Callable, Callable]:
    """X is coded already, and has the column of ones. Only `fit()` is timed."""
    model = sm.GLM(y, X, family=sm.families.Poisson(), offset=offset)

    def report(result: Any) -> dict[str, Any]:
        return {"coefficients": result.params}

    return model.fit, report

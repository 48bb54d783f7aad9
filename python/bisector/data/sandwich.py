"""Standard errors that rest on the rows' own residuals, not on the family's variance."""

from __future__ import annotations

import numpy as np

from bisector.data.dataset import Dataset
from bisector.foundations.limits import check_memory
from bisector.foundations.validation import Floats, Ints


def sandwich(data: Dataset, support: Ints, intercept: Floats, coef: Floats, bread: Floats) -> Floats:
    """`bread` is the covariance at dispersion 1, of the intercept if there is one and then the support."""
    rows = len(data.y)
    check_memory(3 * rows * len(bread), "sandwich errors", "select fewer terms, or use another weight_kind")
    columns = data.X.columns(support)
    eta = ((columns @ coef[support] + intercept).T + data.offset_or_zeros().T).T
    if data.intercept and data.family.traits.has_intercept:
        columns = np.column_stack([np.ones(rows), columns])
    influence = data.family.row_scores(data.y, eta, data.weights, columns) @ bread
    return np.asarray(influence.T @ influence)

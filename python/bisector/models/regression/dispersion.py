"""How much a response varies beyond its model, as told by a fit that can tell."""

from __future__ import annotations

from functools import partial

import numpy as np

from bisector.data.dataset import Dataset
from bisector.families import Family
from bisector.families.base import weighted_sum
from bisector.foundations.validation import Floats
from bisector.models.regression.likelihood import Likelihood


def telling_rows(data: Dataset) -> float:
    """Rows at one end of the range, such as counts of 0, can all be fitted at once, so they do not count."""
    return float(
        data.repeats.sum() - max(data.repeats[end].sum() for end in data.family.variance.at_ends(data.y))
    )


def inner_rows(data: Dataset) -> float:
    """Those at neither end of the range."""
    return float(data.repeats[~np.any(data.family.variance.at_ends(data.y), axis=0)].sum())


def _score_sums(family: Family, repeated: bool, y: Floats, eta: Floats, weights: Floats) -> Floats:
    information = family.variance.information(eta)
    squares = family.variance.squared_residuals(y, eta) * information
    return np.array(
        [weighted_sum(weights if repeated else weights**2, squares), weighted_sum(weights, information)]
    )


def score_dispersion(likelihood: Likelihood, theta: Floats, parameters: float) -> float:
    """The variance of an idle column's score, over what the information expects at dispersion 1.

    That is the factor by which noise lowers the deviance. Pearson's estimate is swayed by the rows with the
    least means, which hardly move a fit, and misses extra variance in those with the greatest, which do.
    """
    data, rows = likelihood.data, float(likelihood.data.repeats.sum())
    sums = partial(_score_sums, data.family, data.weights_repeat_rows)
    squares, information = likelihood.over_rows(theta)(sums).tolist()
    return max(squares / max(information, 1e-300), 1e-300) * rows / max(rows - parameters, 1)

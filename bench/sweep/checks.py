"""How far a path is from a much finer one, and how a model predicts beside the null model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_tweedie_deviance

import bisector
from bench.sweep.frames import LEAST_TRAINING_ROWS

FINE_TOL = 1e-6
# Other families are scored as counts.
VARIANCE_POWERS = {"gaussian": 0, "quasi_binomial": 0, "tweedie": 1.5, "gamma": 2, "inverse_gaussian": 3}


def _some_steps(path: Any) -> list[int]:
    return np.unique(np.linspace(0, path.n_steps, 25).round()).astype(int).tolist()


def glm_error(path: bisector.GlmPath, fine: bisector.GlmPath) -> float:
    full = fine.select(size=fine.n_steps, refit=False)
    gaps = np.abs(path.coef - fine.coef)[:, full.support].reshape(path.n_steps + 1, -1)
    errors = np.sqrt(full.covariance.diagonal()[full.has_intercept * np.size(full.intercept) :])
    return float((gaps[:, errors > 0] / errors[errors > 0]).max(initial=0))


def graph_error(path: bisector.GraphPath, fine: bisector.GraphPath) -> float:
    start = fine.precision(0)
    errors = np.sqrt((np.outer(start.diagonal(), start.diagonal()) + start**2) / fine.n_samples)
    return max(
        (np.abs(path.precision(step) - fine.precision(step)) / errors).max() for step in _some_steps(path)
    )


def table_error(path: bisector.TablePath, fine: bisector.TablePath) -> float:
    """The standard errors are those of the saturated model, which no other exceeds."""
    start = fine.fitted(0)
    cells = start > 0
    gaps = [np.log(path.fitted(step)[cells] / fine.fitted(step)[cells]) for step in _some_steps(path)]
    return float((np.abs(gaps) * np.sqrt(start[cells])).max())


def regression_loss(family: str, y: pd.Series, means: np.ndarray, training_y: pd.Series) -> float:
    """The null model predicts the training rows' mean."""
    if not np.isfinite(means).all():
        return np.inf
    power = VARIANCE_POWERS.get(family, 1)
    means = means if power == 0 else np.maximum(means, 1e-100)
    null = np.full(len(y), training_y.mean())
    return mean_tweedie_deviance(y, means, power=power) / mean_tweedie_deviance(y, null, power=power)


def negative_binomial_loss(y: pd.Series, means: np.ndarray, training_y: pd.Series) -> float:
    """The deviance at the null model's shape."""
    family = bisector.glm_path(
        np.zeros((len(training_y), 1)), training_y.to_numpy(), "negative_binomial"
    ).family
    counts, weights = y.to_numpy(float), np.ones(len(y))
    null = np.full(len(y), np.log(training_y.mean()))
    return family.deviance(counts, np.log(np.maximum(means, 1e-100)), weights) / family.deviance(
        counts, null, weights
    )


def class_loss(y: pd.Series, probabilities: np.ndarray, training_y: pd.Series) -> float:
    shares = training_y.value_counts(normalize=True).sort_index()
    null = np.tile(shares, (len(y), 1))
    return log_loss(y, probabilities, labels=shares.index) / log_loss(y, null, labels=shares.index)


def cox_loss(y: np.ndarray, eta: np.ndarray) -> float:
    cox, weights = bisector.families.Cox(), np.ones(len(y))
    return cox.deviance(y, eta, weights) / cox.deviance(y, 0 * eta, weights)


def graph_loss(rows: pd.DataFrame, precision: np.ndarray, training: pd.DataFrame) -> float:
    """-2 log-likelihood of the standardised rows. The null model has no edges."""
    scales = training.std(ddof=0).to_numpy()
    z = (rows - training.mean()).to_numpy() / scales
    precision, constant = precision * np.outer(scales, scales), len(scales) * np.log(2 * np.pi)
    loss = ((z @ precision) * z).sum() / len(z) - np.linalg.slogdet(precision)[1]
    return (constant + loss) / (constant + (z**2).sum() / len(z))


def table_loss(counts: np.ndarray, follow: Callable[[np.ndarray], bisector.TablePath]) -> float | None:
    """Of a quarter of the respondents. One more is spread over the cells. The null model is independence."""
    held_out = np.random.default_rng(0).binomial(counts.astype(np.int64), 0.25)
    if (counts - held_out).sum() < LEAST_TRAINING_ROWS:
        return None
    path = follow(counts - held_out)

    def loss(model: bisector.TableModel) -> float:
        fitted = model.fitted_counts + 1 / counts.size
        return -(held_out * np.log(fitted / fitted.sum())).sum()

    return loss(path.select()) / loss(path.model(-1))

"""Backward stepwise: drop the least significant column, refit by Newton's method, and keep the best BIC."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from bench.harness.training_sets import fit_each

PACKAGE = "numpy"
# The cumulant function, the mean and the variance.
CUMULANTS = {
    "gaussian": lambda u: (u * u / 2, u, np.ones_like(u)),
    "binomial": lambda u: (np.logaddexp(0, u), expit(u), expit(u) * expit(-u)),
    "poisson": lambda u: (np.exp(np.minimum(u, 100)),) * 3,
}


def select(
    X: np.ndarray, y: np.ndarray, training: np.ndarray, family: str, threads: int
) -> tuple[Callable, Callable]:
    return fit_each(lambda X, y: _backward(X, y, family), X, y, training)


def _backward(X: np.ndarray, y: np.ndarray, family: str) -> np.ndarray:
    design, n = np.column_stack([np.ones(len(y)), X]), len(y)
    columns, beta, models = np.arange(design.shape[1]), np.zeros(design.shape[1]), []
    while True:
        beta, covariance, loss = _newton(design[:, columns], y, beta, CUMULANTS[family])
        misfit = n * np.log(2 * loss + y @ y) if family == "gaussian" else 2 * loss
        models.append((misfit + len(columns) * np.log(n), np.bincount(columns, beta, design.shape[1])))
        if len(columns) == 1:
            return min(models, key=lambda model: model[0])[1]
        weakest = 1 + np.argmin((beta**2 / covariance.diagonal())[1:])
        columns, beta = np.delete(columns, weakest), np.delete(beta, weakest) * (np.abs(beta).max() < 10)


def _newton(
    X: np.ndarray, y: np.ndarray, beta: np.ndarray, cumulant: Callable
) -> tuple[np.ndarray, np.ndarray, float]:
    def loss(beta: np.ndarray) -> float:
        return float(np.sum(cumulant(X @ beta)[0] - y * (X @ beta)))

    for _ in range(25):  # as in R's glm
        _, mean, variance = cumulant(X @ beta)
        covariance = np.linalg.inv(X.T * variance @ X + 1e-10 * np.eye(len(beta)))
        step, before = covariance @ (X.T @ (y - mean)), loss(beta)
        beta = next((beta + step / 2**i for i in range(30) if loss(beta + step / 2**i) <= before), beta)
        if before - loss(beta) < 1e-4:
            break
    return beta, covariance, loss(beta)

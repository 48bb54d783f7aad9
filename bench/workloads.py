"""The synthetic problems that the benchmarks run on."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array
from scipy.special import expit

# n, p, signals, correlation, signal-to-noise ratio
QUALITY = [(500, 100, 10, 0.35, 2), (500, 100, 10, 0.9, 2), (200, 150, 10, 0.5, 3), (150, 500, 8, 0.35, 4)]


def regression(
    family: str, n: int, p: int, signals: int = 30, correlation: float = 0.5, snr: float = 2.0, seed: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return X, y and the true coefficients. Neighbouring columns are correlated (AR(1))."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((p, n)).T
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    return X, *_response(family, X, signals, snr, rng)


def _response(
    family: str, X: Any, signals: int, snr: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    n, p = X.shape
    beta = np.zeros(p)
    beta[rng.choice(p, signals, replace=False)] = rng.choice([-1, 1], signals) * rng.uniform(
        0.5, 1.5, signals
    )
    beta *= {"gaussian": np.sqrt(snr), "binomial": 1.5, "poisson": 0.7}[family] / np.std(X @ beta)
    if family == "gaussian":
        return X @ beta + rng.standard_normal(n), beta
    if family == "binomial":
        return 1.0 * (rng.random(n) < expit(X @ beta - 0.5)), beta
    return 1.0 * rng.poisson(np.exp(X @ beta)), beta


def twins(n: int = 200, p: int = 50, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return X and y, where y depends on two almost identical columns. A selection must keep one."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    X[:, 1] = 0.999 * X[:, 0] + np.sqrt(1 - 0.999**2) * X[:, 1]
    return X, 0.5 * X[:, 0] + rng.standard_normal(n)


def graph(n: int, d: int, seed: int = 0, degree: float = 3) -> tuple[np.ndarray, np.ndarray]:
    """Return standardised data and the true adjacency matrix, which has this mean degree."""
    rng = np.random.default_rng(seed)
    strength = rng.choice([-1, 1], (d, d)) * rng.uniform(0.2, 0.4, (d, d))
    return _graph_data(np.triu(rng.random((d, d)) < degree / d, 1) * strength, n, rng)


def dense_graph(n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    return graph(n, d, degree=d / 4)


def hub_graph(n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    """Every twentieth variable is joined to the next 19."""
    upper = np.zeros((d, d))
    for hub in range(0, d, 20):
        upper[hub, hub + 1 : hub + 20] = 0.3
    return _graph_data(upper, n, np.random.default_rng(0))


def _graph_data(upper: np.ndarray, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    A = upper + upper.T
    precision = A + np.eye(len(A)) * (max(-np.linalg.eigvalsh(A)[0], 0.8) + 0.2)
    X = rng.multivariate_normal(np.zeros(len(A)), np.linalg.inv(precision), n)
    return (X - X.mean(0)) / X.std(0), A != 0


def table(factors: int, total: int, seed: int = 0) -> np.ndarray:
    """Return a binary table with a chain of two-way interactions and two three-way ones."""
    rng = np.random.default_rng(seed)
    x = np.array(list(itertools.product([-1.0, 1.0], repeat=factors)))
    score = (x[:, 1:] * x[:, :-1]) @ rng.uniform(-0.3, 0.3, factors - 1)
    score += 0.1 * x[:, :3].prod(1) - 0.1 * x[:, -3:].prod(1)
    return rng.multinomial(total, np.exp(score) / np.exp(score).sum()).reshape((2,) * factors)


def survey(shape: tuple[int, ...], respondents: int, seed: int = 0) -> np.ndarray:
    """Return a table of ordered answers that all reflect one trait, cut at uneven thresholds."""
    rng = np.random.default_rng(seed)
    trait = 0.7 * rng.standard_normal(respondents)
    cuts = [np.sort(np.linspace(-1.8, 1.8, k + 1)[1:-1] + rng.uniform(-0.5, 0.5, k - 1)) for k in shape]
    answers = [np.digitize(trait + rng.standard_normal(respondents), cut) for cut in cuts]
    return np.bincount(np.ravel_multi_index(answers, shape), minlength=np.prod(shape)).reshape(shape)


def rasch_beta(k: int, order: int) -> np.ndarray:
    """Coefficients for `bisector.design.rasch_poisson`, for order 1 or 2."""
    return np.r_[0.0, np.full(k, -0.3), np.full((order - 1) * k * (k - 1) // 2, -0.05)]


def sparse_regression(
    family: str, n: int, p: int, density: float = 0.01, signals: int = 30, seed: int = 0
) -> tuple[Any, np.ndarray]:
    """Return X in compressed columns, and y. The signal is as strong as in `regression`."""
    rng = np.random.default_rng(seed)
    rows = [np.flatnonzero(rng.random(n) < density).astype(np.int32) for _ in range(p)]
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    X = csc_array((rng.standard_normal(starts[-1]), np.concatenate(rows), starts), (n, p))
    return X, _response(family, X, signals, 2.0, rng)[0]


def claims(n: int = 200_000, seed: int = 0) -> pd.DataFrame:
    """Counts of claims, with an exposure, eight factors and six numeric columns. Half of them matter."""
    rng = np.random.default_rng(seed)
    columns = {"exposure": rng.uniform(0.1, 1, n)}
    score = np.full(n, -1.0)
    for number, levels in enumerate([40, 12, 8, 6, 5, 4, 3, 2]):
        codes = rng.choice(levels, n, p=rng.dirichlet(np.full(levels, 5.0)))
        columns[f"f{number}"] = np.array([f"level {level}" for level in range(levels)])[codes]
        score += (number % 2 == 0) * rng.normal(0, 0.2, levels)[codes]
    for number in range(6):
        columns[f"x{number}"] = rng.standard_normal(n)
        score += (number % 2 == 0) * 0.15 * columns[f"x{number}"]
    return pd.DataFrame(columns | {"claims": rng.poisson(columns["exposure"] * np.exp(score))})


def genotypes(n: int, p: int, seed: int = 0) -> np.ndarray:
    """Counts of 0, 1 or 2, by column. Each block of 50 columns descends from 16 haplotypes."""
    rng, X = np.random.default_rng(seed), np.empty((n, p), np.int8, order="F")
    for first in range(0, p, 50):
        width = min(50, p - first)
        founders = rng.random((16, width)) < rng.uniform(0.05, 0.5, width)
        copies = founders[rng.choice(16, (2, n), p=rng.dirichlet(np.ones(16)))]
        X[:, first : first + width] = (copies ^ (rng.random(copies.shape, np.float32) < 0.02)).sum(axis=0)
    return X


def trait(X: np.ndarray, parts: list[tuple[int, float]], seed: int = 0) -> np.ndarray:
    """Of variance about 1. A part is a number of causal columns, and their share of the variance."""
    rng = np.random.default_rng(seed)
    y = np.sqrt(1 - sum(share for _, share in parts)) * rng.standard_normal(len(X))
    for count, share in parts:
        Z = X[:, rng.choice(X.shape[1], count, replace=False)].astype(float)
        signal = (Z - Z.mean(axis=0)) / Z.std(axis=0) @ rng.standard_normal(count)
        y = y + signal * np.sqrt(share) / signal.std()
    return y

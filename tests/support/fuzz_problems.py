"""Tiny random problems, most of them degenerate in some way."""

import json

import numpy as np
from places import EXPECTED
from scipy.special import expit, ndtr


def _logit(u, _):
    return expit(u), expit(u) * expit(-u), np.sqrt(expit(u) * expit(-u))


def _probit(u, _):
    return ndtr(u), np.exp(-u * u / 2) / np.sqrt(2 * np.pi), np.sqrt(ndtr(u) * ndtr(-u))


def _cloglog(u, _):
    mean, rest = -np.expm1(-np.exp(u)), np.exp(-np.exp(u))
    return mean, np.exp(u) * rest, np.sqrt(mean * rest)


def _power(power):
    return lambda u, _: (np.exp(u), np.exp(u), np.exp(u * power / 2))


def _negative_binomial(u, family):
    return np.exp(u), np.exp(u), np.sqrt(np.exp(u) * (1 + np.exp(u) / family.shape))


# Per family with one linear predictor, from that and the fitted family: the mean, its slope and the
# standard deviation.
MOMENTS = {
    "gaussian": lambda u, _: (u, np.ones_like(u), np.ones_like(u)),
    "binomial": _logit,
    "quasi_binomial": _logit,
    "poisson": _power(1),
    "quasi_poisson": _power(1),
    "gamma": _power(2),
    "probit": _probit,
    "cloglog": _cloglog,
    "negative_binomial": _negative_binomial,
    "inverse_gaussian": _power(3),
    "tweedie": _power(1.5),
}
BINARY = ("binomial", "quasi_binomial", "probit", "cloglog")
FAMILIES = ["gaussian", "binomial", "poisson"] * 4 + [*MOMENTS, "cox", "multinomial", "multigaussian"]


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def columns(rng, n, p):
    X = rng.standard_normal((n, p)) + pick(rng, 0, 0, 3) * rng.standard_normal((n, 1))
    for j in np.flatnonzero(rng.random(p) < pick(rng, 0, 0.3, 0.6)):
        x, a, b = X[:, j], X[:, rng.integers(j + 1)], X[:, rng.integers(j + 1)]
        outlier = np.where(np.arange(n) == rng.integers(n), 100, 1)
        near = a + pick(rng, 1e-2, 1e-3, 1e-4) * x
        X[:, j] = pick(rng, x > 0, x > 1.5, x.round(), np.exp(x), x * outlier, 0, 1, -a, a + b, near)
    if p > 2 and rng.random() < 0.1:  # the third depends on two that are nearly collinear
        X[:, 1] = X[:, 0] + pick(rng, 1e-3, 1e-4, 1e-5) * X[:, 2]
        X[:, 2] = X[:, 1] - X[:, 0]
    return X


def in_odd_units(rng, X):
    return X * 10.0 ** rng.integers(-9, 10, X.shape[1]) if rng.random() < 0.25 else X


def weights(rng, n):
    counts = np.append(1, rng.integers(0, 4, n - 1))
    return pick(rng, None, None, None, counts, rng.uniform(0.5, 3, n), 10 ** rng.uniform(0, 4, n))


def response(rng, family, eta):
    n, mean = len(eta), np.exp(eta.clip(-6, 6))
    if family == "gaussian":
        return (eta + pick(rng, 1, 1, 1, 1e-3, 0) * rng.standard_normal(n)) * pick(rng, 1, 1, 1e-9, 1e9)
    if family == "multigaussian":
        return eta[:, None] + rng.standard_normal((n, 2))
    if family in BINARY:
        return 1.0 * (eta + pick(rng, 1, 1, 1, 0) * rng.logistic(size=n) > 0)
    if family == "multinomial":
        return (np.outer(eta, [-1, 0, 1]) + rng.gumbel(size=(n, 3))).argmax(axis=1)
    if family == "cox":
        times = rng.exponential(1 / mean)
        return np.column_stack([pick(rng, times, np.ceil(times)), rng.random(n) < 0.7])
    if family in ("gamma", "inverse_gaussian"):
        return rng.gamma(3, mean / 3)
    return 1.0 * rng.poisson(mean * (rng.gamma(2, 0.5, n) if family == "negative_binomial" else 1))


def regression(rng):
    n, p, family = pick(rng, 2, 3, 5, 8, 15, 30, 30, 60, 60), int(rng.integers(1, 9)), pick(rng, *FAMILIES)
    X = columns(rng, n, p)
    slopes = pick(rng, 0, 0.3, 1, 3) * rng.standard_normal(p) * (rng.random(p) < 0.5)
    offset = rng.standard_normal(n) if rng.random() < 0.2 and not family.startswith("multi") else None
    eta = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 0.1) @ slopes + (0 if offset is None else offset)
    return {
        "X": in_odd_units(rng, X),
        "y": response(rng, family, eta),
        "family": family,
        "sample_weight": weights(rng, n),
        "weight_kind": "frequency",
        "offset": offset,
        "groups": rng.integers(0, 4, p).tolist() if rng.random() < 0.2 else None,
        "fit_intercept": bool(rng.random() < 0.85),
        "ridge": pick(rng, "auto", "auto", "auto", "auto", "evidence", "evidence", 0.5),
        "screen": pick(rng, "auto", "auto", "auto", "auto", False, 2),
    } | ({"keep": [int(rng.integers(p))], "groups": None} if rng.random() < 0.2 else {})


def counts(rng):
    shape = rng.integers(2, 4, rng.integers(2, 5))
    shape[2:] = 2
    means = pick(rng, 0.5, 3, 30, 1e5) * np.exp(pick(rng, 0, 1, 3) * rng.standard_normal(shape))
    return rng.poisson(means) if rng.random() < 0.9 else np.full(shape, 5)


def uneven_counts(rng):
    """Up to 1e15 in all, beside counts of 0, 1 and 2."""
    shape = (*rng.integers(2, 4, 2), 2)
    means = np.exp(pick(rng, 1, 3, 9) * rng.standard_normal(shape))
    large = 1 + rng.poisson(means / means.sum() * 10 ** rng.uniform(7, 14.9))
    return np.where(rng.random(shape) < pick(rng, 0, 0.1, 0.4), rng.integers(0, 3, shape), large)


def once_failed():
    """Inputs on which a path once went wrong, by name. Each has the arguments of its `verify` function."""
    cases = json.loads((EXPECTED / "once_failed.json").read_text())
    for case in cases.values():
        given = case["given"]
        for name in given.keys() & {"X", "y", "Y", "sample_weight", "offset"}:
            given[name] = None if given[name] is None else np.array(given[name])
    return cases

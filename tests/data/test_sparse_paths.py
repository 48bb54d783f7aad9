"""Sparse matrices whose rows are mostly blank late on the path, against the same matrices held dense."""

import numpy as np
import pytest
from scipy import sparse

import bisector


def thin_problem(family, n=3000, p=24):
    rng = np.random.default_rng(0)
    X = rng.normal(0.5, 1, (n, p)) * (rng.random((n, p)) < 0.04)
    mean = np.exp(X[:, :6] @ rng.uniform(-1, 1, 6))
    draws = {"binomial": rng.random(n) < mean / (1 + mean), "gamma": np.ceil(rng.gamma(2, mean))}
    return X, 1.0 * draws.get(family, rng.poisson(mean * rng.gamma(4, 0.25, n))), rng


@pytest.mark.parametrize("family", ["binomial", "poisson", "quasipoisson", "negative_binomial", "gamma"])
@pytest.mark.parametrize("extra", [None, "weights", "few offsets", "offsets", "ridge", "origin", "filled"])
def test_merging_blank_rows_leaves_the_path(family, extra):
    X, y, rng = thin_problem(family)
    if extra == "filled":
        X[:, 10] = rng.normal(size=len(X))
    options = {
        "weights": {"sample_weight": rng.integers(0, 4, len(y))},
        "few offsets": {"offset": rng.choice([-0.3, 0.2], len(y))},
        "offsets": {"offset": rng.normal(0, 0.2, len(y))},
        "ridge": {"ridge": 2.0},
        "origin": {"fit_intercept": False},
    }.get(extra, {})
    thin, dense = (
        bisector.glm_path(held, y, family, tol=1e-5, **options) for held in (sparse.csc_array(X), X)
    )
    np.testing.assert_array_equal(thin.order, dense.order)
    np.testing.assert_allclose(thin.coef, dense.coef, atol=1e-6)
    np.testing.assert_allclose(thin.intercept, dense.intercept, atol=1e-6)

"""Columns that differ by as little as one part in 30,000, which magnifies rounding and the path errors."""

import numpy as np
import pytest

from bisector import glm_path


def twins(seed):
    rng = np.random.default_rng(seed)
    p = rng.choice([6, 10, 25, 60])
    n = int(p * rng.choice([3, 10, 50]))
    X = rng.normal(size=(n, p)) + rng.normal(size=p) * rng.choice([0, 1])
    for j in range(rng.integers(1, 3)):
        X[:, 2 * j + 1] = X[:, 2 * j] + 10 ** rng.uniform(-4.5, -1.5) * rng.normal(size=n)
    beta = rng.normal(size=p) * (rng.random(p) < 0.4)
    beta[0] = rng.normal()
    X -= X.mean(axis=0)
    eta = 0.8 * X @ beta / np.std(X @ beta)
    offset, family = rng.normal(size=n) * rng.choice([0, 0.5]), str(rng.choice(["poisson", "binomial"]))
    mean = np.exp(eta + offset)
    y = rng.poisson(mean * np.exp(0.5)) if family == "poisson" else rng.random(n) < mean / (1 + mean)
    return X, 1.0 * y, family, offset


@pytest.mark.parametrize("seed", [23, 52, 82, 227, 389, 442, 449, 478])
def test_near_twins_need_no_ridge_and_keep_the_tolerance(seed):
    X, y, family, offset = twins(seed)
    default, tight = (glm_path(X, y, family, offset=offset, tol=tol) for tol in (1e-3, 1e-7))
    assert default.ridge == tight.ridge == 0
    eta = tight.intercept[0] + X @ tight.coef[0] + offset
    roots = np.exp(eta / 2) if family == "poisson" else 0.5 / np.cosh(eta / 2)
    triangle = np.linalg.qr(np.column_stack([np.ones(len(y)), X]) * roots[:, None], mode="r")
    gaps = np.column_stack([default.intercept - tight.intercept, default.coef - tight.coef])
    assert np.abs(gaps / np.linalg.norm(np.linalg.inv(triangle), axis=1)).max() <= 1e-3

"""Dense indicators round alike in single precision, so their errors add up where others' cancel."""

import numpy as np
import pytest

from bisector import glm_path


def draw(family, rng, n):
    return {"poisson": rng.poisson(3, n), "binomial": rng.random(n) < 0.5, "gamma": rng.gamma(3, size=n)}[
        family
    ]


@pytest.mark.parametrize("family", ["poisson", "binomial", "gamma"])
@pytest.mark.parametrize("levels", [5, 10, 30, 100, 520])
def test_the_last_of_a_full_set_is_aliased(family, levels):
    n = max(500, 24 * levels)
    X = np.eye(levels)[np.arange(n) % levels]
    for seed in range(6 if levels < 500 else 1):
        path = glm_path(X, draw(family, np.random.default_rng(seed), n), family)
        assert (path.aliased, path.ridge) == ([f"x{levels - 1}"], 0)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_the_tolerance_holds_with_a_reference_level(family):
    rng, levels, n = np.random.default_rng(0), 150, 6000
    X = np.column_stack([np.eye(levels)[np.arange(n) % levels, 1:], rng.normal(size=(n, 3))])
    y = draw(family, rng, n)
    default, tight = (glm_path(X, y, family, tol=tol) for tol in (1e-3, 1e-7))
    eta = tight.intercept[0] + X @ tight.coef[0]
    weights = np.exp(eta) if family == "poisson" else 0.25 / np.cosh(eta / 2) ** 2
    Z = np.column_stack([np.ones(n), X])
    errors = np.sqrt(np.linalg.inv((Z.T * weights) @ Z).diagonal()[1:])
    assert np.abs((default.coef - tight.coef) / errors).max() <= 1e-3

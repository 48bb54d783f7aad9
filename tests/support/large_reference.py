"""One problem, and one comparison, for every way of holding X."""

import numpy as np
from scipy.special import expit


def problem(family, n=600, p=8):
    """X is exact in float32. Some of its columns are full, and some weights are 0."""
    rng = np.random.default_rng(0)
    X = rng.normal(0.5, 1, (n, p)) * (rng.random((n, p)) < np.resize([1, 0.3, 0.1], p))
    X, offset = X.astype(np.float32).astype(float), rng.normal(0, 0.2, n)
    eta = X[:, :3] @ [0.5, -0.7, 0.8] + offset
    draws = {
        "gaussian": rng.normal(eta),
        "binomial": rng.binomial(1, expit(eta)),
        "poisson": rng.poisson(np.exp(eta)),
    }
    return X, draws[family], {"sample_weight": rng.integers(0, 3, n), "offset": offset}


def other_problem(family):
    X, y, _ = problem("gaussian", p=4)
    responses = {
        "gamma": np.exp(y / 2),
        "multinomial": np.digitize(y, [0, 1]),
        "multigaussian": np.column_stack([y, y**2]),
        "cox": np.column_stack([np.exp(-y), np.arange(len(y)) % 3 > 0]),
    }
    return X, responses[family]


def assert_same_fit(path, expected, held, X, criteria):
    assert path.order == expected.order
    errors = np.sqrt(expected.select(size=len(expected.order)).covariance.diagonal())
    gaps = np.column_stack([path.intercept - expected.intercept, path.coef - expected.coef])
    assert np.abs(gaps / errors).max() < path.tol
    for criterion in criteria:
        model, wanted = path.select(criterion, cv=3), expected.select(criterion, cv=3)
        assert model.terms == wanted.terms
        np.testing.assert_allclose(model.criterion.values, wanted.criterion.values, rtol=1e-5)
        np.testing.assert_allclose(model.predict(held, 0), wanted.predict(X, 0), atol=1e-5)

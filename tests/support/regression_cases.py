"""Small regression problems, and their paths by the literal definition."""

import numpy as np
import reference
from scipy.special import expit

FAMILIES = ["gaussian", "binomial", "poisson"]


def respond(family, eta, rng):
    if family == "binomial":
        return 1.0 * (rng.random(len(eta)) < expit(eta))
    return eta + rng.standard_normal(len(eta)) if family == "gaussian" else 1.0 * rng.poisson(np.exp(eta))


def problem(family, n=150, p=5, seed=0, correlation=0.5):
    """The first three columns matter, and neighbouring columns are correlated."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    return X, respond(family, 0.3 + X[:, :3] @ np.array([0.8, -0.7, 0.5])[:p], rng)


def literal_model(X, y, family, weights=1.0, offset=0.0, ridge=0.0):
    """On the columns as they are, after a column of ones."""
    design = np.column_stack([np.ones(len(X)), X])
    if family == "gaussian":
        return reference.NormalUnknownVariance(design, y - offset, np.diag(ridge * np.r_[0, X.var(0)]))
    return reference.GLM(design, y, family, weights, offset, ridge * np.r_[0, X.var(0)])


def literal_path(X, y, family, groups=None, keep=(), **options):
    """The estimates (intercept first), their standard errors at the start, the order and the radii."""
    model, p = literal_model(X, y, family, **options), X.shape[1]
    groups = [[j] for j in range(p) if j not in keep] if groups is None else groups
    kept = [0, *(j + 1 for j in keep), *([p + 1] if family == "gaussian" else [])]
    thetas, order, radii = reference.bisector_path(model, [[j + 1 for j in g] for g in groups], kept)
    if family == "gaussian":
        errors = np.sqrt(np.diag(np.linalg.inv(model.gram)) / thetas[0, -1])
        return thetas[:, :-1] / thetas[:, -1:], errors, order, radii
    return thetas, np.sqrt(np.diag(np.linalg.inv(model.psi(thetas[0])[2]))), order, radii


def estimates(path):
    return np.column_stack([path.intercept, path.coef])


def standard_errors(path, X):
    design = np.column_stack([np.ones(len(X)), X])
    weights = path.family.information(design @ estimates(path)[0])
    return np.sqrt(path.dispersion[0] * np.diag(np.linalg.inv(design.T * weights @ design)))


def assert_same_path(actual, expected, atol=1e-6):
    assert actual.order == expected.order
    np.testing.assert_allclose(actual.radius, expected.radius, atol=atol)
    np.testing.assert_allclose(estimates(actual), estimates(expected), atol=atol)

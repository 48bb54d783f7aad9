"""The engine's estimate of its error, against the gap to a path that is traced far more finely."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine

from bisector import glm_path, graph_path, table_path

TOL, FINE = 1e-3, 1e-7
# The estimate leaves out the knots and the kept coordinates' solves, which have fixed shares.
UNCOUNTED = 0.2 * TOL


def assert_covered(error, estimate):
    assert error <= TOL
    assert estimate <= TOL
    assert error <= 1.5 * estimate + UNCOUNTED


RESPONSES = {
    "gamma": lambda rng, n: rng.gamma(1, 1, n),
    "inverse_gaussian": lambda rng, n: rng.wald(1, 3, n),
    "tweedie": lambda rng, n: rng.gamma(rng.poisson(2, n), 1),
    "negative_binomial": lambda rng, n: rng.poisson(rng.gamma(1, 5, n)),
    "poisson": lambda rng, n: rng.poisson(1, n),
    "binomial": lambda rng, n: 1.0 * (rng.random(n) < 0.3),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("family", RESPONSES)
def test_skewed_columns(family, seed):
    """With gamma's log link the information never changes, so only the bends show the skew."""
    rng = np.random.default_rng(seed)
    X, y = np.exp(1.5 * rng.normal(size=(400, 120))), RESPONSES[family](rng, 400)
    X = X if family == "gamma" else X[:, :40]
    rough, fine = (glm_path(X, y, family, tol=tol) for tol in (TOL, FINE))
    errors = np.sqrt(np.diag(fine.select(size=fine.n_steps).covariance))
    gaps = np.column_stack([rough.intercept - fine.intercept, rough.coef - fine.coef])
    assert_covered(np.abs(gaps / errors).max(), rough._trace.error)


def with_a_total(seed):
    """The last column is almost the sum of three others, so the diagonal undoes most of an edge's move."""
    rng = np.random.default_rng(seed)
    X = rng.lognormal(size=(150, 7))
    return np.column_stack([X, X[:, :3].sum(axis=1) + 0.1 * rng.normal(size=150)])


@pytest.mark.parametrize(
    "X", [load_wine().data, load_breast_cancer().data[:, :10], *map(with_a_total, [7, 14, 26, 78, 86, 146])]
)
def test_graphs_of_collinear_variables(X):
    rough, fine = (graph_path(X, tol=tol) for tol in (TOL, FINE))
    K = fine.precision(0)
    errors = np.sqrt((np.outer(K.diagonal(), K.diagonal()) + K**2) / len(X))
    gaps = [rough.precision(step) - fine.precision(step) for step in range(fine.n_steps + 1)]
    assert_covered(np.abs(gaps / errors).max(), rough._walk.trace.error)


@pytest.mark.parametrize("seed", range(4))
def test_a_cell_adds_up_the_errors_of_many_parameters(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(4 * rng.lognormal(0, 1.4, (14, 14)))
    rough, fine = (table_path(counts, by="parameter", tol=tol) for tol in (TOL, FINE))
    gaps = [np.log(rough.fitted(step) / fine.fitted(step)) for step in range(fine.n_steps + 1)]
    assert_covered(np.abs(gaps * np.sqrt(fine.fitted(0))).max(), rough._trace.error)


def test_a_path_owns_up_when_rounding_beats_the_tolerance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 6))
    X[:, 1] = X[:, 0] + 3e-5 * rng.normal(size=100)
    y = X[:, 0] + rng.normal(size=100)
    path, reversed_rows = glm_path(X, y, tol=1e-10), glm_path(X[::-1], y[::-1], tol=1e-10)
    errors = np.sqrt(np.diag(path.select(size=path.n_steps).covariance))[1:]
    error = np.abs((path.coef - reversed_rows.coef) / errors).max()
    assert 1e-10 < error <= 3 * path._trace.error < 1e-5

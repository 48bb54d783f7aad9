"""Forward paths on columns that are all but dependent."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bisector import lars_path

METHODS = ["lar", "lasso", "stagewise", "groups", "responses"]


def powers_path(seed, degree, method):
    rng = np.random.default_rng(seed)
    x = rng.uniform(2, 7, 90)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.sin(3 * x) + rng.normal(0, 0.05, 90)
    if method == "responses":
        y = np.column_stack([y, np.cos(3 * x)])
        return X, y, lars_path(X, y)
    options = {"groups": np.arange(degree) // 2} if method == "groups" else {"method": method}
    return X, y, lars_path(X, y, **options)


def least_squares(X, y):
    basis = np.linalg.qr(np.column_stack([np.ones(len(X)), X - X.mean(axis=0)]))[0]
    return ((y - basis @ (basis.T @ y)) ** 2).sum()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("degree", [7, 9, 11, 13])
@pytest.mark.parametrize("seed", range(3))
def test_the_path_ends_at_least_squares_on_all_columns_that_it_does_not_name(seed, degree, method):
    X, y, path = powers_path(seed, degree, method)
    used = ~np.isin(path.column_names, path.aliased)
    assert path.coef[-1][used].all()
    assert path.rss[-1] == pytest.approx(least_squares(X[:, used], y), rel=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_sums_of_squares_are_those_of_the_coefficients(method):
    X, y, path = powers_path(0, 11, method)
    expected = [
        ((y - start - X @ coef) ** 2).sum() for start, coef in zip(path.intercept, path.coef, strict=True)
    ]
    assert_allclose(path.rss, expected, rtol=1e-7)

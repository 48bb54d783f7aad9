"""A path from the sums of squares and products is that of the rows."""

import numpy as np
import pytest
from large_reference import assert_same_fit
from sklearn.datasets import load_diabetes

import bisector

FRAME, Y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X, Y = FRAME.to_numpy(), Y.to_numpy()


def from_sums(X, y, **options):
    return bisector.gram_path(X.T @ X, X.T @ y, y @ y, len(y), x_mean=X.mean(0), y_mean=y.mean(), **options)


@pytest.mark.parametrize("options", [{}, {"ridge": "evidence"}, {"ridge": 3.0}])
def test_same_as_from_rows(options):
    path = from_sums(X, Y, **options)
    assert_same_fit(path, bisector.glm_path(X, Y, **options), X, X, ["bic", "aicc", "evidence"])


def test_without_means_there_is_no_intercept():
    path = bisector.gram_path(X.T @ X, X.T @ Y, Y @ Y, len(Y), dispersion=3000, keep=[1])
    expected = bisector.glm_path(X, Y, bisector.families.Gaussian(3000), keep=[1], fit_intercept=False)
    np.testing.assert_allclose(path.coef, expected.coef, atol=1e-7)


def test_names_are_kept_and_matched():
    path = bisector.gram_path(
        FRAME.T @ FRAME, (FRAME.T @ Y)[::-1], Y @ Y, len(Y), x_mean=FRAME.mean(), y_mean=Y.mean()
    )
    expected = bisector.glm_path(FRAME, Y).select()
    np.testing.assert_allclose(path.select().to_frame(), expected.to_frame(), rtol=1e-6)
    assert path.select().terms == expected.terms


def test_aliased_and_constant_columns():
    wider = np.column_stack([X * np.logspace(-6, 6, 10), X[:, 0] - X[:, 2], np.full(len(X), 0.1), 0 * Y])
    path = from_sums(wider, Y)
    assert path.aliased == ["x10", "x11", "x12"]
    assert path.order == bisector.glm_path(X, Y).order


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 90))
    y = 3 * X[:, 5] + rng.normal(size=40)
    assert from_sums(X, y).order == bisector.glm_path(X, y).order


def test_what_needs_rows_is_refused():
    path = from_sums(X, Y)
    for action in (lambda: path.select("cv"), path.stability, path.select().training_data):
        with pytest.raises(ValueError, match="needs the rows"):
            action()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"yty": 1.0}, "negative variance"),
        ({"xtx": -X.T @ X}, "negative variance"),
        ({"xtx": np.triu(X.T @ X)}, "not symmetric"),
        ({"xty": np.ones(3)}, "xty must have shape"),
        ({"yty": np.nan}, "yty must not be missing"),
        ({"n_samples": 5}, "5 rows cannot give"),
        ({"y_mean": 1.0}, "both x_mean and y_mean"),
    ],
)
def test_impossible_sums(change, message):
    with pytest.raises(ValueError, match=message):
        bisector.gram_path(**{"xtx": X.T @ X, "xty": X.T @ Y, "yty": Y @ Y, "n_samples": len(Y)} | change)


def test_one_column_and_a_zero_response_need_no_ridge():
    path = bisector.gram_path([[600.0]], [0.0], 0.0, 60)
    assert path.ridge == 0 and not path.coef.any()

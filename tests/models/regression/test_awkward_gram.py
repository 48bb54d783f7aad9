"""Awkward sums of squares and products, against least squares on the rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from regression_cases import literal_path, problem
from scipy.linalg import hadamard

from bisector import gram_path

X, Y = problem("gaussian")


def sums(X, y, weights=None):
    w = np.ones(len(y)) if weights is None else weights
    means = {"x_mean": w @ X / w.sum(), "y_mean": w @ y / w.sum()}
    return {"xtx": X.T * w @ X, "xty": X.T * w @ y, "yty": w @ y**2, "n_samples": w.sum()} | means


def test_units_change_nothing():
    path = gram_path(**sums(X * [1e9, 1e-9, 1, 1, 1], 1e-9 * Y))
    assert path.order == literal_path(X, Y, "gaussian")[2]
    model = path.select(size=3)
    assert_allclose(model.deviance, 1e-18 * sm.OLS(Y, sm.add_constant(X[:, model.terms])).fit().ssr)


@pytest.mark.parametrize("origin", [1e7, 1e8, 1.7e9])
def test_a_column_whose_spread_the_sums_have_lost_is_named(origin):
    path = gram_path(**sums(X + np.array([0, 0, 0, 0, origin]), Y))
    assert path.aliased == ["x4"] and "x4" in path.notes[0]
    assert_allclose(path.coef[0, :4], sm.OLS(Y, sm.add_constant(X[:, :4])).fit().params[1:], rtol=1e-6)


def test_types_and_layouts_change_nothing(tmp_path):
    whole, y = np.round(4 * X), np.round(4 * Y)
    xtx, xty = whole.T @ whole, whole.T @ y
    np.save(tmp_path / "xtx.npy", xtx)
    forms = [xtx.astype(np.float32), xtx.astype(np.int32), np.asfortranarray(xtx), xtx.tolist()]
    for given in [*forms, xtx.repeat(2, axis=1)[:, ::2], np.load(tmp_path / "xtx.npy", "r")]:
        path = gram_path(given, xty.astype(np.int64), np.int64(y @ y), np.int64(150))
        assert_allclose(path.coef[0], np.linalg.lstsq(whole, y)[0])
        assert_array_equal(given, whole.T @ whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"xtx": np.diag([1, 1, np.inf, 1, 1])}, "xtx .*column 2, row 2"),
        ({"xtx": pd.DataFrame(np.diag([1, 1, np.nan, 1, 1]), columns=list("abcde"))}, "column 'c', row 2"),
        ({"x_mean": [0, np.nan, 0, 0, 0]}, "x_mean .*row 1"),
        ({"n_samples": 0}, "n_samples"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        gram_path(**sums(X, Y) | change)


@pytest.mark.parametrize("threads", [1, 3])
def test_of_tied_terms_the_lowest_index_leaves_first(threads):
    balanced = 1.0 * hadamard(16)
    path = gram_path(**sums(balanced[:, 1:7], balanced[:, 1:8].sum(axis=1)), n_threads=threads)
    assert path.order == list(range(6))


@pytest.mark.parametrize("criterion", ["bic", "aic", "evidence"])
@pytest.mark.parametrize(("y", "terms"), [(0 * Y + 0.1, []), (0 * Y, []), (3 * X[:, 2] - 1, [2])])
def test_a_constant_or_exact_response(criterion, y, terms):
    model = gram_path(**sums(X, y)).select(criterion)
    assert model.terms == terms and np.isfinite(model.covariance).all()
    assert_allclose(model.predict(X), y, atol=1e-6)


def test_weighted_sums_are_those_of_repeated_rows():
    counts = np.random.default_rng(0).integers(0, 4, 150)
    model = gram_path(**sums(X, Y, counts)).select()
    fit = sm.OLS(Y.repeat(counts), sm.add_constant(X[:, model.terms].repeat(counts, axis=0))).fit()
    assert_allclose(model.to_frame()[["estimate", "std_error"]].T, [fit.params, fit.bse])


def test_one_row_is_predicted_by_its_names():
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = gram_path(**sums(X, Y) | {"xtx": frame.T @ frame}).select(size=5)
    assert_allclose(model.predict(frame.iloc[:1, ::-1]), sm.OLS(Y, sm.add_constant(X)).fit().predict()[:1])


def test_the_rows_of_xtx_are_matched_by_name_too():
    frame = pd.DataFrame(X, columns=list("abcde"))
    path = gram_path(**sums(X, Y) | {"xtx": (frame.T @ frame)[::-1]})
    assert_allclose(path.coef[0], sm.OLS(Y, sm.add_constant(X)).fit().params[1:])

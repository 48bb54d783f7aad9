"""Awkward factors, folds and layouts on forward paths."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from regression_cases import problem
from scipy.linalg import hadamard
from sklearn.linear_model import lars_path as their_lars_path

from bisector import lars_path

X, Y = problem("gaussian", n=60)
FRAME = pd.DataFrame(X[:, :3], columns=list("uvw")).assign(f=list("abc") * 20)


def test_flags_strides_and_memory_maps_change_nothing(tmp_path):
    flags = 1.0 * (X > 0)
    np.save(tmp_path / "X.npy", flags)
    expected = their_lars_path((flags - flags.mean(0)) / flags.std(0), Y - Y.mean())[2].T / flags.std(0)
    for given in [X > 0, flags.repeat(2, axis=1)[:, ::2], np.load(tmp_path / "X.npy", "r")]:
        assert_allclose(lars_path(given, Y).coef, expected, atol=1e-9)
        assert_array_equal(given, X > 0)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (X[:0], Y[:0], "X has no rows"),
        (FRAME.assign(f=FRAME["f"].mask(FRAME.index == 4)), Y, "column 'f', row 4; pass missing='drop'"),
    ],
)
def test_bad_input_is_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        lars_path(X, y)


@pytest.mark.parametrize("empty", [0, 4, 8])
def test_an_empty_combination_has_no_freedom(empty):
    cells = pd.DataFrame(itertools.product("abc", "uvw"), columns=["f", "g"]).drop(empty)
    frame = pd.concat([cells] * 3).assign(y=Y[:24])
    path = lars_path(frame, formula="y ~ f * g")
    assert len(path.aliased) == 1 and path.df[-1] == pytest.approx(8)
    assert_allclose(
        path.rss[-1], ((frame["y"] - frame.groupby(["f", "g"])["y"].transform("mean")) ** 2).sum()
    )


@pytest.mark.parametrize("threads", [1, 3])
def test_many_tied_columns_enter_together_at_any_thread_count(threads):
    balanced = hadamard(512)[:, 1:401]
    path = lars_path(balanced, balanced @ np.tile([1, -2], 200), n_threads=threads)
    assert path.entered == [[], list(range(1, 400, 2)), list(range(0, 400, 2))]


@pytest.mark.parametrize("refit", [True, False])
def test_weights_score_folds_as_repeated_rows_do(refit):
    counts = np.random.default_rng(0).integers(0, 4, 60)

    def scores(rows, weights):
        folds = [(np.flatnonzero(rows % 3 != k), np.flatnonzero(rows % 3 == k)) for k in range(3)]
        return (
            lars_path(X[rows], Y[rows], sample_weight=weights).select("cv", refit, cv=folds).criterion.values
        )

    assert_allclose(scores(np.arange(60), counts), scores(np.arange(60).repeat(counts), None))


@pytest.mark.parametrize("method", ["lar", "lasso"])
def test_a_level_seen_once_survives_every_fold(method):
    model = lars_path(FRAME.assign(f=["once", *FRAME["f"][1:]]), Y, method=method).select("cv")
    assert np.isfinite(model.criterion.values).all() and {"u", "v"} <= set(model.terms)


def test_the_coding_is_frozen_at_the_fit():
    model = lars_path(FRAME, Y).select(size=4)
    row = FRAME.iloc[[1], ::-1].assign(f=pd.Categorical(["b"], ["z", "b"]))
    assert_allclose(model.predict(row), smf.ols("y ~ u + v + w + f", FRAME.assign(y=Y)).fit().predict()[1])
    with pytest.raises(ValueError, match=r"'f'.*'z'"):
        model.predict(row.assign(f="z"))


def test_a_problem_too_large_for_memory_is_refused():
    from scipy.sparse import eye_array

    with pytest.raises(MemoryError, match=r"GB.*max_steps"):
        lars_path(eye_array(400_000, 300_000, format="csc"), np.arange(400_000.0))

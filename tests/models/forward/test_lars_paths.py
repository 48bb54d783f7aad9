import json
import os
import pickle

import numpy as np
import pandas as pd
import places
import pytest
from lars_reference import assert_scalar_path, mrrgv, orthonormal_groups, strength
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import hadamard
from sklearn import linear_model
from sklearn.datasets import load_diabetes

from bisector import lars_path

METHODS = ["lar", "lasso", "stagewise"]
NORMS = [1, 2, np.inf]
# More seeds for the property tests: LARS_SEEDS=5000 pytest tests/test_lars_paths.py
SEEDS = int(os.environ.get("LARS_SEEDS", 60))


def problem(n=40, p=8, q=1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    Y = X[:, :3] @ rng.normal(size=(3, q)) + rng.normal(size=(n, q))
    return X, Y if q > 1 else Y[:, 0]


@pytest.mark.parametrize("method", ["lar", "lasso", "forward.stagewise"])
def test_diabetes_equals_r(method):
    expected = json.loads((places.EXPECTED / "lars.json").read_text())[method]
    path = lars_path(*load_diabetes(return_X_y=True, scaled=False), method=method)
    actions = [[j + 1 for j in a] + [-j - 1 for j in b] for a, b in zip(path.entered, path.left, strict=True)]
    assert actions[1:] == expected["actions"]
    assert_allclose(path.coef, expected["beta"], atol=1e-9)
    assert_allclose(path.correlation, [*expected["lambda"], 0], rtol=1e-10)
    assert_allclose(path.rss, expected["rss"], rtol=1e-11)
    cp = path.select("cp").criterion
    assert cp.step == 7
    assert_allclose(cp.values[:8], expected["cp"][:8], rtol=1e-9)


@pytest.mark.parametrize(
    ("norm", "levels"),
    [
        (1, [3.194195, 1.127153, 1.086053]),
        (2, [2.458570, 1.005381, 0.912215]),
        ("inf", [2.283802, 1.029343, 0.892122]),
    ],
)
def test_worked_values(norm, levels):
    i = np.arange(1, 13)
    X = np.sin(np.outer(i, np.arange(1, 7) ** 2) / 7)
    Y = np.column_stack([np.cos(i) + X[:, 0], np.cos(2 * i) + X[:, 3]])
    path = lars_path(X, Y, groups=[1, 1, 2, 2, 2, 3], norm=norm)
    assert path.order == [2, 3, 1]
    assert_allclose(path.correlation, [*levels, 0], atol=1e-6)
    if norm == 2:
        assert_allclose(path.select("cp").criterion.values, [36.0396, 11.0303, 12.0980, 14], atol=1e-4)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("q", [1, 4])
@pytest.mark.parametrize(
    ("n", "p", "width"), [(40, 9, 1), (40, 14, 3), (15, 30, 3), (12, 70, 1), (12, 70, 4)]
)
def test_equals_the_definition(n, p, width, q, norm):
    X, Y = problem(n, p, q)
    groups = np.random.default_rng(1).permutation(p) // width
    path = lars_path(X, Y, groups=groups, norm=norm)
    levels, fits, df = mrrgv(X, Y.reshape(n, q), groups, norm)
    fitted = X @ path.coef.reshape(-1, p, q) + path.intercept.reshape(-1, 1, q)
    assert_allclose(path.correlation, levels, atol=1e-9)
    assert_allclose(fitted, fits, atol=1e-8)
    assert_allclose(path.df, df, atol=1e-6)
    assert_allclose(path.rss, ((Y.reshape(n, q) - fits) ** 2).sum(axis=(1, 2)), atol=1e-8)


@pytest.mark.parametrize("norm", NORMS)
def test_active_groups_share_one_correlation(norm):
    X, Y = problem(400, 330, 3)
    groups = np.arange(330) // 5
    path, bases = lars_path(X, Y, groups=groups, norm=norm), orthonormal_groups(X, groups)
    for step, level in enumerate(path.correlation):
        residuals = Y - X @ path.coef[step] - path.intercept[step]
        strengths = np.array([strength(basis.T @ residuals, norm) for basis in bases])
        assert_allclose(strengths[path.order[: step + 1]], level, atol=1e-10)
        assert strengths.max() <= level + 1e-10
    assert_allclose(path.coef[-1], np.linalg.lstsq(X - X.mean(axis=0), Y)[0], atol=1e-9)


@pytest.mark.parametrize("norm", NORMS)
def test_reductions_to_lars(norm):
    X, y = problem()
    expected = lars_path(X, y).coef
    assert_allclose(lars_path(X, y[:, None], groups=range(8), norm=norm).coef, expected, atol=1e-12)
    twice = lars_path(X, np.column_stack([y, -2 * y]), norm=norm).coef
    assert_allclose(twice, np.stack([expected, -2 * expected], axis=2), atol=1e-10)


@pytest.mark.parametrize("norm", NORMS)
def test_recoding_a_group_changes_nothing(norm):
    X, Y = problem(q=3)
    mixed = X @ np.kron(np.eye(4), [[1, 3], [-2, 0.5]])
    paths = [lars_path(x, Y, groups=np.arange(8) // 2, norm=norm) for x in (X, mixed)]
    assert_allclose(X @ paths[0].coef, mixed @ paths[1].coef, atol=1e-10)


@pytest.mark.parametrize(("n", "p"), [(60, 40), (30, 200)])
def test_lasso_equals_scikit_learn(n, p):
    X, y = problem(n, p)
    X, y = X / np.linalg.norm(X, axis=0), 100 * y
    alphas, _, coef = linear_model.lars_path(X, y, method="lasso")
    path = lars_path(X, y, method="lasso", fit_intercept=False)
    assert any(path.left)
    assert_allclose(path.coef, coef.T, atol=1e-6)
    assert_allclose(path.correlation, n * alphas, atol=1e-7)


def degenerate(seed):
    """Small integers, which tie and are collinear in every way; or columns that are nearly alike."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(2, 16), rng.integers(1, 50)
    if seed % 4 == 0:
        return rng.normal(size=(n, 1)) + 0.01 * rng.normal(size=(n, p)), rng.normal(size=n)
    X = rng.integers(0, 2 + seed % 2, (n, p)) * 1.0
    return X, X[:, :2].sum(axis=1) if seed % 5 == 0 else rng.integers(0, 3, n) * 1.0


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_problems_meet_the_conditions(method):
    for seed in [*range(SEEDS), 96, 152, 588, 1404]:
        X, y = degenerate(seed)
        assert_scalar_path(lars_path(X, y, method=method), X, y)


@pytest.mark.parametrize("norm", NORMS)
def test_degenerate_groups_end_at_least_squares(norm):
    for seed in [*range(SEEDS), 96, 152, 588, 1404]:
        X, y = degenerate(seed)
        Y = np.column_stack([y, np.roll(y, 1)])
        path = lars_path(X, Y, groups=np.arange(X.shape[1]) // 3, norm=norm)
        residuals = Y - X @ path.coef[-1] - path.intercept[-1]
        assert_allclose(X.T @ residuals, 0, atol=1e-7)
        assert np.isfinite(path.df).all()
        assert (np.diff(path.correlation) <= 0).all()


@pytest.mark.parametrize("method", METHODS)
def test_tied_columns_enter_together(method):
    X = hadamard(8)[:, 1:5]
    path = lars_path(X, X @ [1, -2, 2, 1], method=method)
    assert path.entered == [[], [1, 2], [0, 3]]
    assert_allclose(path.coef[1], [0, -1, 1, 0], atol=1e-14)


@pytest.mark.parametrize("method", METHODS)
def test_threads_change_nothing(method):
    X, y = problem(400, 330)
    assert_array_equal(*(lars_path(X, y, method=method, n_threads=count).coef for count in (1, 3)))


@pytest.mark.parametrize("p", [8, 30, 120])
@pytest.mark.parametrize("options", [{"method": "lasso"}, {"groups": 2}])
def test_weights_are_repeated_rows(p, options):
    X, y = problem(24, p)
    options = {"groups": np.arange(p) // 2} if "groups" in options else options
    counts = np.random.default_rng(0).integers(0, 4, 24)
    weighted = lars_path(X, y, sample_weight=counts, weight_kind="frequency", **options)
    repeated = lars_path(X.repeat(counts, axis=0), y.repeat(counts), **options)
    for name in ["coef", "intercept", "correlation", "rss", "df"]:
        assert_allclose(getattr(weighted, name), getattr(repeated, name), atol=1e-7)
    assert_allclose(*(path.select(sigma2=1).criterion.values for path in (weighted, repeated)))


def test_units_change_nothing():
    X, y = problem()
    moved = X * [1e9, 1e-9, 1, 1, 1, 1, 1, 1] + [0, 0, 1.7e9, 0, 0, 0, 0, 0]
    expected, path = lars_path(X, y), lars_path(moved, 1e-9 * y)
    assert path.order == expected.order
    assert_allclose(path.rss, 1e-18 * expected.rss, rtol=1e-6)
    for criterion in ["cp", "bic", "cv"]:
        assert path.select(criterion).terms == expected.select(criterion).terms


def test_scaled_responses_have_no_units():
    X, Y = problem(q=2)
    path = lars_path(X, Y * [1e6, 1e-6], scale_responses=True)
    expected = lars_path(X, Y / Y.std(axis=0))
    assert_allclose(path.coef, expected.coef * Y.std(axis=0) * [1e6, 1e-6], rtol=1e-9)
    assert_allclose(path.select("cp").criterion.values, expected.select("cp").criterion.values)


@pytest.mark.parametrize("p", [8, 90])
@pytest.mark.parametrize("form", [np.float32, np.int64, np.asfortranarray, sparse.csr_array])
def test_storage_changes_nothing(form, p):
    X, y = problem(20, p)
    X = X.round()
    X.flags.writeable = y.flags.writeable = False
    groups = np.arange(p) // 2
    assert_allclose(lars_path(form(X), y, groups=groups).coef, lars_path(X, y, groups=groups).coef, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("p", [8, 200])
def test_aliased_columns_are_named_and_left_out(method, p):
    X, y = problem(p=p)
    extra = [X[:, 0], -X[:, 1], np.ones(40)] + [X[:, 0] + X[:, 2]] * (p < 40)
    path, clean = lars_path(np.column_stack([X, *extra]), y, method=method), lars_path(X, y, method=method)
    assert path.aliased == [f"x{p + i}" for i in range(len(extra))]
    assert_allclose(path.coef, np.pad(clean.coef, [(0, 0), (0, len(extra))]), atol=1e-9)
    assert_allclose(path.df, clean.df)


@pytest.mark.parametrize("p", [8, 200])
@pytest.mark.parametrize("criterion", ["cp", "bic", "cv"])
def test_constant_and_exact_responses(criterion, p):
    X, _ = problem(p=p)
    assert lars_path(X, np.full(40, 0.1)).select(criterion).terms == []
    exact = lars_path(X, 3 * X[:, 4] + 1).select(criterion)
    assert exact.terms == [4]
    assert_allclose([exact.coef[4], exact.intercept], [3, 1])


def test_a_tiny_residual_is_measured():
    X, noise = problem()
    y = X[:, 0] + 1e-9 * noise
    path = lars_path(X, y)
    assert_allclose(path.rss, ((y - path.coef @ X.T - path.intercept[:, None]) ** 2).sum(axis=1), rtol=1e-4)


def test_a_factor_is_a_group():
    X, Y = problem(q=2)
    labels = pd.Categorical(list("abcd") * 10, categories=list("abcde"))
    frame = pd.DataFrame({"f": labels, "x": X[:, 0], "u": Y[:, 0], "v": Y[:, 1]})
    path = lars_path(frame, ["u", "v"])
    coded = pd.get_dummies(frame[["f", "x"]])[["f_b", "f_c", "f_d", "x"]].to_numpy(float)
    assert (path.responses, path.aliased) == (["u", "v"], ["f[e]"])
    assert_allclose(path.coef[:, [0, 1, 2, 4]], lars_path(coded, Y, groups=list("fffx")).coef, atol=1e-12)
    lasso = lars_path(frame, formula="u ~ f + x", method="lasso")
    assert "one by one" in lasso.notes[0]
    assert_allclose(lasso.rss, lars_path(coded, Y[:, 0], method="lasso").rss)


def test_missing_rows_are_dropped_on_request():
    X, Y = problem(q=2)
    X[0, 1] = Y[1, 1] = np.nan
    path = lars_path(X, Y, sample_weight=np.arange(1, 41), missing="drop")
    assert path.n_missing == 2
    assert_allclose(path.coef, lars_path(X[2:], Y[2:], sample_weight=np.arange(3, 41)).coef)


def test_max_steps_gives_the_start_of_the_path():
    X, y = problem()
    whole, start = lars_path(X, y), lars_path(X, y, max_steps=3)
    assert_allclose(start.coef, whole.coef[:4])
    assert_allclose([*start.rss, start.sigma2], [*whole.rss[:4], whole.sigma2])
    assert "stops at step 3" in start.notes[0]
    assert lars_path(X, y, max_steps=8).notes == []


def test_a_path_is_plain_data_and_linear_between_steps():
    path = pickle.loads(pickle.dumps(lars_path(*problem(q=2))))
    assert_allclose(path.coef_at(2.25), 0.75 * path.coef[2] + 0.25 * path.coef[3])
    assert_allclose(path.intercept_at(-1), path.intercept[8])
    assert path.to_frame()["entered"].tolist() == ["", *(f"x{j}" for j in path.order)]
    assert repr(path).startswith("MRSR path (2-norm) on 8 columns, 8 steps")


def test_progress_can_interrupt():
    def stop(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lars_path(*problem(), progress=stop)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "ridge"}, "method must be one of"),
        ({"norm": 3}, "norm must be one of"),
        ({"max_steps": 0}, "max_steps must be"),
        ({"method": "lasso", "groups": [0, 0, 1, 2, 3, 4, 5, 6]}, "not defined for groups"),
        ({"method": "stagewise", "Y": np.ones((40, 2))}, "not defined for several responses"),
        ({"groups": [0, 1]}, "one label for each of the 8 columns"),
        ({"Y": np.ones(39)}, "Y has 39 rows, but X has 40"),
        ({"Y": np.ones((40, 0))}, "Y has no columns"),
        ({"Y": np.full(40, 1e200)}, "rescale"),
        ({"Y": np.full((40, 2), [1, np.inf])}, "column 1, row 0 is inf"),
        ({"X": np.full((40, 2), [1, np.nan])}, "column 1, row 0 is nan"),
        ({"sample_weight": -np.ones(40)}, "must not be negative"),
    ],
)
def test_bad_input_is_named(change, message):
    X, y = problem()
    with pytest.raises(ValueError, match=message):
        lars_path(**{"X": X, "Y": y} | change)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gap", [1e-3, 1e-4, 1e-5])
def test_a_faint_difference_does_not_stand_in_for_a_column(method, gap):
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 30))
    X, y = np.column_stack([a, a + gap * b, b, b + 1e-3 * c]), c + 0.1 * noise
    path = lars_path(X, y, method=method)
    least = np.linalg.lstsq(np.column_stack([np.ones(30), a, b, c]), y, rcond=None)[1][0]
    assert len(path.aliased) == 1
    assert path.rss[-1] == pytest.approx(least, rel=1e-4)

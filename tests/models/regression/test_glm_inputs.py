"""Awkward inputs give the clean result, or an error that names the cause."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from regression_cases import FAMILIES, assert_same_path, estimates, problem

from bisector import glm_path

each_family = pytest.mark.parametrize("family", FAMILIES)


@each_family
def test_units_change_nothing(family):
    X, y = problem(family)
    X = np.round(X * 2**20) / 2**20  # so that the shift is exact
    scales, y_scale = np.array([1e9, 1e-9, 1, -3, 1]), 1e-9 if family == "gaussian" else 1
    clean, odd = glm_path(X, y, family), glm_path(X * scales + [0, 0, 1.7e9, 0, 0], y * y_scale, family)
    assert odd.order == clean.order
    np.testing.assert_allclose(odd.coef * scales / y_scale, clean.coef, atol=1e-6)
    for size in range(6):
        assert odd.select(size=size).deviance / y_scale**2 == pytest.approx(clean.select(size=size).deviance)


@each_family
def test_types_and_layouts_change_nothing(family, tmp_path):
    X, y = problem(family)
    X = np.round(X * 4)
    np.save(tmp_path / "X.npy", X)
    layouts = [X.astype(np.float32), X.astype(np.int16), np.asfortranarray(X), X.tolist(), X.astype(">f8")]
    layouts += [
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1, ::-1].copy()[::-1, ::-1],
        np.load(tmp_path / "X.npy", "r"),
    ]
    clean, y_before = glm_path(X.copy(), y, family, tol=1e-8), y.copy()
    for given in layouts:
        assert_same_path(glm_path(given, y, family, tol=1e-8), clean)
        np.testing.assert_array_equal(given, X)
    np.testing.assert_array_equal(y, y_before)
    assert_same_path(glm_path(X > 0, y, family), glm_path(1.0 * (X > 0), y, family))


def changed(array, place, value):
    result = np.array(array, float)
    result[place] = value
    return result


X, Y = problem("poisson")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": changed(X, (7, 2), np.nan)}, "X .*NaN.* column 2, row 7"),
        ({"X": changed(X, (0, 4), -np.inf)}, "X .*column 4, row 0 is -inf"),
        ({"X": changed(X, (3, 1), 1e200)}, "'x1' has values over 1e150"),
        ({"X": X * 1e-200}, "'x0' varies by under"),
        ({"X": pd.DataFrame(changed(X, (7, 2), np.inf), columns=list("abcde"))}, "column 'c', row 7"),
        ({"X": X[:0], "y": Y[:0]}, "X has no rows"),
        ({"X": X[:, 0]}, "reshape"),
        ({"X": X + 1j}, "X must hold real numbers"),
        ({"y": Y[1:]}, "y has 149 rows, but X has 150"),
        ({"y": None}, "y is needed"),
        ({"y": changed(Y, 9, np.nan)}, "y .* row 9"),
        ({"y": changed(Y, 9, -1)}, "y .*negative.* row 9"),
        ({"y": 0 * Y}, "all counts in y are 0"),
        ({"y": 0 * Y + 1, "family": "binomial"}, "only one class"),
        ({"y": ["a"] * 150, "family": "binomial"}, "only one class"),
        ({"family": "binomial"}, "from 0 to 1"),
        ({"sample_weight": changed(Y, 4, -2)}, "sample_weight .*negative.* row 4"),
        ({"sample_weight": 0 * Y}, "sample_weight is zero"),
        ({"offset": changed(Y, 5, np.inf)}, "offset .* row 5"),
        ({"offset": Y[1:]}, "offset has 149 rows"),
        ({"family": "poison"}, "family must be one of"),
        ({"keep": [5]}, "keep has 5"),
        ({"groups": [0, 1]}, "one label for each of the 5"),
        ({"tol": 0}, "tol must be"),
        ({"ridge": -1}, "ridge must be"),
        ({"screen": 0}, "screen must be"),
        ({"n_threads": 0}, "n_threads must be"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        glm_path(**{"X": X, "y": Y, "family": "poisson"} | change)


@each_family
def test_missing_values_drop_one_set_of_rows_on_request(family):
    X, y = problem(family)
    weights, offset = np.random.default_rng(0).uniform(0.5, 1, (2, 150))
    frame = pd.DataFrame(X).assign(f=list("abc") * 50)
    holes = frame.copy()
    holes.loc[3, 1], holes.loc[8, "f"] = np.nan, None
    with pytest.raises(ValueError, match="column 1, row 3; pass missing='drop'"):
        glm_path(holes, y, family)
    given = {"sample_weight": changed(weights, 20, np.nan), "offset": changed(offset, 30, np.nan)}
    path = glm_path(holes, changed(y, 40, np.nan), family, missing="drop", **given)
    rows = np.delete(np.arange(150), [3, 8, 20, 30, 40])
    assert_same_path(
        path, glm_path(frame.iloc[rows], y[rows], family, sample_weight=weights[rows], offset=offset[rows])
    )
    assert path.n_missing == 5 and "5" in path.notes[0]


@each_family
@pytest.mark.parametrize("ridge", ["auto", "evidence"])
def test_aliased_columns_are_named_and_change_nothing(family, ridge):
    X, y = problem(family)
    extra = np.column_stack([X[:, 0], -2 * X[:, 3], X[:, 1] + X[:, 2] + 1, np.full(150, 0.1)])
    path, clean = (glm_path(given, y, family, tol=1e-8, ridge=ridge) for given in (np.hstack([X, extra]), X))
    assert path.aliased == ["x5", "x6", "x7", "x8"] and "x5, x6, x7, x8" in path.notes[0]
    assert path.order == clean.order and not path.coef[:, 5:].any()
    np.testing.assert_allclose(path.coef[:, :5], clean.coef, atol=1e-7)
    np.testing.assert_allclose(path.select().criterion.value, clean.select().criterion.value)


@pytest.mark.parametrize("levels", [list("zabc"), list("abzc")])
def test_an_unused_level_has_no_freedom(levels):
    X, y = problem("poisson")
    frame = pd.DataFrame({"x": X[:, 0], "f": list("abc") * 50})
    path = glm_path(frame.assign(f=pd.Categorical(frame.f, levels)), y, "poisson")
    assert path.aliased == ["f[z]"] and path.n_parameters[0] == 4
    np.testing.assert_allclose(path.radius, glm_path(frame, y, "poisson").radius)


@pytest.mark.parametrize("empty", [0, 4, 8])
def test_an_empty_combination_has_no_freedom(empty):
    cells = pd.DataFrame(itertools.product("abc", "uvw"), columns=["f", "g"]).assign(
        y=np.arange(3.0, 12) ** 2
    )
    path = glm_path(cells.drop(empty), formula="y ~ f * g", family="poisson")
    assert len(path.aliased) == 1 and path.n_parameters[0] == 8
    assert path.ridge == 0 and path.screened_out == []
    assert path.select(size=3).deviance == pytest.approx(0, abs=1e-8)


@each_family
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_of_tied_terms_the_lowest_index_leaves_first(family, threads):
    X = np.array(list(itertools.product([-1.0, 1.0], repeat=6)) * 20)
    eta = 0.3 * X.sum(1)
    y = {"gaussian": eta + X.prod(1), "binomial": 1 / (1 + np.exp(-eta)), "poisson": np.exp(eta)}[family]
    path = glm_path(X, y, family, n_threads=threads)
    assert path.order == list(range(6))
    np.testing.assert_allclose(path.radius[1:], 0, atol=1e-4)


@pytest.mark.parametrize("criterion", ["bic", "aic", "evidence", "cv"])
def test_a_constant_or_exact_response(criterion):
    X, _ = problem("gaussian")
    for y, terms in [(np.full(150, 0.1), []), (np.zeros(150), []), (3 * X[:, 2] - 1, [2])]:
        path = glm_path(X, y)
        model = path.select(criterion)
        assert np.isfinite(estimates(path)).all() and np.isfinite(path.radius).all()
        assert model.terms == terms and np.isfinite(model.covariance).all()
        np.testing.assert_allclose(model.predict(X), y, atol=1e-6)


def test_a_small_effect_beside_a_huge_one():
    X, y = problem("gaussian")
    model = glm_path(X, y + 1e8 * X[:, 4]).select()
    assert model.terms == [0, 1, 2, 4]
    np.testing.assert_allclose(
        model.deviance, sm.OLS(y, sm.add_constant(X[:, model.terms])).fit().ssr, rtol=1e-6
    )


def separated_cases():
    X, y = problem("binomial")
    flag = np.arange(150) < 2
    counts = problem("poisson")[1]
    yield "binomial", X, 1.0 * (X[:, 1] > 0.2), {}, {"x1"}
    yield "binomial", np.column_stack([X, flag]), np.where(flag, 1, y), {}, {"x5"}
    yield "binomial", np.column_stack([X, flag]), np.where(flag, 1, y), {"keep": [5]}, {"x5"}
    yield "binomial", np.column_stack([X, flag - X[:, 0]]), np.where(flag, 0, y), {}, {"x0", "x5"}
    yield "binomial", X, 1.0 * (X[:, 3] + X[:, 4] > 0), {}, {"x3", "x4"}
    frame = pd.DataFrame(X).assign(f=list("abc") * 50)
    yield "poisson", frame, counts * (frame.f != "b"), {}, {"f[b]"}
    yield "poisson", frame, counts * (frame.f != "a"), {"keep": "f"}, {"f[a]"}


@pytest.mark.parametrize(("family", "X", "y", "options", "culprits"), list(separated_cases()))
def test_separation_is_named_and_everything_stays_finite(family, X, y, options, culprits):
    path = glm_path(X, y, family, **options)
    assert set(path.separated[: len(culprits)]) == culprits and path.ridge > 0
    assert "separated" in path.notes[-1] and np.abs(estimates(path)).max() < 200
    model = path.select(size=path.n_steps)
    assert model.ridge > 0 and "In this model the response is separated" in model.summary()
    assert np.abs(model.coef).max() < 50 and np.isfinite(model.covariance).all()
    assert np.isfinite(path.select().to_frame()[["estimate", "std_error"]]).all(axis=None)
    with pytest.raises(ValueError, match=r"separated by .* use ridge='auto'"):
        glm_path(X, y, family, ridge=0, **options)


def test_extreme_probabilities_raise_no_alarm():
    X, y = problem("binomial")
    X[:2, 0], y[:2] = [2000, -2000], [1, 0]
    path = glm_path(X, y, "binomial")
    assert path.ridge == 0 and path.notes == []
    np.testing.assert_allclose(path.coef[0], glm_path(X[2:], y[2:], "binomial").coef[0], atol=1e-6)


def test_a_saturated_model_with_positive_counts_raises_no_alarm():
    counts = np.array([3.0, 1, 40, 7, 1])
    path = glm_path(np.eye(5)[:, 1:], counts, "poisson")
    assert path.ridge == 0 and path.notes == []
    np.testing.assert_allclose(path.coef[0], np.log(counts[1:] / 3), atol=1e-6)


@each_family
def test_integer_weights_are_repeated_rows(family):
    X, y = problem(family)
    weights = np.random.default_rng(0).integers(0, 4, 150)
    rows = np.repeat(np.arange(150), weights)
    weighted, repeated = (
        glm_path(X, y, family, sample_weight=weights, weight_kind="frequency", tol=1e-8),
        glm_path(X[rows], y[rows], family, tol=1e-8),
    )
    assert_same_path(weighted, repeated)
    for criterion in ["aicc", "bic", "ebic", "evidence"]:
        a, b = weighted.select(criterion), repeated.select(criterion)
        np.testing.assert_allclose(a.criterion.values, b.criterion.values, rtol=1e-6)
        np.testing.assert_allclose(a.to_frame(), b.to_frame(), rtol=1e-5)

    def folds(source):
        return [(np.flatnonzero(source % 3 != k), np.flatnonzero(source % 3 == k)) for k in range(3)]

    scores = [
        path.select("cv", cv=folds(source)).criterion.values
        for path, source in [(weighted, np.arange(150)), (repeated, rows)]
    ]
    np.testing.assert_allclose(*scores, rtol=1e-6)


def test_proportions_with_trials_are_their_successes_and_failures():
    X = problem("binomial", n=30)[0]
    successes = np.random.default_rng(0).binomial(4, 0.4, 30)
    rows = glm_path(
        np.repeat(X, 4, axis=0), (np.arange(4) < successes[:, None]).ravel(), "binomial", tol=1e-8
    )
    grouped = glm_path(X, successes / 4, "binomial", sample_weight=4, tol=1e-8)
    assert_same_path(grouped, rows)
    assert grouped.select(size=2).log_likelihood == pytest.approx(rows.select(size=2).log_likelihood)


def test_exposure_counts_in_the_null_model_the_folds_and_predictions():
    rng = np.random.default_rng(0)
    exposure = np.exp(rng.uniform(0, 6, 300))
    X, y = np.column_stack([np.log(exposure), rng.standard_normal(300)]), rng.poisson(0.1 * exposure)
    path = glm_path(X, y, "poisson", offset=np.log(exposure))
    assert np.exp(path.intercept[-1]) == pytest.approx(y.sum() / exposure.sum())
    model = path.select("cv", one_standard_error=True)
    assert model.terms == [] and model.criterion.value < 1.3
    np.testing.assert_allclose(model.predict(X, offset=np.log(exposure)), exposure * y.sum() / exposure.sum())
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(X)


@pytest.mark.parametrize("seed", range(3))
def test_log_means_from_minus_15_to_20(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.linspace(-15, 20, 200), rng.standard_normal((200, 3))])
    y = rng.poisson(np.exp(X[:, 0])).astype(float)
    path = glm_path(X, y, "poisson")
    assert path.order[-1] == 0 and path.ridge == 0
    np.testing.assert_allclose(path.coef[0], [1, 0, 0, 0], atol=1e-4)
    np.testing.assert_allclose(np.exp(path.intercept + X @ path.coef.T).sum(0), y.sum(), rtol=1e-7)
    assert glm_path(X[:, 1:], y, "poisson", offset=X[:, 0]).aliased == []


def test_a_problem_too_large_for_memory_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(MemoryError, match=r"300,001 parameters would need about .* GB.*screen"):
        glm_path(rng.standard_normal((8, 300_000)), rng.standard_normal(8), screen=False)


def test_a_path_notices_that_x_was_changed():
    X, y = problem("gaussian")
    path = glm_path(X, y)
    X *= 2
    with pytest.raises(ValueError, match="changed in place"):
        path.select()


@each_family
def test_no_candidates(family):
    X, y = problem(family)
    for path in (glm_path(X[:, :0], y, family), glm_path(X, y, family, keep=range(5))):
        assert path.order == [] and len(path.coef) == 1
        for criterion in ["bic", "evidence", "cv"]:
            assert path.select(criterion).predict(X[:, : path.coef.shape[1]]).mean() == pytest.approx(
                y.mean()
            )

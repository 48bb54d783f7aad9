"""The other ways in to a random problem, against its path from a dense array."""

import dask
import dask.array as da
import fuzz_problems as problems
import numpy as np
import pandas as pd
from fuzz_paths import assert_finite, basis, distance_to_mle, rounding_of, weights_of
from fuzz_problems import pick
from numpy.testing import assert_allclose
from scipy import sparse

import bisector


def predictors(path, X):
    return np.array([X @ coef + intercept for coef, intercept in zip(path.coef, path.intercept, strict=True)])


def is_exact(dispersion, y):
    """Then radii, ridges and choices are all made of rounding."""
    return np.min(dispersion) <= 1e-8 * np.mean(np.square(y))


def assert_same_path(path, expected, given):
    """Up to the first near tie, which may go either way at the same radius."""
    assert_finite(path.coef, path.intercept, path.radius)
    if is_exact(expected.dispersion, given["y"]):
        return
    assert bool(path.separated) == bool(expected.separated)
    assert len(path.aliased) == len(expected.aliased)
    assert path.n_steps == expected.n_steps
    assert_allclose(path.ridge, expected.ridge, rtol=0.25)  # the search stops that close to the best
    if path.ridge != expected.ridge:
        return
    used = [each.coef.reshape(*each.coef.shape[:2], -1).any(axis=2) for each in (path, expected)]
    same = np.cumprod((used[0] == used[1]).all(axis=1)).sum()
    assert_allclose(path.radius[:same], expected.radius[:same], atol=1e-2, rtol=2e-3)
    X = given["X"][weights_of(given) > 0]
    ours, theirs = predictors(path, X)[:same], predictors(expected, X)[:same]
    scale = np.abs(given["y"]).max() if given["family"].endswith("gaussian") else 1
    assert_allclose(ours, theirs, atol=1e-2 * max(scale, np.abs(theirs).max(initial=0)))


def check_predictions(criterion, path, table, X, offset):
    """`table` is what the path was given, and X the same as a dense array."""
    model = path.select(criterion)
    eta = X @ model.coef + model.intercept + (0 if offset is None else offset)
    rounding = 1e3 * rounding_of(X, model.coef).max()
    assert_allclose(np.asarray(model.linear_predictor(table, offset)), eta, rtol=1e-9, atol=rounding)


def check_sparse(rng):
    given = problems.regression(rng)
    given["X"] = given["X"] * (rng.random(given["X"].shape) < pick(rng, 1, 0.6, 0.2))
    verify_sparse(given, pick(rng, "csc_array", "csr_matrix", "coo_array"), pick(rng, "bic", "evidence"))


def verify_sparse(given, storage, criterion):
    table = getattr(sparse, storage)(given["X"])
    path = bisector.glm_path(**given | {"X": table}, n_threads=1)
    assert_same_path(path, bisector.glm_path(**given, n_threads=1), given)
    check_predictions(criterion, path, table, given["X"], given["offset"])


def check_dask(rng):
    given = problems.regression(rng)
    while given["family"] == "cox":
        given = problems.regression(rng)
    X = given["X"]
    cut = int(rng.integers(len(X) + 1))
    table = da.from_array(X, ((cut, len(X) - cut), pick(rng, -1, 4)))
    with dask.config.set(scheduler="threads", num_workers=2):
        path = bisector.glm_path(**given | {"X": table}, n_threads=1)
        assert_same_path(path, bisector.glm_path(**given, n_threads=1), given)
        check_predictions(pick(rng, "bic", "evidence"), path, table, X, given["offset"])


def frame_problem(rng):
    """A frame with factors and gaps; its complete rows; and the rest of the problem, for all rows."""
    given = problems.regression(rng) | {"groups": None, "keep": None, "fit_intercept": True}
    n = len(given["X"])
    frame = pd.DataFrame(given["X"][:, :4]).add_prefix("v")
    for name in frame.columns[rng.random(frame.shape[1]) < 0.5]:
        ranks = frame[name].rank(pct=True).to_numpy() ** pick(rng, 1, 3)
        labels = np.array(["NA", "b", "c", "d"])[(ranks * pick(rng, 0.9, 1.9, 3.9)).astype(int)]
        frame[name] = pd.Series(labels, dtype=pick(rng, object, "string", "category"))
    gaps = rng.random(frame.shape) < pick(rng, 0, 0.03, 0.15)
    gaps[0] = False
    frame = frame.mask(gaps).set_axis(rng.permutation(n))
    if given["family"] == "multinomial":  # so that the rows that are left out take no class with them
        given["y"] = np.eye(3)[given["y"]]
    return frame, ~gaps.any(axis=1) & (weights_of(given) > 0), given


def on_rows(given, rows):
    names = [name for name in ("y", "sample_weight", "offset") if given[name] is not None]
    return given | {name: given[name][rows] for name in names}


def coded(frame, names):
    """Columns by their names, such as v0[b]:v1."""

    def factor(name):
        column, _, level = name.rstrip("]").partition("[")
        return (frame[column] == level.removeprefix("T.") if level else frame[column]).to_numpy(float)

    columns = [np.prod([factor(part) for part in name.split(":")], axis=0) for name in names]
    return np.reshape(columns, (len(names), len(frame))).T


def check_frame(rng):
    frame, rows, given = frame_problem(rng)
    formula = pick(rng, None, " + ".join(frame.columns))
    options = {"X": frame, "formula": formula, "missing": "drop", "n_threads": 1}
    path = bisector.glm_path(**given | options)
    assert path.n_missing == frame.isna().any(axis=1).sum()
    X, groups = coded(frame[rows], path.column_names), [name[:2] for name in path.column_names]
    dense = on_rows(given, rows) | {"X": X, "groups": groups}
    if groups:
        assert_same_path(path, bisector.glm_path(**dense, n_threads=1), dense)
    check_predictions(pick(rng, "bic", "evidence"), path, frame[rows], X, dense["offset"])


def check_interactions(rng):
    frame, rows, given = frame_problem(rng)
    formula = pick(rng, "({}) ** 2", "v0 * ({})").format(" + ".join(frame.columns))
    options = {"X": frame, "formula": formula, "missing": "drop", "screen": "auto"}
    path = bisector.glm_path(**given | options, n_threads=1)
    assert_finite(path.coef, path.intercept, path.radius)
    for place, term in enumerate(path.order):
        assert not any(term in later.split(":") for later in path.order[place + 1 :]), "hierarchy"
    X, dense = coded(frame[rows], path.column_names), on_rows(given, rows)
    if given["family"] in problems.MOMENTS and not path.ridge and not path.screened_out:
        free = np.flatnonzero(path.coef[0])
        estimate = path.intercept[0], path.coef[0], path.dispersion[0], path.family
        assert distance_to_mle(dense | {"X": X}, free, *estimate) < 0.01
    check_predictions(pick(rng, "bic", "evidence"), path, frame[rows], X, dense["offset"])


def check_gram(rng):
    n, p, centred = pick(rng, 5, 15, 60), int(rng.integers(1, 7)), rng.random() < 0.8
    X = problems.columns(rng, n, p)
    y = problems.response(rng, "gaussian", X @ rng.integers(-1, 2, p))
    X = problems.in_odd_units(rng, X)
    options = {"ridge": pick(rng, "auto", "auto", "evidence", 0.5), "screen": False, "n_threads": 1}
    means = {"x_mean": X.mean(axis=0), "y_mean": y.mean()} if centred else {}
    path = bisector.gram_path(X.T @ X, X.T @ y, y @ y, n, **means, **options)
    expected = bisector.glm_path(X, y, fit_intercept=centred, **options)
    # Sums show neither repeated rows, nor a spread that is lost in the rounding of a column's square.
    faint = (np.ptp(X, axis=0) > 0) & (X.std(axis=0) < 1e-6 * np.abs(X.mean(axis=0)))
    if len(np.unique(np.column_stack([X, y]), axis=0)) >= min(n, p + 2) and not faint.any():
        assert_same_path(path, expected, {"X": X, "y": y, "family": "gaussian", "sample_weight": None})
    assert_finite(path.select(pick(rng, "bic", "evidence")).coef)


def check_glm_estimator(rng):
    given = problems.regression(rng)
    X, y, family = given["X"], given["y"], given["family"]
    rows = {name: given[name] for name in ("sample_weight", "offset")}
    options = {
        name: given.get(name)
        for name in ("groups", "keep", "fit_intercept", "weight_kind", "ridge", "screen")
    }
    criterion, refit = (
        pick(rng, "average", "evidence", "bic", "cv"),
        pick(rng, "ridge", "ridge", True, False),
    )
    options |= {"criterion": criterion, "refit": refit, "cv": 2, "n_threads": 1}
    if family in ("binomial", "multinomial"):
        labels = np.array(["a", "b", "c"])[y.astype(int)]
        estimator = bisector.BisectorClassifier(**options).fit(X, labels, **rows)
        means = estimator.predict_proba(X, given["offset"])
        assert_allclose(means.sum(axis=1), 1)
        assert_allclose(
            means[np.arange(len(X)), estimator.classes_.searchsorted(estimator.predict(X, given["offset"]))],
            means.max(axis=1),
        )
        given |= {"y": np.unique(y, return_inverse=True)[1]}
        given |= {"family": "multinomial" if len(estimator.classes_) > 2 else "binomial"}
    else:
        estimator = bisector.BisectorRegressor(family, **options).fit(X, y, **rows)
        assert not np.isnan(estimator.predict(X, given["offset"])).any()
    model = bisector.glm_path(**given, n_threads=1).select(criterion, refit, cv=2)
    assert_finite(estimator.coef_, estimator.intercept_, estimator.feature_importances_)
    assert_allclose(estimator.coef_.T.reshape(model.coef.shape), model.coef, rtol=1e-9)
    assert np.array_equal(estimator.support_, model.coef.reshape(X.shape[1], -1).any(axis=1))


def check_lars_estimator(rng):
    n, p = pick(rng, 5, 10, 40), int(rng.integers(1, 13))
    X = problems.columns(rng, n, p)
    y, weights = problems.response(rng, "gaussian", X @ rng.integers(-1, 2, p)), rng.integers(1, 4, n)
    table = pick(rng, np.asarray, sparse.csr_array, pd.DataFrame)(X)
    options = {"method": pick(rng, "lar", "lasso", "stagewise"), "refit": True, "cv": 2, "n_threads": 1}
    estimator = bisector.GroupLars(**options).fit(table, y, weights)
    fitted, roots = estimator.predict(table), np.sqrt(weights)
    # A refit is the projection on its columns.
    vectors, values = basis(np.column_stack([np.ones(n), X[:, estimator.support_]]), weights)
    residuals = vectors[:, values > 1e-4].T @ (roots * (y - fitted))
    assert np.linalg.norm(residuals) <= 1e-3 * np.linalg.norm(roots * y)


def check_graph_estimator(rng):
    n, d = pick(rng, 5, 10, 40, 200), int(rng.integers(2, 7))
    X = problems.in_odd_units(rng, problems.columns(rng, n, d))
    criterion, shrink = pick(rng, "evidence", "evidence", "bic", "cv"), pick(rng, True, False)
    estimator = bisector.BisectorGraph(criterion, shrink=shrink, cv=2, n_threads=1).fit(X)
    units = np.outer(X.std(axis=0), X.std(axis=0))
    precision, covariance = estimator.precision_ * units, estimator.covariance_ / units
    assert np.linalg.eigvalsh(precision).min() > 0
    assert_allclose(precision @ covariance, np.eye(d), atol=1e-4)
    assert set(zip(*np.nonzero(np.triu(precision, 1)), strict=True)) <= set(estimator.edges_)
    if "shrunk" not in str(estimator.model_.notes):
        assert_allclose(covariance[precision != 0], np.corrcoef(X.T)[precision != 0], atol=1e-4)
    assert_finite(estimator.score(X))

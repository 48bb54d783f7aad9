"""Each path function on a random problem, against what defines its answer."""

import family_reference
import fuzz_problems as problems
import numpy as np
import reference
import table_reference
from fuzz_problems import pick
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import bisector


def assert_finite(*arrays):
    assert all(np.isfinite(array).all() for array in arrays)


def assert_shrinks(values, rounding=0):
    """Each row is the one before, times factors from 0 to 1, and the last is 0."""
    rounding = rounding + 1e-14 * np.abs(values[0])
    assert (np.abs(values[1:]) <= np.abs(values[:-1]) * (1 + 1e-9) + rounding).all()
    assert (values * np.sign(values[0]) >= -rounding).all()
    assert not values[-1].any()


def basis(columns, weights):
    """Orthonormal under the weights, with the singular values of the columns at length 1."""
    weighted = np.sqrt(weights)[:, None] * columns
    vectors, values, _ = np.linalg.svd(weighted / np.linalg.norm(weighted, axis=0), full_matrices=False)
    return vectors, values


def weights_of(given):
    return np.ones(len(given["y"])) if given["sample_weight"] is None else given["sample_weight"]


def rounding_of(X, coef):
    """Of X @ coef. A column that is almost constant has a huge coefficient, which the intercept cancels."""
    return 1e-15 * (np.abs(X) @ np.abs(coef))


def distance_to_mle(given, columns, intercept, coef, dispersion, family, ridge=0):
    """Fisher scoring's step over these columns, in standard errors."""
    X, weights, first = given["X"], weights_of(given), int(given["fit_intercept"])
    design = np.column_stack([np.ones((len(X), first)), X[:, columns]])
    if not design.size:
        return 0
    eta = X @ coef + intercept + (0 if given["offset"] is None else given["offset"])
    if given["family"] in problems.BINARY:
        eta = eta.clip(-200, 200)
    elif given["family"] != "gaussian" and np.abs(eta).max() > 200:
        return 0  # the score's terms overflow
    mean, slope, deviation = problems.MOMENTS[given["family"]](eta, family)
    # Rows whose mean has reached an end of its range keep a little weight, so that the design keeps its rank.
    roots = np.sqrt(weights) * np.maximum(slope / np.maximum(deviation, 1e-150), 1e-6)
    residuals = np.sqrt(weights) * (given["y"] - mean) / np.maximum(deviation, 1e-150)
    residuals *= np.minimum(slope / np.maximum(deviation, 1e-150) / 1e-6, 1)
    centred = X - first * np.average(X, 0, weights)
    design[:, first:] = centred[:, columns]
    penalties = np.sqrt(ridge * np.average(centred**2, 0, weights))[columns]
    rows = np.vstack([roots[:, None] * design, np.pad(np.diag(penalties), [(0, 0), (first, 0)])])
    vectors, _ = basis(rows, np.ones(len(rows)))
    step = np.linalg.norm(vectors.T @ np.append(residuals, -penalties * coef[columns]))
    rounding = np.linalg.norm(roots * rounding_of(X, coef)) + 1e-12 * np.linalg.norm(residuals)
    rounding += 1e-9 * np.linalg.norm(np.sqrt(weights) * given["y"])
    return max(step - rounding, 0) / np.sqrt(dispersion)


def check_estimates(given, path):
    X, weights = given["X"], weights_of(given)
    present = np.flatnonzero(path.coef[0].reshape(X.shape[1], -1).any(axis=1))
    if len(present) and not path.ridge:
        design = X[:, present] - given["fit_intercept"] * np.average(X[:, present], 0, weights)
        assert basis(design, weights)[1].min() > 1e-10, "an aliased column has a coefficient"
    if given["family"] not in problems.MOMENTS or (path.ridge and given["groups"] is not None):
        return
    if "It holds only" in str(path.notes):  # That ridge is not the plain one; the refit is checked instead.
        return
    for step in range(path.n_steps + 1):
        free = np.intersect1d(present, given.get("keep", [])).astype(int) if step else present
        estimate = path.intercept[step], path.coef[step], path.dispersion[step], path.family, path.ridge
        assert distance_to_mle(given, free, *estimate) < 0.01, f"score at step {step}"


def margins(family, y, X):
    """Rows whose products with the coefficients the likelihood wants large."""
    if family == "cox":
        return np.vstack([x - X[y[:, 0] >= time] for x, (time, event) in zip(X, y, strict=True) if event])
    if family == "multinomial":
        classes = np.eye(3)[np.unique(y)]
        return np.vstack([np.kron(np.eye(3)[label] - classes, x) for x, label in zip(X, y, strict=True)])
    return np.vstack([X[y > 0], -X[y == 0] if family in problems.BINARY else -X])


def is_separated(given, path):
    """By linear programming: is there a direction along which no row's likelihood falls, and some rises?"""
    rows = weights_of(given) > 0
    X = given["X"][rows][:, [name not in path.aliased for name in path.column_names]]
    design = np.column_stack([np.ones((len(X), int(given["fit_intercept"]))), X])
    rising = margins(given["family"], given["y"][rows], basis(design, np.ones(len(X)))[0])
    return -linprog(-rising.sum(axis=0), -rising, np.zeros(len(rising)), bounds=(-1, 1)).fun > 1e-4


def check_glm(rng):
    given, finer = problems.regression(rng), rng.random() < 0.2
    criterion = pick(rng, "bic", "bic", "aic", "ebic", "evidence", "evidence")
    verify_glm(given, finer, criterion, pick(rng, True, True, "ridge", False))


def verify_glm(given, finer, criterion, refit):
    family = given["family"]
    path = bisector.glm_path(**given, n_threads=1)
    assert_finite(path.coef, path.intercept, path.radius, path.dispersion, path.coef_at(path.n_steps / 3))
    natural = (
        (path.coef.T / path.dispersion.T).T
        if family != "multigaussian"
        else path.coef / path.dispersion[:, None]
    )
    assert_shrinks(np.delete(natural, given.get("keep", []), axis=1))
    check_estimates(given, path)
    tried_mle = given["ridge"] == "auto" and path.n_steps and "too many" not in str(path.notes)
    if tried_mle and family not in ("gaussian", "multigaussian") and not path.screened_out:
        assert bool(path.separated) == is_separated(given, path)
    if finer and path.dispersion.min() > 1e-8 * np.var(given["y"]):
        exact = bisector.glm_path(**given, tol=1e-6, n_threads=1)
        same = np.cumprod([a == b for a, b in zip(path.order, exact.order, strict=True)]).sum()
        steps = slice(int(same) + 1)  # a near tie may go either way, at the same radius
        if path.ridge == exact.ridge:
            assert_allclose(path.radius[steps], exact.radius[steps], atol=5e-3, rtol=1e-3)
    model = path.select(criterion, refit)
    assert_finite(model.coef, model.intercept, model.deviance)
    assert model.summary()
    if refit is True and not model.ridge and family in problems.MOMENTS:
        estimate = model.intercept, model.coef, path.dispersion[model.step], model.family
        assert distance_to_mle(given, model.support, *estimate) < 0.01
    if "at their maximum likelihood limit" in str(model.notes) and family in problems.MOMENTS:
        check_limit(given, path, model)


def check_limit(given, path, model):
    """The rows that no direction separates, found by linear programming, are at their own MLE."""
    rows = np.flatnonzero(weights_of(given) > 0)
    design = np.column_stack(
        [np.ones((len(rows), int(given["fit_intercept"]))), given["X"][rows][:, model.support]]
    )
    y = given["y"][rows]
    rising = margins(given["family"], y, basis(design, np.ones(len(rows)))[0])
    owners = np.append(rows[y > 0], rows[y == 0] if given["family"] in problems.BINARY else rows)
    count, size = rising.shape
    gains = linprog(
        np.append(np.zeros(size), -np.ones(count)),
        np.hstack([-rising, np.eye(count)]),
        np.zeros(count),
        bounds=[(-1e6, 1e6)] * size + [(0, 1)] * count,
    ).x[size:]
    rest = np.setdiff1d(rows, owners[gains > 0.5])
    eta = model.predict(given["X"], given["offset"], kind="link")[rest]
    mean, slope, deviation = problems.MOMENTS[given["family"]](eta, model.family)
    roots = np.sqrt(weights_of(given)[rest])
    scaled = (roots * slope / deviation)[:, None] * basis(design, np.ones(len(rows)))[0][np.isin(rows, rest)]
    residuals = roots * (given["y"][rest] - mean) / deviation
    assert np.linalg.norm(scaled @ np.linalg.lstsq(scaled, residuals, rcond=1e-7)[0]) < 0.02


def check_graph(rng):
    n, d = pick(rng, 3, 5, 10, 40, 200), int(rng.integers(2, 7))
    X = problems.in_odd_units(rng, problems.columns(rng, n, d))
    keep, screen = pick(rng, None, None, [(0, 1)]), pick(rng, "auto", "auto", False, 3)
    given = {"X": X, "keep": keep, "screen": screen, "ridge": pick(rng, "auto", "auto", 0.1)}
    verify_graph(given, pick(rng, "bic", "aic", "ebic", "evidence"), pick(rng, True, False))


def verify_graph(given, criterion, refit):
    X, (n, d), path = given["X"], given["X"].shape, bisector.graph_path(**given, n_threads=1)
    units = np.outer(X.std(axis=0), X.std(axis=0))
    precisions = np.array([path.precision(step) * units for step in range(path.n_steps + 1)])
    assert np.linalg.eigvalsh(precisions).min() > 0
    assert_allclose(np.linalg.inv(precisions).diagonal(0, 1, 2), 1, atol=1e-2 / np.sqrt(n))
    assert_shrinks(precisions[:, *np.array(path.order, int).reshape(-1, 2).T], rounding=1e-12)
    target = (1 - path.ridge) * np.corrcoef(X.T) + path.ridge * np.eye(d)
    edges = tuple(np.array(path.edges(0), int).reshape(-1, 2).T)
    assert_allclose(np.linalg.inv(precisions[0])[edges], target[edges], atol=1e-2 / np.sqrt(n))
    model = path.select(criterion, refit, n_threads=1)
    assert_finite(path.radius, model.deviance, model.log_likelihood)


def check_table(rng):
    counts = problems.counts(rng)
    order, by = pick(rng, None, 2), pick(rng, "term", "parameter")
    path = bisector.table_path(counts, max_order=order, by=by, n_threads=1)
    padded = counts + path.pseudo_count
    for step in {0, path.n_steps // 2, path.n_steps}:
        for axis in range(counts.ndim):
            others = tuple(np.delete(np.arange(counts.ndim), axis))
            margin = padded.sum(others)
            if counts.sum(others).all() and all(
                counts.any(tuple(np.delete(np.arange(counts.ndim), a))).all() for a in others
            ):
                assert (np.abs(path.fitted(step).sum(others) - margin) <= 0.01 * np.sqrt(margin)).all()
    if order is None and counts.all():
        assert path.pseudo_count == 0
        assert (np.abs(path.fitted(0) - counts) <= 0.01 * np.sqrt(counts)).all()
    model = path.select(pick(rng, "bic", "aic", "evidence"), pick(rng, True, False))
    assert_finite(path.radius, model.deviance, model.fitted_counts)


def check_lars(rng):
    n, p = pick(rng, 3, 5, 10, 40), int(rng.integers(1, 9))
    X, method = problems.columns(rng, n, p), pick(rng, "lar", "lar", "lasso", "stagewise")
    several = method == "lar" and rng.random() < 0.3
    y = problems.response(rng, "multigaussian" if several else "gaussian", X @ rng.integers(-1, 2, p))
    groups = rng.integers(0, 4, p).tolist() if method == "lar" and rng.random() < 0.3 else None
    given = {"X": problems.in_odd_units(rng, X), "Y": y, "method": method, "groups": groups}
    verify_lars(given, pick(rng, "bic", "cp", "aic"))


def verify_lars(given, criterion):
    X, y, n, groups = given["X"], given["Y"], len(given["X"]), given["groups"]
    path = bisector.lars_path(**given, n_threads=1)
    assert_finite(path.coef, path.intercept, path.rss, path.correlation)
    slack = 1e-4 * np.sum((y - y.mean(axis=0)) ** 2) + 1e-20 * (np.sum(y**2) or 1)
    slack += 2 * np.linalg.norm(y) * max(np.linalg.norm(rounding_of(X, b)) for b in path.coef)
    squares = [np.sum((y - X @ b - a) ** 2) for a, b in zip(path.intercept, path.coef, strict=True)]
    assert_allclose(path.rss, squares, atol=slack)
    assert (np.diff(squares) <= slack).all()
    vectors, values = basis(np.column_stack([np.ones(n), X[:, X.any(axis=0)]]), np.ones(n))
    clear = vectors[:, values > 1e-4]
    if groups is None:
        assert squares[-1] <= np.sum((y - clear @ (clear.T @ y)) ** 2) + 10 * slack
    model = path.select("cv" if path.sigma2 is None else criterion, cv=3)
    assert_finite(model.coef, model.intercept, model.deviance)


def check_potential(rng):
    n, p, family = pick(rng, 10, 40), int(rng.integers(1, 4)), pick(rng, *reference.CUMULANTS)
    X = np.column_stack([np.ones(n), problems.columns(rng, n, p)])
    y = problems.response(rng, "poisson" if family == "normal" else family, rng.standard_normal(n))
    model = reference.GLM(X, y, family, ridge=pick(rng, 0.1, 1.0))
    path = bisector.potential_path(
        model.psi, model.statistic, model.start, keep=[0], n_samples=n, n_threads=1
    )
    assert_shrinks(path.theta[:, 1:])
    for step, theta in enumerate(path.theta):
        _, gradient, hessian = model.loss(theta)
        free = slice(1 if step else None)
        assert gradient[free] @ np.linalg.solve(hessian[free, free], gradient[free]) < 1e-4
    assert_finite(path.radius, path.select().theta)


def check_family(rng):
    """Every link and kind of dispersion, and one step, against the literal definition."""
    name, n, p = pick(rng, *family_reference.NAMES), pick(rng, 30, 60), int(rng.integers(3, 5))
    data = family_reference.sample(name, n, p, rng)
    path = bisector.glm_path(**data.arguments(), n_threads=1)
    assert_finite(path.coef, path.intercept, path.radius, path.select().coef)
    if path.ridge:
        assert path.separated
        return
    twin, thetas, places, kept = family_reference.twin_of(name, data, path)
    _, gradient, hessian = twin.loss(thetas[0])
    assert gradient @ np.linalg.solve(hessian, gradient) < 1e-5
    step = int(rng.integers(p))
    groups = {term: places[term].tolist() for term in path.order[step:]}
    radius = reference.bisector_step(twin, thetas[step], groups, kept)[2]
    assert_allclose(path.radius[step], radius, atol=5e-3, rtol=1e-3)


def check_uneven_table(rng):
    counts = problems.uneven_counts(rng)
    path = bisector.table_path(counts, max_order=2, by=pick(rng, "term", "parameter"), n_threads=1)
    X, y = table_reference.design(counts.shape, table_reference.all_terms(3, 2))[0], counts.ravel()
    fitted = path.model(0).fitted_counts.ravel()
    assert np.array_equal(fitted == 0, table_reference.vanishing_cells(X, y))
    assert np.abs(table_reference.newton_step(X, y, fitted)).max() < 1e-4
    model = path.select(pick(rng, "bic", "evidence"), pick(rng, True, False))
    assert_finite(path.radius, model.deviance, model.fitted_counts)

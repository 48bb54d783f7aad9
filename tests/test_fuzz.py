"""Random and degenerate problems end in a right answer or a clear error.

BISECTOR_FUZZ sets how many there are; the full run has 10,000. A test's id is its seed.
"""

import os

import fuzz_problems as problems
import numpy as np
import pytest
import reference
from fuzz_problems import pick
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import bisector

# The only errors that these problems may end in.
REFUSALS = (
    "needs more observations than parameters",
    "there is nothing to model",
    "all counts are 0",
    "a constant column has no precision",
)


def assert_finite(*arrays):
    assert all(np.isfinite(array).all() for array in arrays)


def assert_shrinks(values, rounding=0):
    """Each row is the one before, times factors from 0 to 1, and the last is 0."""
    assert (np.abs(values[1:]) <= np.abs(values[:-1]) * (1 + 1e-9) + rounding).all()
    assert (values * np.sign(values[0]) >= -rounding).all()
    assert not values[-1].any()


def basis(columns, weights):
    """Orthonormal under the weights, with the singular values of the columns at length 1."""
    weighted = np.sqrt(weights)[:, None] * columns
    vectors, values, _ = np.linalg.svd(weighted / np.linalg.norm(weighted, axis=0), full_matrices=False)
    return vectors, values


def distance_to_mle(given, weights, columns, intercept, coef, dispersion):
    """Fisher scoring's step over these columns, in standard errors."""
    link, variance = problems.MOMENTS[given["family"]]
    mean, slope = link(given["X"] @ coef + intercept + (0 if given["offset"] is None else given["offset"]))
    variances = np.maximum(variance(mean, slope), 1e-100)
    design = np.column_stack([np.ones((len(mean), int(given["fit_intercept"]))), given["X"][:, columns]])
    if not design.size:
        return 0
    vectors, _ = basis(design, weights * np.maximum(slope**2 / variances, 1e-12))
    residuals = np.sqrt(weights / np.maximum(variances, 1e-12)) * (given["y"] - mean)
    rounding = 1e-9 * np.linalg.norm(np.sqrt(weights) * given["y"])
    return max(np.linalg.norm(vectors.T @ residuals) - rounding, 0) / np.sqrt(dispersion)


def check_estimates(given, path, weights):
    X, present = given["X"], np.flatnonzero(path.coef[0].reshape(given["X"].shape[1], -1).any(axis=1))
    if len(present):
        design = X[:, present] - given["fit_intercept"] * np.average(X[:, present], 0, weights)
        assert basis(design, weights)[1].min() > 1e-10, "an aliased column has a coefficient"
    if given["family"] not in problems.MOMENTS:
        return
    for step in range(path.n_steps + 1):
        free = np.intersect1d(present, given.get("keep", [])).astype(int) if step else present
        estimate = path.intercept[step], path.coef[step], path.dispersion[step]
        assert distance_to_mle(given, weights, free, *estimate) < 0.01, f"score at step {step}"


def is_separated(given, weights):
    """By linear programming: is there a direction along which no row's likelihood falls, and some rises?"""
    X, y = given["X"][weights > 0], given["y"][weights > 0]
    design = np.column_stack([np.ones((len(y), int(given["fit_intercept"]))), X[:, X.any(axis=0)]])
    vectors, values = basis(design, np.ones(len(y)))
    vectors = vectors[:, values > 1e-10]
    rising = vectors * np.where(y > 0, 1, -1)[:, None]
    level = rising[(y > 0) & (given["family"] == "poisson")]
    return (
        -linprog(
            -rising.sum(axis=0), np.vstack([-rising, level]), np.zeros(len(y) + len(level)), bounds=(-1, 1)
        ).fun
        > 1e-4
    )


def check_glm(rng):
    given = problems.regression(rng)
    X, family = given["X"], given["family"]
    weights = np.ones(len(X)) if given["sample_weight"] is None else given["sample_weight"]
    path = bisector.glm_path(**given, n_threads=1)
    assert_finite(path.coef, path.intercept, path.radius, path.dispersion, path.coef_at(path.n_steps / 3))
    natural = (
        (path.coef.T / path.dispersion.T).T
        if family != "multigaussian"
        else path.coef / path.dispersion[:, None]
    )
    assert_shrinks(np.delete(natural, given.get("keep", []), axis=1))
    if not path.ridge:
        check_estimates(given, path, weights)
    if (
        family in ("binomial", "poisson")
        and not path.screened_out
        and path.n_steps
        and (path.separated or not path.ridge)
    ):
        assert bool(path.separated) == is_separated(given, weights)
    if rng.random() < 0.2 and path.dispersion.min() > 1e-8 * np.var(given["y"]):
        exact = bisector.glm_path(**given, tol=1e-6, n_threads=1)
        same = np.cumprod([a == b for a, b in zip(path.order, exact.order, strict=True)]).sum()
        steps = slice(int(same) + 1)  # a near tie may go either way, at the same radius
        if path.ridge == exact.ridge:
            assert_allclose(path.radius[steps], exact.radius[steps], atol=5e-3, rtol=1e-3)
    criterion = pick(rng, "bic", "bic", "aic", "ebic", "evidence", "evidence")
    refit = pick(rng, True, True, "ridge", False)
    model = path.select(criterion, refit, search=criterion == "evidence" and refit is not False)
    assert_finite(model.coef, model.intercept, model.deviance)
    assert model.summary()
    if refit is True and not model.ridge and family in problems.MOMENTS:
        dispersion = path.dispersion[model.step]
        assert distance_to_mle(given, weights, model.support, model.intercept, model.coef, dispersion) < 0.01


def check_graph(rng):
    n, d = pick(rng, 3, 5, 10, 40, 200), int(rng.integers(2, 7))
    X = problems.in_odd_units(rng, problems.columns(rng, n, d))
    keep, screen = pick(rng, None, None, [(0, 1)]), pick(rng, "auto", "auto", False, 3)
    path = bisector.graph_path(X, keep=keep, screen=screen, ridge=pick(rng, "auto", "auto", 0.1), n_threads=1)
    units = np.outer(X.std(axis=0), X.std(axis=0))
    precisions = np.array([path.precision(step) * units for step in range(path.n_steps + 1)])
    assert np.linalg.eigvalsh(precisions).min() > 0
    assert_allclose(np.linalg.inv(precisions).diagonal(0, 1, 2), 1, atol=1e-2 / np.sqrt(n))
    assert_shrinks(precisions[:, *np.array(path.order, int).reshape(-1, 2).T], rounding=1e-12)
    target = (1 - path.ridge) * np.corrcoef(X.T) + path.ridge * np.eye(d)
    edges = tuple(np.array(path.edges(0), int).reshape(-1, 2).T)
    assert_allclose(np.linalg.inv(precisions[0])[edges], target[edges], atol=1e-2 / np.sqrt(n))
    model = path.select(pick(rng, "bic", "aic", "ebic", "evidence"), pick(rng, True, False), n_threads=1)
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
    X = problems.in_odd_units(rng, X)
    path = bisector.lars_path(X, y, method=method, groups=groups, n_threads=1)
    assert_finite(path.coef, path.intercept, path.rss, path.correlation)
    slack = 1e-4 * np.sum((y - y.mean(axis=0)) ** 2) + 1e-20 * (np.sum(y**2) or 1)
    squares = [np.sum((y - X @ b - a) ** 2) for a, b in zip(path.intercept, path.coef, strict=True)]
    assert_allclose(path.rss, squares, atol=slack)
    assert (np.diff(squares) <= slack).all()
    vectors, values = basis(np.column_stack([np.ones(n), X[:, X.any(axis=0)]]), np.ones(n))
    clear = vectors[:, values > 1e-4]
    if groups is None:
        assert squares[-1] <= np.sum((y - clear @ (clear.T @ y)) ** 2) + 10 * slack
    model = path.select("cv" if path.sigma2 is None else pick(rng, "bic", "cp", "aic"), cv=3)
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


CHECKS = [check_glm] * 6 + [check_graph, check_table, check_lars, check_potential]


# Hidden aliasing, collinear terms, extreme paths, an empty search, and dispersions under a ridge.
ONCE_FAILED = {
    534,
    1042,
    1472,
    1283,
    2204,
    435,
    554,
    834,
    1831,
    2275,
    3264,
    1455,
    14225,
    16523,
    16953,
    18024,
    21225,
    21273,
    34422,
    42122,
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", sorted(ONCE_FAILED.union(range(int(os.environ.get("BISECTOR_FUZZ", 500))))))
def test_a_right_answer_or_a_clear_error(seed):
    try:
        CHECKS[seed % len(CHECKS)](np.random.default_rng(seed))
    except ValueError as error:
        if not any(refusal in str(error) for refusal in REFUSALS):
            raise

"""glm_path against the literal definition and statsmodels."""

import pickle

import fuzz_problems
import numpy as np
import pytest
import reference
import statsmodels.api as sm
from regression_cases import (
    FAMILIES,
    assert_same_path,
    estimates,
    literal_model,
    literal_path,
    problem,
    respond,
    standard_errors,
)
from sklearn.datasets import load_breast_cancer, load_diabetes

from bisector import families, glm_path

pytestmark = pytest.mark.kernels
STATSMODELS = {
    "gaussian": sm.families.Gaussian,
    "binomial": sm.families.Binomial,
    "poisson": sm.families.Poisson,
}


def check_against_definition(X, y, family, literal=None, **options):
    exact, errors, _, radii = literal_path(X, y, family, **(literal or {}))
    for tol, allowed in [(1e-3, 1e-3), (1e-8, 1e-6)]:
        path = glm_path(X, y, family, tol=tol, **options)
        assert np.abs((estimates(path) - exact) / errors).max() <= allowed
    np.testing.assert_allclose(path.radius, radii, atol=1e-6)
    np.testing.assert_array_equal(path.coef == 0, exact[:, 1:] == 0)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(3))
def test_the_path_is_the_definitions(family, seed):
    check_against_definition(*problem(family, n=40 + 100 * seed, seed=seed), family)


def test_diabetes():
    X, y = load_diabetes(return_X_y=True)
    check_against_definition(X / X.std(0), y / 50, "gaussian")


def test_a_nearly_separated_response_with_skewed_columns():
    X, y = load_breast_cancer(return_X_y=True)
    X = X[:, [0, 3, 13, 16, 21, 23, 27]]
    check_against_definition((X - X.mean(0)) / X.std(0), y, "binomial")


@pytest.mark.parametrize("family", FAMILIES)
def test_groups_and_keep(family):
    X, y = problem(family, p=7)
    literal = {"groups": [[0, 4, 5], [1], [3, 6]], "keep": [2]}
    check_against_definition(X, y, family, literal, groups=list("abcdaad"), keep=[2])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_ridge_is_on_the_standardised_columns(family):
    X, y = problem(family)
    check_against_definition(X * [1, 5, 0.2, 1, 1] + 1, y, family, {"ridge": 7.0}, ridge=7.0)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_weights_and_offsets(family):
    X, y = problem(family)
    weights, offset = np.random.default_rng(1).uniform(0.2, 2, (2, len(y)))
    literal = {"weights": weights, "offset": offset}
    check_against_definition(
        X, y, family, literal, sample_weight=weights, weight_kind="frequency", offset=offset
    )


def test_a_known_variance():
    X, y = problem("gaussian")
    exact, _, _, radii = literal_path(X, y, "normal", weights=1 / 2.5)
    path = glm_path(X, y, families.Gaussian(dispersion=2.5))
    np.testing.assert_allclose(estimates(path), exact, atol=1e-6)
    np.testing.assert_allclose(path.radius, radii, atol=1e-8)
    np.testing.assert_allclose(path.dispersion, 2.5)


def test_an_unknown_variance_keeps_the_mean_square_of_y():
    X, y = problem("gaussian")
    path = glm_path(X, y, tol=1e-8)
    fitted = path.intercept + X @ path.coef.T
    np.testing.assert_allclose((fitted**2).mean(0) + path.dispersion, (y**2).mean())


@pytest.mark.parametrize("family", FAMILIES)
def test_without_an_intercept(family):
    X, y = problem(family)
    X = np.column_stack([X + 0.5, np.ones(len(y))])
    plain = glm_path(X, y, family, fit_intercept=False, keep=[5], tol=1e-8)
    usual = glm_path(X[:, :5], y, family, tol=1e-8)
    np.testing.assert_allclose(np.roll(plain.coef, 1, axis=1), estimates(usual), atol=1e-7)
    assert not plain.intercept.any()
    assert not glm_path(X, y, family, fit_intercept=False).coef[-1].any()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_ends_are_maximum_likelihood_fits(family):
    X, y = problem(family, p=12)
    offset = X[:, 0] ** 2 / 10
    path = glm_path(X, y, family, keep=[4], offset=offset)
    for step, columns in [(0, list(range(12))), (-1, [4])]:
        fit = sm.GLM(y, sm.add_constant(X[:, columns]), STATSMODELS[family](), offset=offset).fit()
        np.testing.assert_allclose(
            np.r_[path.intercept[step], path.coef_at(step)[columns]], fit.params, atol=1e-5
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_between_steps_all_terms_are_at_the_same_divergence(family):
    X, y = problem(family)
    path = glm_path(X, y, family, tol=1e-8)
    theta, kept = estimates(path)[3], [0]
    if family == "gaussian":
        theta, kept = np.append(theta, 1) / path.dispersion[3], [0, 6]
    groups = {j: [j + 1] for j in path.order[3:]}
    exact = reference.bisector_step(literal_model(X, y, family), theta, groups, kept, 0.4 * path.radius[3])[0]
    exact = exact[:6] / (exact[6] if family == "gaussian" else 1)
    np.testing.assert_allclose(np.r_[path.intercept_at(3.4), path.coef_at(3.4)], exact, atol=1e-7)
    np.testing.assert_allclose(path.coef_at(4 - 1e-9), path.coef[4], atol=1e-7)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("kind", ["correlated", "skewed and rare", "twins", "groups"])
def test_the_default_tolerance_holds_with_many_columns(family, kind):
    rng = np.random.default_rng(5)
    X, _ = problem(
        family, n=1500, p=200 if kind == "skewed and rare" else 120, correlation=0.9 * (kind == "correlated")
    )
    if kind == "skewed and rare":
        X[:, 1::3], X[:, 2::3] = np.exp(X[:, 1::3]), X[:, 2::3] > 2.05
    if kind == "twins":
        X[:, 1::10] = X[:, ::10] + 0.02 * X[:, 1::10]
    eta = (X - X.mean(0)) / X.std(0) @ (rng.standard_normal(X.shape[1]) * (rng.random(X.shape[1]) < 0.2))
    y = respond(family, 0.7 * eta / eta.std(), rng)
    groups = np.arange(X.shape[1]) // (1 + (kind == "groups"))
    default, tight = (glm_path(X, y, family, groups=groups, tol=tol) for tol in (1e-3, 1e-8))
    assert default.ridge == 0
    assert np.abs((estimates(default) - estimates(tight)) / standard_errors(tight, X)).max() <= 1e-3


def test_a_long_normal_path_is_a_pivoted_elimination():
    X, y = problem("gaussian", n=500, p=150)
    centred, active = X - X.mean(0), list(range(150))
    beta = np.linalg.lstsq(centred, y, rcond=None)[0]
    path = glm_path(X, y, families.Gaussian(dispersion=1), tol=1e-8)
    for step in range(150):
        errors = np.sqrt(np.diag(np.linalg.inv(centred[:, active].T @ centred[:, active])))
        reach = np.abs(beta[active]) / errors
        beta[active] -= np.sign(beta[active]) * errors * reach.min()
        assert path.order[step] == active.pop(reach.argmin())
        np.testing.assert_allclose(path.coef_at(step + 1), beta, atol=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_result_is_plain_data(family):
    path = glm_path(*problem(family), family)
    copy = pickle.loads(pickle.dumps(path))
    assert_same_path(copy, path, atol=0)
    np.testing.assert_array_equal(copy.select().coef, path.select().coef)
    assert path.coef.shape == (6, 5) and path.intercept.shape == path.dispersion.shape == (6,)
    assert path.to_frame()["dropped"].tolist() == ["", *(f"x{j}" for j in path.order)]
    assert f"x{path.order[-1]}" in repr(path)
    with pytest.raises(IndexError, match="from 0 to 5"):
        path.coef_at(6)


def test_the_plot_names_the_last_terms():
    from matplotlib.figure import Figure

    path = glm_path(*problem("gaussian", p=40))
    ax = path.plot(Figure().subplots())
    assert {text.get_text() for text in ax.texts} == {f"x{j}" for j in path.order[-15:]}


def test_projections_that_overshoot_do_not_cycle():
    given = fuzz_problems.once_failed()["glm binomial 3x6"]["given"]
    assert glm_path(**given).radius == pytest.approx(glm_path(**given, tol=1e-7).radius, abs=1e-3)


def test_a_flat_marginal_likelihood_gives_one_ridge_in_any_units():
    ridges = {glm_path([[0.0], [scale]], [0.3, scale]).ridge for scale in np.linspace(1, 2, 20)}
    assert len(ridges) == 1


def test_near_twins_leave_the_other_coefficients_within_tol():
    given = fuzz_problems.once_failed()["glm poisson 15x8"]["given"]
    path, exact = glm_path(**given), glm_path(**given, tol=1e-7)
    errors = np.sqrt(exact.select(size=exact.n_steps).covariance.diagonal())
    assert (np.abs(estimates(path) - estimates(exact)) <= 1e-3 * errors).all()

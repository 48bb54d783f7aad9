"""Criteria, cross-validation and the selected model, against statsmodels and direct computation."""

import numpy as np
import pandas as pd
import places
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from regression_cases import FAMILIES, problem
from scipy.special import comb
from sklearn.model_selection import GroupKFold, KFold

from bisector import glm_path

each_family = pytest.mark.parametrize("family", FAMILIES)


def refit(X, y, family, columns):
    design = np.column_stack([np.ones(len(y)), X[:, sorted(columns)]])
    if family == "gaussian":
        return sm.OLS(y, design).fit()
    return sm.GLM(y, design, sm.families.Binomial() if family == "binomial" else sm.families.Poisson()).fit(
        tol=1e-12
    )


@each_family
@pytest.mark.parametrize("seed", range(2))
def test_a_classical_criterions_minimum_is_exact(family, seed):
    n, p = 200, 24
    X, y = problem(family, n, p, seed)
    path = glm_path(X, y, family)
    misfits = np.array([-2 * refit(X, y, family, path.order[step:]).llf for step in range(p + 1)])
    sizes = np.arange(p, -1, -1)
    k = sizes + 1 + (family == "gaussian")
    expected = {"aic": 2 * k, "aicc": 2 * k * n / (n - k - 1), "bic": k * np.log(n)}
    expected["ebic"] = expected["bic"] + 2 * np.log(comb(p, sizes))
    for name, penalty in expected.items():
        criterion = path.select(name).criterion
        known = np.isfinite(criterion.values)
        assert criterion.step == np.argmin(misfits + penalty)
        np.testing.assert_allclose(criterion.values[known], (misfits + penalty)[known], atol=1e-5)
    assert not known.all()


@each_family
def test_the_coefficient_table_is_statsmodels(family):
    X, y = problem(family)
    X = X * [1, 10, 0.1, 1, 1] + 3
    model = glm_path(X, y, family).select(size=3)
    fit, table = refit(X, y, family, model.terms), model.to_frame(level=0.9)
    expected = np.column_stack([fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int(0.1)])
    np.testing.assert_allclose(table.iloc[:, :6], expected, rtol=1e-5, atol=1e-12)
    np.testing.assert_allclose(model.predict(X), fit.fittedvalues, rtol=1e-6)
    assert model.log_likelihood == pytest.approx(fit.llf) and model.n_parameters == 4
    assert "ignore the selection" in model.summary()
    if family != "gaussian":
        np.testing.assert_allclose(
            table["odds_ratio" if family == "binomial" else "rate_ratio"], np.exp(fit.params), rtol=1e-5
        )


def test_log_likelihoods_are_rs():
    """From logLik(glm(breaks ~ wool + tension, family, warpbreaks)) in R 4.4, and the like for wool."""
    frame = pd.read_csv(places.DATA / "warpbreaks.csv")
    cases = [
        ("breaks", "gaussian", -206.978706),
        ("breaks", "poisson", -242.527983),
        ("wool", "binomial", -35.6747934),
    ]
    for response, family, expected in cases:
        assert glm_path(frame, response, family).select(size=2).log_likelihood == pytest.approx(
            expected, abs=1e-6
        )


@each_family
def test_shrunken_estimates_are_scanned(family):
    X, y = problem(family)
    path = glm_path(X, y, family)
    model = path.select("aic", refit=False)
    deviances = np.array(
        [
            path.family.deviance(y, a + X @ b, np.ones(150))
            for a, b in zip(path.intercept, path.coef, strict=True)
        ]
    )
    misfits = 150 * np.log(deviances) if family == "gaussian" else deviances
    np.testing.assert_allclose(np.diff(model.criterion.values), np.diff(misfits) - 2)
    np.testing.assert_array_equal(model.coef, path.coef[model.step])
    assert "shrunken" in model.notes[-1]


def test_a_criterion_needs_more_observations_than_parameters():
    X, y = problem("gaussian")
    with pytest.raises(ValueError, match="n is 1 "):
        glm_path(X, y, sample_weight=np.full(150, 1 / 150), weight_kind="frequency").select("bic")


@each_family
def test_cross_validation_reruns_the_path_in_each_fold(family):
    X, y = problem(family)
    splitter, path = KFold(3), glm_path(X, y, family)
    losses = np.zeros((3, 6))
    for fold, (train, test) in enumerate(splitter.split(X)):
        order = glm_path(X[train], y[train], family).order
        for step in range(6):
            params = refit(X[train], y[train], family, order[step:]).params
            eta = params[0] + X[np.ix_(test, sorted(order[step:]))] @ params[1:]
            losses[fold, step] = path.family.deviance(y[test], eta, np.ones(50)) / 50
    criterion = path.select("cv", cv=splitter).criterion
    np.testing.assert_allclose(criterion.values, losses.mean(0), rtol=1e-5)
    errors = losses.std(0, ddof=1) / np.sqrt(3)
    np.testing.assert_allclose(criterion.standard_errors, errors, rtol=1e-4)
    best = losses.mean(0).argmin()
    within = np.flatnonzero(losses.mean(0) <= losses.mean(0)[best] + errors[best]).max()
    assert (criterion.step, path.select("cv", cv=splitter, one_standard_error=True).step) == (best, within)
    grouped = path.select("cv", cv=GroupKFold(3), cv_groups=np.arange(150) // 50, n_jobs=2)
    np.testing.assert_allclose(grouped.criterion.values, criterion.values)


def test_rare_events_and_levels_under_cross_validation():
    X, _ = problem("binomial", n=60)
    frame, y = pd.DataFrame(X).assign(f=["once"] + ["a", "b"] * 29 + ["a"]), np.arange(60) < 3
    path = glm_path(frame, y, "binomial")
    assert np.isfinite(path.select("cv").criterion.values).all()
    with pytest.raises(ValueError, match="fold 1 of 5 failed: y has only one class"):
        path.select("cv", cv=KFold(5))


def normal_evidence(X, y, ridge):
    """-2 log marginal likelihood, from the rows' covariance; the intercept and log variance are flat."""
    Z, centred = (X - X.mean(0)) / X.std(0), y - y.mean()
    covariance = np.eye(len(y)) + Z @ Z.T / ridge
    return (len(y) - 1) * np.log(centred @ np.linalg.solve(covariance, centred)) + np.linalg.slogdet(
        covariance
    )[1]


def best_evidence(X, y):
    return min((normal_evidence(X, y, ridge), ridge) for ridge in np.geomspace(0.1, 300, 25))


def test_the_marginal_likelihood_is_the_normal_models():
    X, y = problem("gaussian", n=60, p=8)
    path = glm_path(X, y, ridge="evidence")
    assert path.ridge == pytest.approx(best_evidence(X, y)[1], rel=0.4)
    model = path.select("evidence")
    exact = np.array(
        [best_evidence(X[:, path.order[step:]], y)[0] + (8 - step) * np.log(8) for step in range(9)]
    )
    np.testing.assert_allclose(
        model.criterion.values - model.criterion.values[-1], exact - exact[-1], atol=0.7
    )
    assert model.step == exact.argmin()
    Z = (X - X.mean(0))[:, model.terms]
    ridge_fit = np.linalg.solve(Z.T @ Z + model.ridge * np.diag(Z.var(0)), Z.T @ y)
    np.testing.assert_allclose(model.coef[model.terms], ridge_fit)


def test_of_near_twins_one_stays():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((200, 50))
        X[:, 1] = X[:, 0] + 0.045 * X[:, 1]
        model = glm_path(X, 0.5 * X[:, 0] + rng.standard_normal(200)).select("average")
        assert {0, 1} & set(model.terms)


def test_many_small_effects_are_approximated_not_dropped():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2100, 1)) + rng.standard_normal((2100, 150))
    mean = 2 * X.mean(1)
    y = mean + 0.5 * rng.standard_normal(2100)
    path = glm_path(X[:100], y[:100], ridge="evidence")
    sparse, dense = path.select("evidence"), path.select("average")
    assert len(dense.terms) < 100
    risks = [np.mean((model.predict(X[100:]) - mean[100:]) ** 2) for model in (dense, sparse)]
    assert risks[0] < 0.8 * risks[1]


def test_overdispersion_does_not_pass_for_signal():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((600, 20))
    y = rng.poisson(20 * np.exp(0.5 * X[:, 0]) * rng.gamma(3, 1 / 3, 600))
    path = glm_path(X, y, "poisson")
    assert len(path.select("bic").terms) > 5
    assert path.select("evidence").terms == [0]


def test_stability_tells_signal_from_noise():
    X, y = problem("gaussian", n=300, p=8)
    path, reports = glm_path(pd.DataFrame(X, columns=list("abcdefgh")), y), []
    shares = path.stability(n_subsamples=20, progress=lambda *report: reports.append(report))
    assert shares[list("abc")].min() > 0.9 and shares[list("defgh")].max() < 0.4
    assert reports == [(done, 20) for done in range(1, 21)]
    pd.testing.assert_series_equal(shares, path.stability(n_subsamples=20, n_jobs=2))


@pytest.mark.parametrize(
    "options",
    [{"criterion": "mdl"}, {"size": 6}, {"refit": "yes"}, {"criterion": "cv", "cv": 1}],
)
def test_a_bad_request_is_named(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        glm_path(*problem("gaussian")).select(**options)


def test_the_plots_show_the_model():
    model = glm_path(*problem("binomial"), "binomial").select("aic")
    forest = model.plot(Figure().subplots())
    assert [label.get_text() for label in forest.get_yticklabels()] == [f"x{j}" for j in model.terms]
    np.testing.assert_allclose(forest.collections[1].get_offsets()[:, 0], np.exp(model.coef[model.support]))
    assert model.plot_criterion(Figure().subplots()).lines[0].get_ydata().min() == model.criterion.value

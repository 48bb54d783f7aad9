"""What is particular to one family, and awkward input."""

import math

import fuzz_problems
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from family_reference import GAMMA, LOGISTIC, Cox, sample
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris, load_linnerud, load_wine
from sklearn.utils.estimator_checks import check_estimator

import bisector
from bisector import families, glm_path
from bisector.families import elementary


def full_model(*arguments, **options):
    path = glm_path(*arguments, **options)
    return path.select(size=path.n_steps)


def test_the_estimated_shape_is_the_joint_maximum():
    data = sample("negative binomial", n=400)
    model = full_model(data.X, data.y, "negative binomial", offset=data.offset)
    theirs = sm.NegativeBinomial(data.y, data.design, offset=data.offset).fit(disp=0, gtol=1e-7, maxiter=200)
    assert_allclose([model.intercept, *model.coef, 1 / model.family.shape], theirs.params, atol=1e-5)
    assert model.section().facts["Shape"] == model.family.shape


def test_counts_without_overdispersion_get_the_poisson_path():
    data = sample("binomial")
    path = glm_path(data.X, data.y, "negative_binomial")
    assert_allclose(path.coef, glm_path(data.X, data.y, "poisson").coef, atol=1e-3)


def test_a_dispersion_only_scales_the_radii():
    data = sample("poisson")
    plain, quasi = (
        glm_path(data.X, data.y, name, ridge=5.0, tol=1e-6) for name in ("poisson", "quasipoisson")
    )
    assert_allclose(quasi.coef, plain.coef, atol=1e-6)
    assert_allclose(quasi.radius * np.sqrt(quasi.dispersion[0]), plain.radius, atol=1e-5)


def test_quasi_binomial_proportions_have_one_observation_per_row():
    data = sm.datasets.star98.load_pandas()
    trials, X = data.endog.sum(axis=1), data.exog.iloc[:, :5]
    y = data.endog.iloc[:, 0] / trials
    theirs = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), var_weights=trials).fit(
        scale="X2", use_t=True
    )
    table = full_model(X, y, "quasibinomial", sample_weight=trials).to_frame()
    assert_allclose(table[["std_error", "p_value"]].T, [theirs.bse, theirs.pvalues], rtol=1e-4)


@pytest.mark.parametrize(
    "name", ["gamma", "gamma, inverse", "inverse Gaussian", "Tweedie", "quasi-Poisson", "multi-response"]
)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_units_of_y_do_not_matter(name, unit):
    data = sample(name)
    units = np.array([unit, 1, 1 / unit]) if name == "multi-response" else unit
    plain, scaled = (glm_path(data.X, y, data.family) for y in (data.y, data.y * units))
    assert_allclose(scaled.radius, plain.radius, atol=1e-3)
    for criterion in ("bic", "evidence"):
        ours, theirs = scaled.select(criterion), plain.select(criterion)
        assert_allclose(ours.predict(data.X) / units, theirs.predict(data.X), atol=0.02)


@pytest.mark.parametrize("family", ["gamma", "inverse_gaussian", "tweedie", "quasi_poisson"])
def test_an_exact_fit_gives_the_smallest_exact_model(family):
    X = sample("gamma").X
    assert glm_path(X, np.exp(X[:, 1]), family).select().terms == [1]
    assert glm_path(X, np.full(len(X), 3.0), family).select().terms == []


@pytest.mark.parametrize(
    "name",
    [
        "probit",
        "cloglog",
        "quasi-binomial",
        "quasi-Poisson",
        "negative binomial",
        "Tweedie",
        "custom logistic",
        "multinomial",
        "cox",
    ],
)
def test_separation_is_named_and_gives_a_finite_model(name):
    data = sample(name)
    flag = np.arange(len(data.X)) < 6
    y = data.y.copy()
    y[(flag, 1) if name == "cox" else flag] = 0
    path = glm_path(pd.DataFrame(data.X).assign(flag=flag), y, data.family)
    assert path.separated == ["flag"]
    assert np.abs(path.select(size=6).coef).max() < 20
    assert glm_path(data.X, data.y, data.family).ridge == 0


@pytest.mark.parametrize("family", ["probit", "cloglog", "quasi_binomial", LOGISTIC, "multinomial", "cox"])
def test_complete_separation_is_found(family):
    X = sample("probit", n=60).X
    y = np.column_stack([-X[:, 0], np.ones(60)]) if family == "cox" else X[:, 0] > 0
    path = glm_path(X, y, family)
    assert path.separated[0] == "x0"
    assert 0 in path.select().terms


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_extreme_probabilities_raise_no_alarm(link):
    data = sample(link)
    X = np.vstack([data.X, [[100, 0, 0, 0, 0], [-1000, 0, 0, 0, 0]]])
    path = glm_path(X, np.append(data.y, [1, 0]), link)
    assert path.ridge == 0
    assert_allclose(path.coef[0], glm_path(data.X, data.y, link).coef[0], atol=1e-4)


def test_multinomial_step_0_is_the_fit_of_statsmodels():
    data = sample("multinomial")
    model, theirs = full_model(data.X, data.y, "multinomial"), sm.MNLogit(data.y, data.design).fit(disp=0)
    versus_first = np.kron(np.eye(6), [[-1, 1, 0], [-1, 0, 1]])
    assert_allclose(versus_first @ model.to_frame()["estimate"], theirs.params.ravel(), atol=1e-6)
    assert_allclose(
        np.sqrt(np.diag(versus_first @ model.covariance @ versus_first.T)), theirs.bse.ravel(), rtol=1e-6
    )
    assert_allclose(model.predict(data.X), theirs.predict(), atol=1e-7)
    assert_allclose(model.log_likelihood, theirs.llf)
    assert model.n_parameters == 12


def test_no_class_is_a_baseline():
    X, y = load_wine(return_X_y=True)
    first, second = (glm_path(X, labels, "multinomial") for labels in (y, np.array(["c", "a", "b"])[y]))
    assert first.ridge > 0 and first.order == second.order
    assert_allclose(second.coef[:, :, [2, 0, 1]], first.coef, atol=1e-4)
    assert (second.select().predict(X, kind="class") == np.array(["c", "a", "b"])[y]).mean() > 0.95


def test_two_classes_give_the_logistic_path():
    data = sample("binomial")
    two, logistic = (glm_path(data.X, data.y, name, ridge=3.0) for name in ("multinomial", "binomial"))
    assert_allclose(two.coef @ [-1, 1], logistic.coef, atol=1e-4)


def test_a_class_seen_once_survives_cross_validation():
    data = sample("multinomial")
    y = np.append(data.y[:-1], 7)
    model = glm_path(data.X, y, "multinomial").select("cv", cv=3)
    assert np.isfinite(model.criterion.values).all() and model.classes == [0, 1, 2, 7]


def test_multi_response_step_0_is_least_squares():
    X, Y = load_linnerud(return_X_y=True, as_frame=True)
    path = glm_path(pd.concat([X, Y], axis=1), formula="Weight + Waist + Pulse ~ Chins + Situps + Jumps")
    model, fits = path.select(size=3), [sm.OLS(Y[name], sm.add_constant(X)).fit() for name in Y]
    assert path.dispersion.shape == path.intercept.shape == (4, 3)
    table = model.to_frame().loc[[f"Situps [{name}]" for name in Y], ["estimate", "std_error", "p_value"]]
    assert_allclose(
        table, [[f.params["Situps"], f.bse["Situps"], f.pvalues["Situps"]] for f in fits], rtol=1e-6
    )
    assert_allclose(model.dispersion, [fit.scale for fit in fits], rtol=1e-6)
    residuals = (Y - model.predict(X)).to_numpy()
    assert_allclose(
        model.log_likelihood, multivariate_normal(cov=residuals.T @ residuals / 20).logpdf(residuals).sum()
    )


def test_cox_step_0_is_the_fit_of_statsmodels():
    data = sample("cox")
    model = full_model(data.X, pd.DataFrame(data.y[:, ::-1], columns=["event", "time"]), "cox")
    theirs = sm.PHReg(data.y[:, 0], data.X, data.y[:, 1], ties="efron").fit()
    assert_allclose(model.to_frame()[["estimate", "std_error"]].T, [theirs.params, theirs.bse], rtol=1e-6)
    assert_allclose(model.log_likelihood, theirs.llf)
    assert model.n_parameters == 5


def test_cox_survival_curves_are_those_of_r():
    # The aml data of R's survival package, and its survfit(coxph(Surv(time, status) ~ x), newdata).
    times = [9, 13, 13, 18, 23, 28, 31, 34, 45, 48, 161, 5, 5, 8, 8, 12, 16, 23, 27, 30, 33, 43, 45]
    events = np.isin(np.arange(23), [2, 5, 8, 10, 16], invert=True)
    model = full_model(1.0 * (np.arange(23) > 10)[:, None], np.column_stack([times, events]), "cox")
    assert_allclose(
        model.predict_survival([[0], [1]], [1, 8, 25, 48]).ravel(),
        [1, 0.8975825, 0.7057873, 0.2113251, 1, 0.7634399, 0.4187659, 0.02059],
        atol=1e-6,
    )


def test_many_tied_events_keep_efrons_likelihood():
    data = sample("cox", n=40)
    data.weights *= 300
    twin, beta = Cox(data), np.linspace(-1, 1, 5)
    exact = twin.loss(beta)[0] - data.weights * data.y[:, 1] @ data.offset
    assert_allclose(
        families.Cox().deviance(data.y, data.X @ beta + data.offset, data.weights) / 2, exact, rtol=1e-9
    )


@pytest.mark.parametrize("name", elementary.__all__)
def test_the_vectorisable_functions_match_numpy(name):
    sizes = np.geomspace(1e-300, 700, 3000)
    values = np.concatenate(
        [sizes, -sizes, np.linspace(-3, 3, 601), [1e300, -1e300, np.inf, -np.inf, np.nan]]
    )
    with np.errstate(all="ignore"):
        assert_allclose([getattr(elementary, name)(x) for x in values], getattr(np, name)(values), rtol=1e-15)


def test_an_exception_in_a_custom_family_is_not_swallowed(capfd):
    def loss(y, eta):
        if eta > 0.8:
            raise ValueError("too large")
        return (y - eta) ** 2 / 2

    family = families.Custom(loss, lambda y, eta: eta - y, lambda eta: eta, lambda eta: 1.0)
    data = sample("gaussian", n=3000)
    with pytest.raises(ValueError, match="raised an exception at eta"):
        glm_path(data.X, data.y, family, n_threads=2)
    assert capfd.readouterr().err == ""


def test_custom_functions_that_disagree_or_do_not_compile_are_refused():
    data = sample("gamma")
    loss, gradient, mean, _ = GAMMA.functions
    with pytest.raises(ValueError, match=r"information\(eta\) is .* but the gradient's derivative is"):
        glm_path(data.X, data.y, families.Custom(loss, gradient, mean, mean, start=1.0))
    with pytest.raises(TypeError, match="numba cannot compile"):
        glm_path(
            data.X, data.y, families.Custom(loss, gradient, mean, lambda eta: math.fsum([eta]), start=1.0)
        )


@pytest.mark.parametrize(
    ("family", "y", "options", "message"),
    [
        ("gamma", [1, 0, 2, 3], {}, "must be positive.*row 1"),
        ("tweedie", [1, -1, 2, 3], {}, "must not be negative.*row 1"),
        ("tweedie", [0, 0, 0, 0], {}, "nothing to model"),
        (families.Gamma("inverse"), [1, 2, 2, 3], {"fit_intercept": False}, "needs an intercept"),
        (GAMMA, [1, -1, 2, 3], {}, "finite loss.*row 1"),
        ("cox", [1, 2, 3, 4], {}, "time and event"),
        ("cox", [[1, 0], [2, 2], [3, 1], [4, 1]], {}, "1 for an event.*row 1"),
        ("cox", [[1, 0]] * 4, {}, "no events"),
        ("multinomial", [0.5, 1, 2, 3], {}, "whole number"),
        ("multinomial", ["a"] * 4, {}, "only one class"),
        ("multinomial", [[1, 2]] * 4, {}, "divide counts"),
        ("multinomial", [0, 1, 2, 0], {"offset": [1, 2, 3, 4]}, "a column for each"),
        ("gaussian", [[1, 2], [2, np.nan], [0, 1], [3, 3]], {}, "column 1, row 1"),
        ("gama", [1, 2, 3, 4], {}, "must be one of"),
    ],
)
def test_a_bad_response_is_named(family, y, options, message):
    with pytest.raises(ValueError, match=message):
        glm_path(np.arange(4.0)[:, None], y, family, **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: families.Tweedie(1),
        lambda: families.Gamma("logit"),
        lambda: families.QuasiBinomial("log"),
        lambda: families.NegativeBinomial(0),
        lambda: families.QuasiPoisson(dispersion=-1),
        lambda: families.MultiGaussian([[1, 2], [2, 1]]),
    ],
)
def test_a_bad_setting_is_refused(make):
    with pytest.raises(ValueError, match="must be"):
        make()


def test_the_classifier_takes_several_classes():
    X, y = load_iris(return_X_y=True)
    classifier = bisector.BisectorClassifier().fit(X, y)
    assert classifier.coef_.shape == (3, 4)
    assert_allclose(classifier.decision_function(X), X @ classifier.coef_.T + classifier.intercept_)
    assert classifier.score(X, y) > 0.94


def test_the_regressor_takes_survival_times():
    data = sample("cox")
    regressor = bisector.BisectorRegressor("cox").fit(data.X, data.y)
    model = regressor.model_
    assert_allclose(regressor.score(data.X, data.y), (model.null_deviance - model.deviance) / 300)


@pytest.mark.parametrize("family", ["gamma", "negative_binomial"])
def test_the_regressor_passes_the_checks_of_scikit_learn(family):
    check_estimator(bisector.BisectorRegressor(family), on_skip=None)


def heavy_tailed(seed, n, p):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(3, (n, p))
    return rng, X, np.exp(np.clip(3 * X[:, 0], -9, 9))


@pytest.mark.parametrize("family", ["gamma", "inverse_gaussian", families.Gamma("inverse")])
def test_means_over_eight_orders_of_magnitude_still_give_a_path(family):
    for seed in range(8):
        rng, X, mean = heavy_tailed(seed, 100, 6)
        y = rng.wald(mean, 2)
        path = glm_path(X, y, family)
        eta = path.intercept[:, None] + path.coef @ X.T
        roots = np.sqrt(path.family.information(eta) / path.dispersion[0])
        residuals = (y - path.family.mean(eta)) / path.family.mean(eta) ** (path.family.power / 2)
        scores = (roots * residuals).sum(axis=1) / np.sqrt(path.dispersion[0] * (roots**2).sum(axis=1))
        assert np.abs(scores).max() < 1e-3  # the intercept's, in standard errors


def test_separated_classes_can_be_refitted():
    for seed in range(12):
        rng, X, mean = heavy_tailed(seed, 30, 12)
        y = (np.outer(np.log(mean), [1, 0, -1]) + rng.gumbel(size=(30, 3))).argmax(axis=1)
        assert 0 in glm_path(X, y, "multinomial").select("cv", cv=3).terms


@pytest.mark.parametrize("seed", [55, 395])
def test_an_inverse_gaussian_path_does_not_stop_on_the_flat_tail(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((50, 3))
    y = rng.wald(np.exp(X @ [1.2, -1, 0.5]), 0.3)
    path = glm_path(X, y, "inverse_gaussian", ridge=0)
    # The last step's m-projection is onto a constant mean, which is the mean of the means.
    means = np.exp(X @ path.coef[-2] + path.intercept[-2])
    divergence = np.sum((means - means.mean()) ** 2 / means) / means.mean() ** 2 / path.dispersion[0]
    assert path.radius[-1] == pytest.approx(np.sqrt(divergence), abs=1e-3)
    for coef, intercept in zip(path.coef, path.intercept, strict=True):
        rest = np.exp(-X @ coef)
        assert intercept == pytest.approx(np.log(y @ rest**2 / rest.sum()), abs=1e-2)


def overlapping_far_out():
    """The flag's rows have both outcomes, so far out in x that double precision cannot weigh them."""
    x = np.array([-2, -1, -0.5, 0.5, 1, 2, -60, 90])
    return np.column_stack([x, np.abs(x) > 5]), np.array([0, 0, 1, 0, 1, 1, 0, 1])


@pytest.mark.parametrize("family", ["binomial", "probit", "multinomial"])
def test_an_extreme_maximum_is_not_called_separation(family):
    X, y = overlapping_far_out()
    path = glm_path(X, y, family)
    assert path.separated == [] and "nearly separated" in path.notes[0]
    assert "does not exist" not in path.select(size=2).summary()
    assert glm_path(X[:-1], y[:-1], family).separated == ["x1"]


def test_an_extreme_cox_maximum_is_not_called_separation():
    X, _ = overlapping_far_out()
    y = np.column_stack([[6, 5, 3, 4, 1, 2, 7, 0.5], np.ones(8)])
    path = glm_path(X, y, "cox")
    assert path.separated == [] and "nearly separated" in path.notes[0]
    assert glm_path(X[:-1], y[:-1], "cox").separated == ["x1"]


def test_a_large_problem_is_not_said_to_lack_a_maximum_without_proof(monkeypatch):
    monkeypatch.setattr("bisector.models.regression.separation._MOST_PARAMETERS", 2)
    X, y = overlapping_far_out()
    assert "or too nearly so" in glm_path(X, y, "binomial").notes[0]
    assert "does not exist" in glm_path(X[:-1], y[:-1], "binomial").notes[0]


def test_cox_separation_is_seen_through_the_rounding_of_large_weights():
    X = [[0.22514, -1.33208], [-1.02516, 1.71756], [-0.58815, -0.42768]]
    for weights in np.random.default_rng(0).uniform(50, 2000, (20, 3)):
        assert glm_path(X, [[1, 1], [3, 1], [2, 1]], "cox", sample_weight=weights, n_threads=1).separated


def test_a_kept_coefficient_is_solved_for_from_far_out_in_a_probit_tail():
    given = fuzz_problems.once_failed()["glm probit 8x2"]["given"]
    path = glm_path(**given | {"ridge": glm_path(**given).ridge})
    assert_allclose([path.intercept[1], path.coef[1, 0]], [6.35618, 14.57319], atol=1e-3)


def test_a_start_with_no_row_to_spare_does_not_tell_the_dispersion():
    rng = np.random.default_rng(0)
    X, y, ridge = rng.standard_normal((3, 4)), rng.gamma(3, size=3), 3e-5
    path = glm_path(X, y, "gamma", fit_intercept=False, ridge=ridge, screen=False)
    assert path.dispersion[0] == pytest.approx(np.mean((y - 1) ** 2))


def test_separation_is_named_though_a_custom_mean_overflows():
    family = families.Custom(
        lambda y, eta: math.log1p(math.exp(eta)) - y * eta,
        lambda y, eta: math.exp(eta) / (1 + math.exp(eta)) - y,
        lambda eta: math.exp(eta) / (1 + math.exp(eta)),
        lambda eta: math.exp(eta) / (1 + math.exp(eta)) ** 2,
    )
    rng, flag = np.random.default_rng(3), np.arange(200) < 15
    X = np.column_stack([rng.normal(size=(200, 3)), flag])
    assert glm_path(X, flag | (rng.random(200) < 0.5), family).separated == ["x3"]

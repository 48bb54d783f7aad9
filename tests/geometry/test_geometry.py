import io
import json
import pickle

import numpy as np
import pandas as pd
import places
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from statsmodels.formula.api import glm
from statsmodels.genmod.families import Poisson

import bisector
from bisector import geometry

TESTS = places.TESTS
R = json.loads((TESTS / "expected" / "geometry.json").read_text())
DATA = {name: pd.read_csv(TESTS.parent / "docs" / "data" / f"{name}.csv") for name in ["swiss", "warpbreaks"]}
SWISS = DATA["swiss"]
X, Y = SWISS.iloc[:, 1:], SWISS["Fertility"]


def assert_equal_up_to_signs(ours, theirs):
    assert_allclose(np.asarray(ours) * np.sign((np.asarray(ours) * theirs).sum(axis=0)), theirs, rtol=1e-8)


@pytest.mark.parametrize("name", DATA)
def test_fit_equals_lm_and_anova(name):
    fit, expected = geometry.explain(DATA[name].iloc[:, 1:], DATA[name].iloc[:, 0]), R[name]
    assert_allclose(fit.coefficients().drop(columns="unique_length"), expected["coefficients"], rtol=1e-9)
    assert_allclose(fit.summary()[["r_squared", "adjusted_r_squared", "sigma", "F"]], expected["summary"])
    assert_allclose(fit.anova().drop(columns="length"), np.array(expected["anova"], dtype=float), rtol=1e-9)
    assert np.cos(np.radians(fit.summary()["angle"])) ** 2 == pytest.approx(expected["summary"][0])


def test_canonical_correlations_equal_cancor():
    found = geometry.canonical_correlations(SWISS.iloc[:, :2], SWISS.iloc[:, 2:])
    assert_allclose(found.pairs["correlation"], R["cancor"]["cor"])
    both = pd.concat([found.x_coefficients, found.y_coefficients])
    assert_equal_up_to_signs(both, R["cancor"]["xcoef"] + R["cancor"]["ycoef"])


@pytest.mark.parametrize("kind", ["scaled", "raw"])
def test_principal_axes_equal_prcomp(kind):
    found, expected = geometry.principal_axes(SWISS, scale=kind == "scaled"), R["prcomp"][kind]
    assert_allclose(found.axes["std"], expected["sdev"])
    both = pd.concat([found.loadings, found.scores[:2]])
    assert_equal_up_to_signs(both, expected["rotation"] + expected["scores"])


def test_lengths_angles_and_correlations_equal_their_definitions():
    fit, table = pickle.loads(pickle.dumps(geometry.explain(X, Y))), pd.concat([X, Y], axis=1)
    assert_allclose(fit.lengths(), table.std() * np.sqrt(46))
    assert_allclose(np.cos(np.radians(fit.angles())), table.corr())
    precision = np.linalg.inv(table.corr())
    partial = -precision[-1] / np.sqrt(precision.diagonal() * precision[-1, -1])
    assert_allclose(fit.correlations()["partial"], partial[:-1])
    without = [geometry.explain(X.drop(columns=name), Y).summary()["r_squared"] for name in X]
    assert_allclose(fit.correlations()["semipartial"] ** 2, fit.summary()["r_squared"] - np.array(without))
    assert_allclose(fit.collinearity()["vif"], np.linalg.inv(X.corr()).diagonal())


def test_a_predictor_of_the_noise_alone_is_a_suppressor():
    signal, noise, other, error = np.random.default_rng(0).normal(size=(4, 500))
    predictors = {"test": signal + noise, "noise": noise, "other": other}
    assert geometry.explain(predictors, signal + error).collinearity().loc["noise", "suppressor"]
    shared = np.column_stack([signal + noise, signal + other])
    assert not geometry.explain(shared, signal + error).collinearity()["suppressor"].any()


def test_ridge_equals_scikit_learn_and_opens_the_angles():
    fit = geometry.explain(X, Y)
    table, lengths = fit.ridge([0, 0.5]), X.std() * np.sqrt(46)
    assert_allclose(table.loc[0.5, "estimate"], Ridge(0.5).fit(X / lengths, Y).coef_ / lengths)
    inverse = np.linalg.inv(X.corr() + 0.5 * np.eye(5))
    assert_allclose(table.loc[0.5, "vif"], (inverse @ X.corr().to_numpy() @ inverse).diagonal())
    assert_allclose(table.loc[0.0, ["angle", "vif"]], fit.collinearity()[["angle", "vif"]])
    assert (table.loc[0.5, "angle"] > table.loc[0.0, "angle"]).all()


def test_weights_are_repeated_rows():
    weights = np.arange(47) % 3
    repeated = geometry.explain(X.loc[X.index.repeat(weights)], Y.repeat(weights))
    assert_allclose(geometry.explain(X, Y, sample_weight=weights).coefficients(), repeated.coefficients())


def test_units_and_aliased_columns_change_no_test():
    awkward = X * [1e9, 1e-9, 1, 1, 1] + [0, 0, 1.7e9, 0, 0]
    fit = geometry.explain(awkward.assign(flat=0.1, sum=X["Catholic"] - X["Infant.Mortality"]), Y)
    assert fit.aliased == ["flat", "sum"]
    assert "aliased: flat, sum" in repr(fit)
    assert_allclose(fit.coefficients()["t"][1:], geometry.explain(X, Y).coefficients()["t"][1:])


@pytest.mark.parametrize(
    ("predictors", "response", "message"),
    [
        (X, 0 * Y + 0.1, "y is constant"),
        (0 * X, Y, "X is constant"),
        (X, Y[1:], "46 rows"),
        (X[:5], Y[:5], "no dimension"),
        (X.assign(Catholic=np.nan), Y, "Catholic"),
    ],
)
def test_bad_input(predictors, response, message):
    with pytest.raises(ValueError, match=message):
        geometry.explain(predictors, response)


def test_diagram_shows_the_fit_as_a_shadow_of_y():
    fit = geometry.explain(X.rename(columns={"Catholic": "$\\bad$"}), Y)
    ax = fit.plot(ax=Figure().subplots())
    ax.figure.savefig(io.BytesIO())
    tips = {text.get_text(): text.xy for text in ax.texts}
    assert set(tips) >= {"Education", r"\$\bad\$", "Fertility", "fit", "residual"}
    assert tips["Fertility"][0] == pytest.approx(tips["fit"][0])
    rest = geometry.explain(X.drop(columns=["Education", "Catholic"]), Y)
    partial = 1 - (fit.summary()["residual_length"] / rest.summary()["residual_length"]) ** 2
    assert f"partial R² = {partial:.3f}" in ax.get_title()
    with pytest.raises(ValueError, match="two different predictors"):
        fit.plot("Education", "Education")


def test_a_selected_model_is_explained_on_its_columns():
    fit = geometry.explain(bisector.glm_path(X, Y).select())
    assert_allclose(fit.coefficients(), geometry.explain(X.drop(columns="Examination"), Y).coefficients())
    with pytest.raises(ValueError, match="not a projection"):
        geometry.explain(bisector.glm_path(X, Y).select(refit=False))


def test_a_count_model_equals_its_quasi_likelihood_fit():
    looms, exposure, repeats = DATA["warpbreaks"], np.linspace(0, 0.1, 54), 1 + np.arange(54) % 2
    path = bisector.glm_path(
        looms.iloc[:, 1:], looms["breaks"], "poisson", offset=exposure, sample_weight=repeats
    )
    fit = geometry.explain(path.select())
    rows = looms.assign(exposure=exposure).loc[looms.index.repeat(repeats)]
    expected = glm("breaks ~ wool + tension", rows, family=Poisson(), offset=rows["exposure"]).fit(scale="X2")
    assert_allclose(fit.coefficients()["t"], expected.tvalues, rtol=1e-4)
    assert fit.anova()["df"].to_dict() == {"wool": 1, "tension": 2, "Residuals": 77}


def test_an_exact_fit_credits_only_its_own_predictor():
    p_values = geometry.explain(X, 0.3 * X["Catholic"]).coefficients()["p"]
    assert list(p_values.index[p_values < 0.9]) == ["Catholic"]

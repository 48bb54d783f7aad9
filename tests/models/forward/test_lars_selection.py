import io
import json

import matplotlib
import numpy as np
import pandas as pd
import places
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes, load_linnerud
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import check_estimator

import bisector
from bisector import GroupLars, lars_path
from bisector.cli import main

matplotlib.use("agg")
SWISS = places.DATA / "swiss.csv"


@pytest.fixture
def diabetes():
    return load_diabetes(return_X_y=True, as_frame=True)


@pytest.fixture
def linnerud():
    return load_linnerud(return_X_y=True, as_frame=True)


@pytest.mark.parametrize(("criterion", "price"), [("aic", 2), ("bic", np.log(442))])
def test_criteria_score_the_path(diabetes, criterion, price):
    X, y = diabetes
    path = lars_path(X, y, method="lasso")
    rss = ((y.to_numpy() - path.coef @ X.to_numpy().T - path.intercept[:, None]) ** 2).sum(axis=1)
    expected = 442 * np.log(2 * np.pi * np.e * rss / 442) + price * ((path.coef != 0).sum(axis=1) + 2)
    model = path.select(criterion, refit=False)
    assert_allclose(model.criterion.values, expected)
    assert_allclose(model.coef, path.coef[expected.argmin()])
    assert_allclose(model.deviance, rss[expected.argmin()])


@pytest.mark.parametrize("intercept", [True, False])
def test_each_refitted_response_equals_statsmodels(linnerud, intercept):
    X, Y = linnerud
    model = lars_path(X, Y, scale_responses=True, fit_intercept=intercept).select(size=2)
    table, columns = model.to_frame(), sm.add_constant(X[model.terms]) if intercept else X[model.terms]
    for k, name in enumerate(Y):
        expected, one = sm.OLS(Y[name], columns).fit(), model.response(name)
        rows = table[table.index.str.endswith(f"[{name}]")]
        assert_allclose(
            rows[["estimate", "std_error", "p_value"]].T, [expected.params, expected.bse, expected.pvalues]
        )
        assert_allclose([one.deviance, one.log_likelihood], [expected.ssr, expected.llf])
        assert_allclose(model.predict(X)[:, k], expected.fittedvalues)
    assert "Situps [Waist]" in model.summary()


def test_cross_validation_of_the_lasso_equals_scikit_learn(diabetes):
    X, y = (part.to_numpy() for part in diabetes)
    path = lars_path(X, y, method="lasso")
    errors = np.zeros((8, 442))
    for train, test in KFold(3).split(X):
        Z = X / X[train].std(axis=0)
        for step in range(8):
            fit = Lasso(path.correlation[step] / np.sqrt(442), tol=1e-12, max_iter=10**5).fit(
                Z[train], y[train]
            )
            errors[step, test] = y[test] - fit.predict(Z[test])
    assert_allclose(path.select("cv", False, cv=KFold(3)).criterion.values[:8], (errors**2).mean(axis=1))


def test_cross_validation_of_refits(linnerud):
    X, Y = linnerud
    errors = np.zeros((3, 20, 3))
    for train, test in KFold(4).split(X):
        order = lars_path(X.iloc[train], Y.iloc[train]).order
        for size in (1, 2, 3):
            fit = LinearRegression().fit(X.iloc[train][order[:size]], Y.iloc[train])
            errors[size - 1, test] = Y.iloc[test] - fit.predict(X.iloc[test][order[:size]])
    found = lars_path(X, Y).select("cv", cv=KFold(4), n_jobs=2).criterion
    assert_allclose(found.values[1:], (errors**2).sum(axis=2).mean(axis=1))


def test_wide_data_need_a_variance_or_folds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 300))
    y = 3 * X[:, 0] - 3 * X[:, 1] + rng.normal(size=50)
    path = lars_path(X, y, method="lasso")
    with pytest.raises(ValueError, match="'cv', or give sigma2"):
        path.select("bic")
    for terms in [
        path.select().terms,
        path.select(sigma2=1).terms,
        path.select("cv").terms,
        GroupLars().fit(X, y).model_.terms,
    ]:
        assert terms[:2] == [0, 1]
        assert len(terms) < 25


@pytest.mark.parametrize("options", [{"criterion": "r2"}, {"size": 11}, {"sigma2": 0}, {"refit": "ridge"}])
def test_bad_requests_are_named(diabetes, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        lars_path(*diabetes).select(**options)


def test_changed_data_are_noticed(diabetes):
    X = diabetes[0].to_numpy().copy()
    path = lars_path(X, diabetes[1])
    X *= 2
    with pytest.raises(ValueError, match="changed in place"):
        path.select()


@pytest.mark.parametrize("responses", ["Waist", ["Waist", "Pulse"]])
def test_a_model_saves_and_loads(linnerud, responses, tmp_path):
    X = linnerud[0].assign(club=list("abc") * 6 + ["a", "b"])
    model = lars_path(X, linnerud[1][responses]).select(size=4)
    model.save(tmp_path / "model.json")
    loaded = bisector.load(tmp_path / "model.json")
    assert loaded.summary() == model.summary()
    assert_allclose(loaded.predict(X.iloc[:1, ::-1]), model.predict(X)[:1])


def test_plots_share_colours_and_scale(diabetes, linnerud):
    path = lars_path(*diabetes)
    left, right = path.plot_beside(bisector.glm_path(*diabetes))
    lines = [{line.get_label(): line for line in ax.lines} for ax in (left, right)]
    assert left.get_ylim() == right.get_ylim()
    for name, column in zip(path.column_names, path.coef.T, strict=True):
        assert lines[0][name].get_color() == lines[1][name].get_color()
        assert_allclose(lines[1][name].get_ydata(), column * diabetes[0][name].std(ddof=0))
    with pytest.raises(ValueError, match="same columns"):
        lars_path(*linnerud).plot_beside(bisector.glm_path(*diabetes))
    matplotlib.pyplot.close("all")


@pytest.mark.parametrize("estimator", [GroupLars(), GroupLars(criterion="cv", refit=True, cv=2)], ids=str)
def test_estimator_passes_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_estimator_is_the_selected_model(linnerud):
    X, Y = linnerud
    fitted = GroupLars(groups=["strength", "strength", "jumps"], criterion=1, refit=True).fit(X, Y)
    expected = LinearRegression().fit(X[["Chins", "Situps"]], Y)
    assert fitted.support_.tolist() == [True, True, False]
    assert_allclose(fitted.coef_[:, :2], expected.coef_)


def test_command_prints_reports_saves_and_predicts(tmp_path, capsys):
    frame, responses = pd.read_csv(SWISS), ["Fertility", "Infant.Mortality"]
    saved, report = str(tmp_path / "model.json"), tmp_path / "report.html"
    options = "--response fertility,infant.mortality --group Examination,Education --norm inf --no-refit"
    options += " --scale-responses --criterion cp --json"
    assert main(["lars", str(SWISS), *options.split(), "--save", saved, "--report", str(report)]) == 0
    printed = json.loads(capsys.readouterr().out)
    X = frame[["Agriculture", "Examination", "Education", "Catholic"]]
    path = lars_path(X, frame[responses], groups=[0, 1, 1, 2], norm="inf", scale_responses=True)
    assert_allclose([row["correlation"] for row in printed["path"]["table"]], path.correlation)
    assert report.read_text(encoding="utf-8").count("<img") == 3
    assert main(["predict", saved, str(SWISS)]) == 0
    predicted = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(predicted) == [f"mean[{name}]" for name in responses]
    assert_allclose(predicted, path.select("cp", refit=False).predict(X))


def test_command_refuses_overlapping_groups(capsys):
    options = "--response Fertility --group Catholic,Education --group Education,Agriculture"
    assert main(["lars", str(SWISS), *options.split()]) == 1
    assert "'Education' is in two groups" in capsys.readouterr().err

"""Choosing a model, and what the chosen model gives."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from table_reference import all_terms, classic, design, deviance, proportional_fit, random_table

import bisector
from bisector import table_path
from bisector.models.table.plots import mosaic_tiles


@pytest.fixture(scope="module")
def hair():
    counts, factors = classic("HairEyeColor")
    return table_path(counts, factors=factors).select()


@pytest.fixture(autouse=True)
def headless():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def planted(total=20_000):
    """From the model [ABC][CD][E]."""
    a, b, c, d, _ = 2 * np.indices((2,) * 5) - 1
    means = np.exp(0.2 * a * b * c + 0.3 * c * d)
    return np.random.default_rng(0).poisson(total * means / means.sum())


@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize("refit", [True, False])
def test_the_criterion_is_the_least_on_the_path(criterion, refit):
    counts = random_table((2, 3, 2, 3), 900, spread=0.3)
    path = table_path(counts)
    values = []
    for step in range(path.n_steps + 1):
        terms = [term for term in all_terms(4, 4) if term not in path.order[:step]]
        fitted = proportional_fit(counts, terms) if refit else path.fitted(step)
        cost = 2 if criterion == "aic" else np.log(counts.sum())
        values.append(deviance(counts, fitted) + cost * len(design(counts.shape, terms)[1]))
    model = path.select(criterion, refit)
    assert model.step == np.argmin(values)
    assert_allclose(model.criterion.value, min(values), rtol=1e-7)


@pytest.mark.parametrize("criterion", ["bic", "ebic", "evidence"])
def test_pruning_finds_a_planted_model(criterion):
    path = table_path(planted())
    assert len(path.select(criterion).terms) == 5 + 10 + 1
    assert path.select(criterion, prune=True).generating_class == "[ABC][CD][E]"


def test_evidence_is_the_laplace_approximation_at_the_best_ridge():
    counts = random_table((3, 4), 300, spread=0.4)
    y, X = counts.ravel(), design((3, 4), all_terms(2, 2))[0]
    basis = np.linalg.qr(X)[0] * np.sqrt(12)  # the last 6 columns are orthonormal contrasts

    def score(columns, ridge):
        Z, prior = basis[:, :columns], np.diag(ridge * (np.arange(columns) >= 6))
        beta = Z.T @ np.log(y) / 12
        for _ in range(30):
            information = Z.T @ (np.exp(Z @ beta)[:, None] * Z) + prior
            beta += np.linalg.solve(information, Z.T @ (y - np.exp(Z @ beta)) - prior @ beta)
        volume = np.linalg.slogdet(information)[1] - (columns - 6) * np.log(ridge)
        return deviance(y, np.exp(Z @ beta)) + beta @ prior @ beta + volume

    best = optimize.minimize_scalar(lambda log: score(12, np.exp(log)), bounds=(-2, 10)).fun
    values = table_path(counts).select("evidence").criterion.values
    assert_allclose(values[0] - values[1], best - score(6, 1.0), atol=1e-2)


def test_a_ridge_refit_is_positive_in_empty_cells():
    model = table_path(classic("Titanic")[0]).model(0, refit="ridge")
    assert model.fitted_counts.min() > 0 and np.isfinite(model.parameters.to_numpy()).all()


def test_cross_validation_scores_held_out_respondents():
    counts = planted(2000)
    path = table_path(counts, max_order=3)
    model = path.select("cv", cv=4, random_state=3)
    folds = path._models(path._request("cv", cv=4, random_state=3)).folds()[0]
    assert_array_equal(sum(folds), counts.ravel())
    loss = 0
    for fold in folds:
        fitted = proportional_fit(counts - fold.reshape(counts.shape), all_terms(5, 2)).ravel() + 1 / 32
        loss -= 2 * fold @ np.log(fitted / fitted.sum()) / counts.sum()
    assert_allclose(model.criterion.values[10], loss)
    assert (0, 1, 2) in model.terms
    assert_array_equal(
        path.select("cv", cv=4, random_state=3, n_jobs=2).criterion.values, model.criterion.values
    )


@pytest.mark.parametrize("refit", [True, False, "ridge"])
def test_cross_validation_with_a_level_seen_once(refit):
    counts = np.array([[20, 9], [7, 23], [1, 0]])
    assert np.isfinite(table_path(counts).select("cv", refit).criterion.values).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "cp"}, "criterion must be"),
        ({"refit": "yes"}, "refit must be"),
        ({"size": 2}, "from 0 to 1"),
        ({"size": 1, "prune": True}, "prune needs"),
        ({"criterion": "cv"}, "whole counts"),
        ({"criterion": "bic"}, "more observations than parameters"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(ValueError, match=message):
        table_path([[0.1, 0.2], [0.3, 0.4]]).select(**options)


def test_the_model_is_that_of_statsmodels(hair):
    assert hair.generating_class == "[Hair:Eye][Sex]"
    X = design((4, 4, 2), [(), (0,), (1,), (2,), (0, 1)])[0]
    fit = sm.GLM(classic("HairEyeColor")[0].ravel(), X, sm.families.Poisson()).fit(tol=1e-12)
    assert_allclose(hair.parameters, np.column_stack([fit.params, fit.bse]), atol=1e-6)
    assert_allclose(hair.fitted["fitted"], fit.mu)
    residuals = np.column_stack([fit.resid_response, fit.resid_pearson, fit.resid_deviance])
    assert_allclose(hair.residuals, residuals, atol=1e-6)
    assert_allclose([hair.deviance, hair.pearson, hair.df], [fit.deviance, fit.pearson_chi2, fit.df_resid])
    assert_allclose(hair.p_value, stats.chi2.sf(fit.deviance, fit.df_resid))
    assert hair.fitted.loc[("Blond", "Blue", "Female"), "observed"] == 64
    assert (
        hair.parameters.index[-1] == "Hair[Blond]:Eye[Green]" and "Hair[Blond]:Eye[Green]" in hair.summary()
    )


def test_by_parameter_a_model_has_single_parameters():
    counts, factors = classic("HairEyeColor")
    path = table_path(counts, factors=factors, by="parameter")
    model = path.select()
    gone = {":".join(f"{factor}[{level}]" for factor, level in name) for name in path.order[: model.step]}
    assert len(gone) + len(model.parameters) == 32 and gone.isdisjoint(model.parameters.index)
    assert "only some of their parameters: Hair:Eye" in model.notes[0]


def test_predict_looks_up_cells_and_margins(hair):
    rows = pd.DataFrame({"Sex": ["Female"], "Eye": ["Blue"], "Hair": pd.Categorical(["Blond"]), "id": [7]})
    assert_allclose(hair.predict(rows), [94 * 313 / 592])
    assert_allclose(hair.predict(rows[["Eye", "Hair"]]), [94])
    with pytest.raises(ValueError, match="unseen level 'Grey'"):
        hair.predict(rows.assign(Eye="Grey"))


def test_saving_and_pickling(hair, tmp_path):
    hair.save(tmp_path / "model.json")
    for copy in bisector.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(hair)):
        assert copy.summary() == hair.summary() and copy.terms == hair.terms
        pd.testing.assert_frame_equal(copy.residuals, hair.residuals)


def test_association_graph(hair):
    graph = hair.association_graph()
    assert list(graph) == ["Hair", "Eye", "Sex"] and list(graph.edges) == [("Hair", "Eye")]
    margin = hair.fitted_counts.sum(axis=2)
    g2 = stats.chi2_contingency(margin, lambda_="log-likelihood").statistic
    assert_allclose(graph.edges["Hair", "Eye"]["weight"], np.sqrt(g2 / 592))


def test_mosaic_areas_are_counts_and_shades_are_residuals(hair):
    counts = classic("HairEyeColor")[0]
    low, high = mosaic_tiles(counts.astype(float))
    scale = (high - low).prod(axis=0) / counts
    assert_allclose(scale, scale.mean())
    assert_allclose(hair.plot_mosaic().collections[0].get_array(), hair.residuals["pearson"])
    assert_allclose(hair.plot_mosaic(["Eye", "Hair"]).collections[0].get_array(), 0, atol=1e-6)


def test_the_path_plot_shows_each_interaction_apart_from_the_others():
    counts = random_table((3, 2, 4), 3000)
    line = next(line for line in table_path(counts).plot().lines if line.get_label() == "A:C")
    effect = np.log(counts).mean(axis=1)
    effect = effect - effect.mean(axis=0) - effect.mean(axis=1, keepdims=True) + effect.mean()
    assert_allclose(line.get_ydata()[[0, -1]], [np.sqrt(np.mean(effect**2)), 0], atol=1e-5)


@pytest.mark.parametrize("by", ["term", "parameter"])
def test_labels_are_drawn_as_text(by):
    factors = {r"$\bad$": [r"$\x$", "b"], "<b>": ["01", "1"], "one": ["only"]}
    path = table_path([[[30], [0]], [[4], [30]]], factors=factors, by=by)
    model = path.select()
    for ax in path.plot(), model.plot_mosaic(), model.plot_graph():
        ax.figure.canvas.draw()
    assert model.generating_class == r"[$\bad$:<b>][one]"

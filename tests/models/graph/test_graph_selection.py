import json
import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import places
import pytest
import reference
from graph_data import chain, f1, sparse_graph
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import bisector
from bisector.cli import main

SWISS = places.DATA / "swiss.csv"


@pytest.fixture
def swiss():
    return pd.read_csv(SWISS).select_dtypes("number")


def newton_mle(X, edges):
    model = reference.GaussianGraph(np.cov(X.T, bias=True), len(X))
    free = [k for k, (i, j) in enumerate(zip(model.i, model.j, strict=True)) if i == j or (i, j) in edges]
    return model.precision(reference.minimise(model.loss, model.start, free)[0])


def log_likelihood(X, mean, precision):
    return multivariate_normal(mean, np.linalg.inv(precision)).logpdf(X).sum()


def test_the_mle_of_a_given_graph_is_that_of_r(swiss):
    expected = json.loads((places.EXPECTED / "ggm.json").read_text())
    model = bisector.graph_path(swiss, keep=expected["edges"]).select(size=0)
    np.testing.assert_allclose(model.covariance, expected["covariance"], rtol=1e-8)
    assert model.deviance == pytest.approx(expected["deviance"], rel=1e-9)
    assert (model.degrees_of_freedom, model.n_parameters) == (expected["df"], 13)


@pytest.mark.parametrize("correlation", [0.3, 0.999])
def test_refits_are_exact_however_slowly_regressions_converge(correlation):
    X, cycle = chain(100, 8, correlation), [(0, 7), *((i, i + 1) for i in range(7)), (2, 5)]
    model = bisector.graph_path(X, keep=cycle, screen=1).select(size=0)
    np.testing.assert_allclose(model.precision, newton_mle(X, cycle), rtol=1e-7)


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("criterion", ["aic", "bic", "ebic", "evidence"])
def test_a_criterion_is_minimised_exactly(criterion, refit):
    X = sparse_graph(120, 7)[0] * np.arange(1, 8)
    path, values = bisector.graph_path(X), []
    for step, k in enumerate(range(21, -1, -1)):
        K = newton_mle(X, path.edges(step)) if refit else path.precision(step)
        extra = {"ebic": 2 * k * math.log(7), "evidence": math.log(math.comb(21, k))}.get(criterion, 0)
        price = 2 if criterion == "aic" else math.log(120)
        values.append(-2 * log_likelihood(X, X.mean(0), K) + price * (7 + k) + extra)
    model = path.select(criterion, refit)
    assert model.step == np.argmin(values)
    assert model.criterion.value == pytest.approx(min(values), abs=1e-3)
    assert model.log_likelihood == pytest.approx(log_likelihood(X, X.mean(0), model.precision))


def test_cross_validation_traces_a_path_in_each_fold():
    X, losses = 3 * sparse_graph(90, 5)[0] + 10, []
    for train, test in KFold(3).split(X):
        path = bisector.graph_path(X[train])
        fits = [newton_mle(X[train], path.edges(step)) for step in range(11)]
        losses.append([-2 * log_likelihood(X[test], X[train].mean(0), K) / 30 for K in fits])
    model = bisector.graph_path(X).select("cv", cv=KFold(3), n_jobs=2)
    np.testing.assert_allclose(model.criterion.values, np.mean(losses, axis=0), atol=2e-3)
    assert model.step == np.argmin(np.mean(losses, axis=0))


def test_the_views_of_a_model_agree(swiss, tmp_path):
    model = bisector.graph_path(swiss).select()
    K, graph, frame = model.precision, model.to_networkx(), model.to_frame()
    np.testing.assert_allclose(K @ model.covariance, np.eye(6), atol=1e-9)
    assert list(graph) == list(swiss) and set(graph.edges) == set(model.edges)
    for a, b, value, entry in frame.itertuples(index=False):
        i, j = model.labels.index(a), model.labels.index(b)
        assert value == pytest.approx(-K[i, j] / np.sqrt(K[i, i] * K[j, j]))
        assert (entry, value) == (K[i, j], graph.edges[a, b]["partial_correlation"])
    assert model.score(swiss[swiss.columns[::-1]]) * 47 == pytest.approx(model.log_likelihood)
    C, rest = model.covariance, (swiss - swiss.mean()).to_numpy()[:, 1:]
    np.testing.assert_allclose(
        model.predict(swiss)[:, 0], model.mean[0] + rest @ np.linalg.solve(C[1:, 1:], C[0, 1:])
    )
    model.save(tmp_path / "graph.json")
    loaded = bisector.load(tmp_path / "graph.json")
    np.testing.assert_array_equal(loaded.precision, K)
    assert loaded.summary() == model.summary()


def test_true_edges_are_stable_and_others_are_not():
    X, truth = sparse_graph(1500, 10)
    model = bisector.graph_path(X).select(size=truth.sum() // 2 + 3)
    frame = model.stability(X, 20)
    is_true = truth[frame.source, frame.target]
    assert frame.frequency[is_true].min() == 1 > frame.frequency[~is_true].max()
    assert frame.frequency.sum() == pytest.approx(frame.selected.sum())
    pd.testing.assert_frame_equal(frame, model.stability(X, 20, n_jobs=2))


@pytest.mark.parametrize("size", [0, 4])
def test_plots_draw_the_edges_and_leave_labels_as_text(swiss, size):
    path = bisector.graph_path(swiss.rename(columns={"Fertility": r"$\bad{$"}))
    model = path.select(size=size)
    assert len(model.plot().collections[0].get_segments()) == size
    assert model.plot_heatmap().images[0].get_array().count() == 2 * size
    assert len(path.plot().lines) == 16
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


@parametrize_with_checks([bisector.BisectorGraph()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_estimator_finds_a_sparse_graph():
    X, truth = sparse_graph(1000, 60)
    fitted = bisector.BisectorGraph().fit(X)
    assert f1(fitted.model_.adjacency, truth) > 0.95
    np.testing.assert_allclose(np.diag(fitted.covariance_), X.var(axis=0))
    assert fitted.score(X[:50]) == pytest.approx(fitted.model_.score(X[:50]))


def test_the_estimator_is_not_blurred_by_strong_correlations():
    truth = abs(np.subtract.outer(range(40), range(40))) == 1
    assert f1(bisector.BisectorGraph().fit(chain(40, 40, 0.99)).model_.adjacency, truth) > 0.75


def test_the_screen_widens_for_a_dense_graph():
    truth = np.isin(abs(np.subtract.outer(range(40), range(40))), range(1, 11))
    root = np.linalg.cholesky(np.linalg.inv(np.eye(40) + 0.1 * truth))
    fitted = bisector.BisectorGraph().fit(np.random.default_rng(0).normal(size=(20_000, 40)) @ root.T)
    assert truth.sum() / 2 > 300 and f1(fitted.model_.adjacency, truth) > 0.99


def test_the_estimator_works_inside_scikit_learn():
    X = sparse_graph(300, 8)[0]
    assert GridSearchCV(bisector.BisectorGraph(), {"screen": [1, 20]}, cv=2).fit(X).best_params_ == {
        "screen": 20
    }
    y = np.arange(300) % 2
    discriminant = LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=bisector.BisectorGraph())
    assert discriminant.fit(X + 2 * y[:, None], y).score(X + 2 * y[:, None], y) > 0.9
    centred = bisector.BisectorGraph(assume_centered=True).fit(X + 1)
    np.testing.assert_allclose(np.diag(centred.covariance_), np.mean((X + 1) ** 2, axis=0))


def test_the_command_gives_the_estimator_s_graph(swiss, tmp_path, capsys):
    def run(frame, *options):
        frame.to_csv(tmp_path / "in.csv", index=False)
        status = main(["graph", str(tmp_path / "in.csv"), "--json", *map(str, options)])
        out, err = capsys.readouterr()
        return pd.DataFrame(json.loads(out)["selected_model"]["table"]) if status == 0 else err

    expected = bisector.BisectorGraph("auto", keep=[("Catholic", "Agriculture")]).fit(swiss).model_.to_frame()
    files = ["--report", tmp_path / "r.html", "--save", tmp_path / "m.json", "--output", tmp_path / "e.csv"]
    printed = run(swiss, "--keep", "catholic", "agriculture", "--stability", 5, *files)
    pd.testing.assert_frame_equal(printed.drop(columns="frequency"), expected)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "e.csv"), printed)
    pd.testing.assert_frame_equal(bisector.load(tmp_path / "m.json").to_frame(), expected)
    assert "The network" in (tmp_path / "r.html").read_text(encoding="utf-8")
    pd.testing.assert_frame_equal(
        run(swiss.cov(ddof=0), "--n-samples", 47, "--keep", "Catholic", "Agriculture"), expected
    )
    assert "--n-samples" in run(swiss.corr())
    assert "--ignore" in run(swiss.assign(name="a"))


def test_a_graph_is_selected_at_the_border_of_singularity():
    rng = np.random.default_rng(0)
    X, noise = rng.standard_normal((200, 4)) + 3 * rng.standard_normal((200, 1)), rng.standard_normal(200)
    for size in np.geomspace(9e-4, 1.3e-3, 40):
        path = bisector.graph_path(np.column_stack([X, X[:, 0] + size * noise]), n_threads=1)
        assert (0, 4) in path.select(n_threads=1).edges

"""The average over models, and the sparse models closest to it."""

import itertools
import json
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from family_reference import NAMES, sample
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LassoCV, LogisticRegression

import bisector
from bisector import BisectorClassifier, BisectorRegressor, _core, glm_path
from bisector.cli import main
from bisector.data.dataset import make_dataset
from bisector.foundations.runtime import Runtime
from bisector.models.regression.averaging import blend, ridge, working
from bisector.models.regression.averaging.prior import Prior
from bisector.models.regression.averaging.response import Response
from bisector.models.regression.start import make_likelihood

SERIAL = Runtime(1)


def linear(n, p, signals, size=1.0, seed=0):
    """X and y, and new rows with their true means."""
    rng = np.random.default_rng(seed)
    X, beta = rng.standard_normal((n + 1000, p)), np.zeros(p)
    beta[:signals] = size * rng.choice([-1, 1], signals)
    return X[:n], X[:n] @ beta + rng.standard_normal(n), X[n:], X[n:] @ beta


def risk(model, new, means):
    return np.mean((model.predict(new) - means) ** 2)


@pytest.mark.kernels
@pytest.mark.parametrize("form", ["sums", "float64", "float32", "int8", "sparse"])
def test_a_chain_finds_the_posterior_that_enumeration_gives(form):
    rng, core = np.random.default_rng(1), _core.averaging
    X = rng.integers(0, 3, (75, 4)).astype(float)
    X[:, 1] = np.where(rng.random(75) < 0.8, X[:, 0], X[:, 1])
    weights, y = rng.uniform(0.5, 2, 75), 0.3 * X[:, 0] + 0.2 * X[:, 3] + rng.standard_normal(75)
    Z, y = X - np.average(X, 0, weights), y - np.average(y, weights=weights)
    gram, cross = Z.T @ (weights[:, None] * Z), Z.T @ (weights * y)
    if form == "sums":
        problem = core.on_sums(np.asfortranarray(gram), cross, weights @ y**2, np.zeros(4))
    else:
        held = sparse.csc_array(X) if form == "sparse" else X
        stored = make_dataset(held, y, bisector.families.Gaussian()).X
        columns = stored.by_column() if form == "sparse" else np.asfortranarray(X, form)
        problem = core.on_rows(columns, np.ones(4), np.ones(4), weights, weights * y, True, SERIAL)
    # Two single columns and a block, with so firm a hyperprior that the odds are 1/3 and the slab 0.05.
    odds, variances, basis = np.array([1, 2, 0.5]), np.array([1, 0.5, 2]), np.array([[1, 0.4], [0, 0.8]])
    terms = core.PriorTerms([0, 1], [core.Block([2, 3], basis)], variances, odds)
    chain = core.Chain(terms, 4, core.Hyperprior(1e8, 3e8, 0.05, 1e8), 1 / 3, 0.05, 0)
    (run,) = core.run([chain], [core.Target(problem, terms, SERIAL)], [1.0], 0, 60_000, 0, SERIAL)

    total, mean, inclusion = 0, np.zeros(4), np.zeros(3)
    for widths in itertools.product([(0, 0), (1 / 9, 0.35), (1, 0.5), (9, 0.15)], repeat=3):
        scales, shares = np.array(widths).T
        prior = np.diag([*(0.05 * scales * variances)[:2], 0, 0])
        prior[2:, 2:] = 0.05 * scales[2] * variances[2] * basis @ basis.T
        own = np.linalg.solve(np.eye(4) + prior @ gram, prior @ cross)
        weight = np.prod((shares * odds / 3)[scales > 0]) * np.exp(own @ cross / 2)
        weight /= np.sqrt(np.linalg.det(np.eye(4) + prior @ gram))
        total, mean, inclusion = total + weight, mean + weight * own, inclusion + weight * (scales > 0)
    assert_allclose(run.inclusion, inclusion / total, atol=0.01)
    assert_allclose(run.mean, mean / total, atol=0.004)


@pytest.mark.parametrize("p", [6, 70])
def test_the_ridge_leaves_each_row_out_exactly(p, monkeypatch):
    monkeypatch.setattr(ridge, "MOST_RIDGES", 1)
    X, y = linear(40, p, 5)[:2]
    response = Response(make_likelihood(make_dataset(X, y, bisector.families.Gaussian()), SERIAL))
    prior = Prior.of(response.data, response.matrix, np.ones(p))
    member, spreads = ridge.exact_ridge(response, prior), ridge.spreads_of(prior)
    Z, y = np.c_[np.ones(40), (X - X.mean(0)) / X.std(0) * spreads], (y - y.mean()) / y.std()
    assert_allclose(response.eta(member.table), member.fitted, atol=1e-8)
    penalty = Z[:, 1] @ (y - member.fitted[:, 0]) / (member.table[1, 0] / spreads[0]) * np.diag([0] + [1] * p)
    for row in range(40):
        A, b = np.delete(Z, row, 0), np.delete(y, row)
        assert_allclose(member.left_out[row], Z[row] @ np.linalg.solve(A.T @ A + penalty, A.T @ b), atol=1e-6)


@pytest.mark.parametrize(("n", "p"), [(400, 60), (200, 3000)])
def test_ten_terms_where_ten_matter(n, p):
    sizes = []
    for seed in range(5):
        X, y, new, means = linear(n, p, 10, seed=seed)
        average = glm_path(X, y, screen=3).average()
        assert average.inclusion[:10].min() > 0.99 and average.sparse(10).terms == list(range(10))
        assert risk(average.sparse(), new, means) < 50 / n
        sizes.append(len(average.sparse().terms))
    assert np.median(sizes) == 10


def test_many_terms_where_many_matter_and_the_lasso_is_beaten():
    X, y, new, means = linear(700, 2000, 2000, 0.03)
    fitted = BisectorRegressor().fit(X, y)
    assert np.count_nonzero(fitted.coef_) > 500
    assert risk(fitted, new, means) < 0.95 * risk(LassoCV(alphas=15, eps=0.03, cv=3).fit(X, y), new, means)


def test_wide_sparse_classes_match_a_tuned_ridge():
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 4000), density=0.01, rng=rng, format="csr")
    y = (X @ rng.standard_normal((4000, 3)) + rng.gumbel(size=(3000, 3))).argmax(axis=1)
    peer = max(LogisticRegression(C=C).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) for C in (0.3, 1, 3))
    assert BisectorClassifier().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > peer - 0.03


def test_the_sparse_models_are_nested_and_end_at_the_average():
    X, y, new, _ = linear(150, 30, 8, 0.3)
    average = glm_path(X, y, keep=[29]).average()
    models = [average.sparse(size) for size in range(30)]
    assert models[0].terms == [29] and all(set(a.terms) < set(b.terms) for a, b in itertools.pairwise(models))
    assert (np.diff([model.criterion.value for model in models]) < 1e-9).all()
    assert_allclose(models[-1].predict(new), average.predict(new), atol=1e-6)
    with pytest.raises(ValueError, match="from 0 to 29"):
        average.sparse(30)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("on_rows", [False, True])
def test_every_family_finds_its_signal(name, on_rows, monkeypatch, tmp_path):
    monkeypatch.setattr(working, "MOST_ON_SUMS", 0 if on_rows else 100)
    data = sample(name, n=1200)
    path = glm_path(**data.arguments() | {"sample_weight": None})
    average, best = path.average(), path.select(size=2)
    assert average.inclusion[[0, 2]].min() > 0.95 and average.sparse(2).terms == [0, 2]
    assert_allclose(average.sparse(2).coef, best.coef, atol=0.12 * np.abs(best.coef).max())
    assert average.deviance < average.null_deviance and average.sparse().summary()
    if "custom" not in name:
        average.save(tmp_path / "average.json")
        assert_array_equal(bisector.load(tmp_path / "average.json").coef, average.coef)


@pytest.mark.parametrize("p", [40, 1500])
def test_threads_storage_and_units_change_nothing(p, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.2, (120, p)).astype(np.int8)
    y = rng.random(120) < expit(2 * X[:, 0] - 2 * X[:, 1])
    expected = BisectorClassifier(n_threads=1).fit(X, y)
    assert_array_equal(BisectorClassifier(n_threads=3).fit(X, y).coef_, expected.coef_)
    np.save(tmp_path / "X.npy", X)
    forms = [np.load(tmp_path / "X.npy", "r"), sparse.csr_array(X), np.asfortranarray(X, np.float32)]
    for held in [
        *forms,
        X * np.geomspace(1e-6, 1e6, p) * rng.choice([-1, 1], p) + np.geomspace(1e-6, 1e6, p),
    ]:
        found = BisectorClassifier().fit(held, y).predict_proba(held)
        assert np.mean((found - expected.predict_proba(X)) ** 2) < (1e-12 if p == 40 else 1e-3)


def test_a_dask_array_gives_the_same_average():
    X, y = linear(300, 20, 3)[:2]
    found = glm_path(da.from_array(X, (70, 20)), y > 0, "binomial").average()
    assert_allclose(found.coef, glm_path(X, y > 0, "binomial").average().coef, atol=1e-7)


def test_the_order_of_columns_matters_far_less_than_the_error():
    X, y, new, means = linear(200, 400, 40, 0.3)
    first, second = (BisectorRegressor().fit(columns, y) for columns in (X, X[:, ::-1]))
    assert risk(second, new[:, ::-1], first.predict(new)) < 0.1 * risk(first, new, means)


def test_interactions_bring_their_main_effects_in_any_coding():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((500, 6)), columns=list("abcdeh")).assign(
        f=rng.choice([*"uvw"], 500)
    )
    frame["y"] = frame.a * (frame.b + 1.5 * (frame.f == "v") - 0.5) + rng.standard_normal(500)
    recoded = frame.assign(a=100 + 7 * frame.a, f=frame.f.map({"u": "z", "v": "a", "w": "m"}))
    first, second = (
        glm_path(own, formula="y ~ (a + b + c + d + e + h + f)**2").average() for own in (frame, recoded)
    )
    assert first.sparse().terms == second.sparse().terms and first.sparse(5).terms == [
        "a",
        "b",
        "f",
        "a:b",
        "a:f",
    ]
    assert first.to_frame().inclusion[["a", "b", "f"]].min() > 0.99
    assert np.mean((first.predict(frame) - second.predict(recoded)) ** 2) < 1e-3
    for size in range(1, 20):
        terms = first.sparse(size).terms
        assert all(set(term.split(":")) <= set(terms) for term in terms)


def test_a_prior_decides_between_twins_and_can_leave_a_term_out():
    X, y = linear(200, 20, 1)[:2]
    X[:, 1] = X[:, 0]
    frame = pd.DataFrame(X).add_prefix("x")
    for favourite in ("x0", "x1"):
        assert BisectorRegressor(prior={favourite: 1000}).fit(frame, y).model_.terms == [favourite]
    average = glm_path(frame, y, prior=pd.Series(1.0 * (np.arange(20) > 0), frame.columns)[::-1]).average()
    assert average.coef[0] == average.inclusion[0] == 0 and average.inclusion[1] > 0.99


@pytest.mark.parametrize("prior", [[1, 2], [-1, 1, 1], [np.nan, 1, 1], {"z": 1}])
def test_a_wrong_prior_is_refused(prior):
    with pytest.raises(ValueError, match="prior"):
        glm_path(*linear(30, 3, 1)[:2], prior=prior)


def test_it_runs_longer_until_it_settles_and_says_if_it_does_not(monkeypatch):
    path, reports = glm_path(*linear(80, 200, 20, 0.5)[:2]), []
    path.average(progress=lambda *report: reports.append(report))
    assert reports[-1][0] == reports[-1][1] == len(reports)
    monkeypatch.setattr(blend, "SETTLED", 0)
    longer = []
    assert "had not settled" in str(path.average(progress=lambda *report: longer.append(report)).notes)
    assert len(longer) > len(reports)


def test_an_interrupt_stops_it():
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        glm_path(*linear(50, 5, 1)[:2]).average(progress=interrupt)


def test_a_stored_average_predicts_but_has_no_data(tmp_path):
    X, y, new, _ = linear(5000, 8, 3)
    average = glm_path(X, y).average()
    average.save(tmp_path / "a.json")
    assert len(pickle.dumps(average)) < X.nbytes / 20 and average.plot() and "inclusion" in average.summary()
    for copy in (pickle.loads(pickle.dumps(average)), bisector.load(tmp_path / "a.json")):
        assert_array_equal(copy.predict(new), average.predict(new))
        assert_array_equal(copy.inclusion, average.inclusion)
        with pytest.raises(ValueError, match="training data"):
            copy.sparse()


def test_a_model_too_large_for_errors_is_summarised_and_saved(tmp_path):
    X, y, new, _ = linear(60, 200, 20)
    model = glm_path(X, y).average().sparse(150)
    assert model.to_frame().std_error.isna().all() and model.plot() and np.isfinite(model.dispersion)
    model.save(tmp_path / "m.json")
    assert_array_equal(bisector.load(tmp_path / "m.json").predict(new), model.predict(new))


def test_the_command_offers_the_estimators_model(tmp_path, capsys):
    X, y = linear(200, 12, 3)[:2]
    frame = pd.DataFrame(X).add_prefix("x")
    frame.assign(y=y).to_csv(tmp_path / "d.csv", index=False)
    assert main(["glm", str(tmp_path / "d.csv"), "--response", "y", "--criterion", "average", "--json"]) == 0
    terms = json.loads(capsys.readouterr().out)["selected_model"]["terms"]
    assert terms == BisectorRegressor().fit(frame, y).model_.terms and terms[:3] == ["x0", "x1", "x2"]


@pytest.mark.parametrize(("n", "p"), [(60, 300), (100, 1000), (200, 12)])
def test_noise_seldom_gives_a_term(n, p):
    rng = np.random.default_rng(0)
    sizes = [
        len(BisectorRegressor().fit(rng.normal(size=(n, p)), rng.normal(size=n)).model_.terms)
        for _ in range(20)
    ]
    assert np.count_nonzero(sizes) <= 3


def test_copies_of_wide_rows_do_not_pass_for_an_absence_of_noise():
    X, y, new, means = linear(80, 300, 3)
    weighted = BisectorRegressor().fit(X, y, sample_weight=np.full(80, 3))
    repeated = BisectorRegressor().fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert weighted.model_.terms == repeated.model_.terms == [0, 1, 2] and risk(repeated, new, means) < 0.2


@pytest.mark.parametrize("family", ["gaussian", "quasi_poisson", "gamma"])
def test_a_constant_response_gives_no_term(family):
    fitted = BisectorRegressor(family).fit(linear(2, 6, 0)[0], [1.0, 1.0], sample_weight=[1, 3])
    assert not fitted.coef_.any() and fitted.predict(np.ones((1, 6))) == pytest.approx(1)

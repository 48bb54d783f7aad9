"""What every kind of path, selected model and estimator promises."""

import pickle
from functools import cache

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold
from stored_objects import COUNTS, TABLE, X, Y, potential

import bisector
from bisector.cli import main
from bisector.selection.criterion import RULES, Rule, best_of

FRAME = pd.DataFrame(X, columns=["a", "<b>", "c", "d"])
GAPS = FRAME.assign(y=Y).mask(np.arange(200).reshape(40, 5) == 7)
PATHS = {
    "normal": lambda: bisector.glm_path(GAPS, "y", missing="drop"),
    "poisson": lambda: bisector.glm_path(FRAME.assign(same=1), COUNTS, "poisson"),
    "cox": lambda: bisector.glm_path(FRAME, np.c_[np.exp(-Y), np.ones(40)], "cox", screen=3),
    "lars": lambda: bisector.lars_path(GAPS, "y", missing="drop"),
    "graph": lambda: bisector.graph_path(GAPS, missing="drop"),
    "table": lambda: bisector.table_path(TABLE, factors=["a", "<b>", "c"], pseudo_count=0.5),
    "potential": lambda: bisector.potential_path(
        potential, X.T @ COUNTS, np.zeros(4), n_samples=40, names=[*FRAME]
    ),
}
every_path = pytest.mark.parametrize("kind", PATHS)
with_rows = pytest.mark.parametrize("kind", [kind for kind in PATHS if kind != "potential"])
path_of = cache(lambda kind: PATHS[kind]())


@every_path
def test_a_path_shows_itself(kind):
    path = pickle.loads(pickle.dumps(path_of(kind)))
    assert len(path.to_frame()) == path.n_steps + 1 == len(path.n_terms)
    assert f"{path.n_steps} steps" in repr(path) and path.plot().lines
    plt.close("all")


@every_path
@pytest.mark.parametrize("criterion", ["auto", "aic", "aicc", "bic", "ebic"])
@pytest.mark.parametrize("refit", [True, False])
def test_a_criterion_takes_its_least_value_in_any_case(kind, criterion, refit):
    chosen = path_of(kind).select(criterion, refit).criterion
    assert chosen.value == np.nanmin(chosen.values)
    assert path_of(kind).select(criterion.upper(), refit).criterion.value == chosen.value


@every_path
def test_a_size_gives_that_many_terms_and_its_deviance(kind):
    path = path_of(kind)
    small, large = path.select("aic", True, 1), path.select(size=2)
    assert [path.n_terms[small.step], path.n_terms[large.step]] == [1, 2]
    assert set(small.terms) < set(large.terms) and small.n_parameters < large.n_parameters
    assert small.criterion.value == small.deviance >= large.deviance


@every_path
@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"criterion": "best"}, ValueError, "criterion must be one of 'auto'"),
        ({"refit": "yes"}, ValueError, "refit must be one of"),
        ({"size": 99}, ValueError, "size must be"),
        ({"size": 1.0}, ValueError, "size must be"),
        ({"gamma": -1}, ValueError, "gamma must be"),
        ({"colour": 1}, TypeError, "no argument 'colour'"),
    ],
)
def test_a_bad_request_is_refused_alike(kind, options, error, words):
    with pytest.raises(error, match=words):
        path_of(kind).select(**options)


@every_path
def test_a_ridge_shrinks_or_is_refused(kind):
    path = path_of(kind)
    if kind in ("lars", "potential"):
        with pytest.raises(ValueError, match="refit must be"):
            path.select(refit="ridge")
    else:
        assert path.select(refit="ridge", size=2).deviance > path.select(size=2).deviance + 1e-9


@every_path
def test_a_model_shows_itself_and_keeps_its_notes(kind, tmp_path):
    path = path_of(kind)
    model = path.select(size=3)
    frame, summary = model.to_frame(), model.summary()
    assert (kind == "potential" or path.notes) and all(note in summary for note in path.notes)
    assert list(model.notes[: len(path.notes)]) == path.notes
    assert kind == "graph" or {"estimate", "std_error"} <= set(frame)
    assert repr(model) == summary and "chosen by size" in summary
    page = model._repr_html_()
    assert page == summary._repr_html_() and page.count("<tr>") == len(frame) + 1 and "<b>" not in page
    assert model.plot_criterion().lines
    plt.close("all")
    model.save(tmp_path / "model.json")
    assert (
        bisector.load(tmp_path / "model.json").summary()
        == pickle.loads(pickle.dumps(model)).summary()
        == summary
    )


def test_only_a_marginal_likelihood_is_called_one():
    titles = {kind: path_of(kind).select("evidence").criterion.title for kind in ("normal", "table", "graph")}
    assert titles == {"normal": "marginal likelihood", "table": "marginal likelihood", "graph": "EBIC"}


@with_rows
def test_folds_are_seeded_and_counted(kind):
    seen = []
    chosen = (
        path_of(kind).select("cv", cv=3, progress=lambda done, total: seen.append((done, total))).criterion
    )
    again = path_of(kind).select("CV", cv=3, n_jobs=2, one_standard_error=True).criterion
    np.testing.assert_array_equal(chosen.values, again.values)
    assert chosen.sizes[again.step] <= chosen.sizes[chosen.step] and seen[-1] == (3, 3)
    assert list(chosen.to_frame()) == ["size", "cv", "std_error"]


@with_rows
def test_stability_counts_each_term(kind):
    path = path_of(kind)
    shares = path.stability(n_subsamples=6, size=1)
    assert set(path.order) <= set(shares.index) and shares.is_monotonic_decreasing
    assert shares.sum() == pytest.approx(1) and shares.equals(
        path.stability(n_subsamples=6, size=1, n_jobs=2)
    )
    assert all(path.stability(name, n_subsamples=2, cv=2).between(0, 1).all() for name in ("BIC", "cv"))
    with pytest.raises(ValueError, match="fraction between 0 and 1"):
        path.stability(fraction=2)


@with_rows
def test_folds_and_subsamples_run_in_other_processes(kind):
    path = path_of(kind)
    with joblib.parallel_config(backend="loky"):
        values, shares = (
            path.select("cv", n_jobs=2).criterion.values,
            path.stability(n_subsamples=2, n_jobs=2),
        )
    np.testing.assert_array_equal(values, path.select("cv").criterion.values)
    assert shares.equals(path.stability(n_subsamples=2))


@pytest.mark.parametrize("follow", [bisector.glm_path, bisector.lars_path, bisector.graph_path])
def test_a_user_s_folds_go_by_the_input_s_rows_and_labels(follow):
    frame = GAPS.set_axis(range(100, 140))
    path = follow(frame, *([] if follow is bisector.graph_path else ["y"]), missing="drop")
    groups = pd.Series(np.arange(40) // 10, frame.index)
    folds = [
        {"cv": list(KFold(4).split(frame))},
        {"cv": 4, "cv_groups": groups.sample(frac=1, random_state=0)},
    ]
    by_rows, by_labels = (path.select("cv", **options).criterion.values for options in folds)
    np.testing.assert_allclose(by_rows, by_labels)


def test_kept_terms_are_always_chosen():
    assert bisector.table_path(TABLE, keep=[(0, 1)]).stability(n_subsamples=2).to_dict()[0, 1] == 1
    assert bisector.graph_path(X, keep=[(0, 1)]).stability(n_subsamples=2).to_dict()[0, 1] == 1
    assert bisector.glm_path(X, Y, keep=[3]).stability(n_subsamples=2)[3] == 1


def test_a_path_without_rows_says_so():
    for path in (
        path_of("potential"),
        path_of("graph").without_data(),
        bisector.gram_path(X.T @ X, X.T @ Y, Y @ Y, 40),
    ):
        with pytest.raises(ValueError, match="rows"):
            path.stability()


def test_a_new_criterion_reaches_every_path_and_command(monkeypatch, tmp_path, capsys):
    def hannan_quinn(models):
        misfits = [models.misfit(step) for step in range(len(models.sizes))]
        return best_of("hq", models.sizes, misfits + 2 * models.parameters * np.log(np.log(models.n)))

    monkeypatch.setitem(RULES, "hq", Rule("Hannan-Quinn", hannan_quinn, "misfit"))
    assert all("chosen by Hannan-Quinn" in path_of(kind).select("hq").summary() for kind in PATHS)
    FRAME.to_csv(tmp_path / "f.csv", index=False)
    assert main(["graph", str(tmp_path / "f.csv"), "--criterion", "hq"]) == 0
    assert "Hannan-Quinn" in capsys.readouterr().out


@pytest.mark.parametrize(
    "estimator",
    [
        bisector.BisectorRegressor(),
        bisector.BisectorClassifier(),
        bisector.GroupLars(),
        bisector.BisectorGraph(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_estimator_has_its_path_and_model(estimator):
    y = 1 * (Y > 0)
    fitted = clone(estimator).set_params(criterion="BIC").fit(FRAME, y)
    copied = pickle.loads(pickle.dumps(fitted))
    assert copied.score(FRAME, y) == fitted.score(FRAME, y) and copied.get_params() == fitted.get_params()
    assert copied.path_.order == fitted.path_.order and "chosen by BIC" in copied.model_.summary()
    assert list(copied.feature_names_in_) == list(FRAME) and type(clone(copied)) is type(estimator)
    lower, upper = (clone(estimator).set_params(criterion=name).fit(FRAME, y) for name in ("auto", "AUTO"))
    assert lower.model_.summary() == upper.model_.summary()

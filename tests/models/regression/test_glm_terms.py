"""Frames, factors, formulas, and screens."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from regression_cases import FAMILIES, assert_same_path, problem, respond

import bisector
from bisector import glm_path


def survey(family="gaussian", n=240):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.uniform(1, 3, n), "f": rng.choice(["NA", "01", "1"], n)})
    frame = frame.assign(g=rng.choice(["u", "v"], n), z=rng.standard_normal(n), flag=rng.random(n) < 0.4)
    eta = np.sin(3 * frame.x) + 0.8 * (frame.f == "1") * (frame.g == "u")
    return frame.assign(y=respond(family, eta.to_numpy(), rng))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_factor_is_a_group_of_indicators(family):
    frame = survey(family)
    path = glm_path(frame, "y", family, keep="z")
    assert path.column_names == ["x", "f[1]", "f[NA]", "g[v]", "z", "flag"]
    columns = np.column_stack([frame.x, frame.f == "1", frame.f == "NA", frame.g == "v", frame.z, frame.flag])
    assert_same_path(
        path, glm_path(columns, frame.y, family, groups=["x", "f", "f", "g", "z", "flag"], keep=[4])
    )


def test_polars_equals_pandas():
    frame = survey("binomial").assign(y=lambda f: np.where(f.y > 0, "yes", "no"))
    polars = pl.DataFrame(frame.to_dict("list")).with_columns(pl.col("g").cast(pl.Categorical))
    path = glm_path(polars.drop("y"), polars["y"], "binomial")
    assert_same_path(path, glm_path(frame, "y", "binomial"))
    assert_same_path(glm_path(polars, formula="y ~ .", family="binomial"), path)
    assert set(path.select(size=5).predict(polars, kind="class")) == {"yes", "no"}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("ridge", [0, 20])
def test_the_coding_of_terms_changes_nothing(family, ridge):
    frame, options = survey(family), {"family": family, "ridge": ridge, "tol": 1e-8}
    formulas = [
        "y ~ f * g + f:z + z + poly(x, 3)",
        "y ~ C(f, contr.sum) * C(g, contr.sum) + C(f, contr.sum):I(z + 5) + I(z + 5) + bs(x, df=3)",
    ]
    first, second = (glm_path(frame, formula=formula, **options) for formula in formulas)
    np.testing.assert_allclose(first.radius, second.radius, atol=1e-6)
    for size in range(7):
        fits = [path.select(size=size, refit=False).predict(frame) for path in (first, second)]
        np.testing.assert_allclose(*fits, atol=1e-6)


def test_interactions_leave_first_and_keep_protects_what_they_contain():
    frame = survey()
    path = glm_path(frame, formula="y ~ f * g * z + x")
    assert path.order.index("f:g:z") < path.order.index("f:g") < min(map(path.order.index, "fg"))
    kept = glm_path(frame, formula="y ~ f * g * z + x", keep="f:g")
    assert kept.select(size=0).terms == ["f", "g", "f:g"]
    terms = path.select("average").terms
    assert "f:g" in terms and {"f", "g"} <= set(terms)


@pytest.mark.parametrize("formula", [None, "y ~ bs(x, df=4) + f * g + center(z) + C(flag)"])
def test_the_coding_is_frozen_at_the_fit(formula, tmp_path):
    frame = survey()
    path = glm_path(frame, None if formula else "y", formula=formula)
    model = path.select(size=path.n_steps)
    expected = model.predict(frame)
    assert ((frame.y - expected) ** 2).sum() == pytest.approx(model.deviance)
    model.save(tmp_path / "model.json")
    reordered = frame.iloc[:, ::-1].assign(f=pd.Categorical(frame.f, ["NA", "other", "1", "01"]))
    for copy in (model, bisector.load(tmp_path / "model.json")):
        np.testing.assert_allclose(copy.predict(frame[7:8]), expected[7:8])
        np.testing.assert_allclose(copy.predict(reordered), expected)
        assert copy.summary() == model.summary()
        with pytest.raises(ValueError, match="'f', row 0 has the level 'new'"):
            copy.predict(frame.assign(f="new"))
        with pytest.raises(ValueError, match="no column 'g'"):
            copy.predict(frame.drop(columns="g"))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ nope", "nope"),
        ("y ~ x +", "formula"),
        ("y ~ log(z)", r"'log\(z\)', row \d"),
        ("y ~ x | z", "parts"),
    ],
)
def test_a_bad_formula_is_named(formula, message):
    with pytest.raises(ValueError, match=message):
        glm_path(survey(), formula=formula)


def test_a_formula_takes_transformed_responses_and_odd_names():
    frame = survey().rename(columns={"z": "z score"}).assign(unused=np.nan)
    path = glm_path(frame, formula="log(x) ~ `z score` + exp(`z score`)")
    columns = np.column_stack([frame["z score"], np.exp(frame["z score"])])
    np.testing.assert_allclose(path.coef, glm_path(columns, np.log(frame.x)).coef)


def test_labels_stay_text_in_plots():
    from io import BytesIO

    from matplotlib.figure import Figure

    frame = survey().rename(columns={"x": r"$\nope{$ <b>", "z": "_hidden"})
    path = glm_path(frame, "y")
    for draw in (path.plot, path.select(size=5).plot):
        draw(Figure().subplots()).figure.savefig(BytesIO())
    assert r"$\nope{$ <b>" in path.select(size=5).summary()


@pytest.mark.parametrize("family", FAMILIES)
def test_more_columns_than_rows_are_screened(family):
    X, y = problem(family, n=300, p=700, correlation=0)
    X[:, 9], X[:, 10] = -3 * X[:, 0], 2
    path = glm_path(X, y, family)
    assert path.aliased == ["x9", "x10"] and len(path.order) == 100
    assert sorted(path.order + path.screened_out + [9, 10]) == list(range(700))
    assert {0, 1} <= set(path.order) and not path.coef[:, path.screened_out].any()
    assert "screen kept 100 of 698" in path.notes[0]


def test_the_screen_takes_what_the_lasso_takes():
    from sklearn.linear_model import lars_path

    X, y = problem("gaussian", n=100, p=300)
    X = (X - X.mean(0)) / X.std(0)
    coefs = lars_path(X, y - y.mean(), method="lasso", max_iter=60)[2]
    sizes = np.count_nonzero(coefs, axis=0)
    early, late = (set(np.flatnonzero(coefs[:, np.argmax(sizes >= size)])) for size in (6, 45))
    assert early <= set(glm_path(X, y, screen=20).order) <= late


def test_a_screen_keeps_terms_whole_and_hierarchical():
    path = glm_path(survey(n=1000), formula="y ~ (f + g + z + flag)**2", screen=3, keep="z")
    assert sorted(path.order) == ["f", "f:g", "g"]


@pytest.mark.parametrize("family", FAMILIES)
def test_without_a_screen_a_ridge_makes_the_start(family):
    X, y = problem(family, n=40, p=60)
    path = glm_path(X, y, family, screen=False)
    assert len(path.order) == 60 and path.ridge > 0 and "too many for 40" in path.notes[0]
    assert path.select("ebic").n_parameters < 40
    with pytest.raises(ValueError, match="too many for 40"):
        glm_path(X, y, family, screen=False, ridge=0)


def test_an_unseen_level_of_a_coded_number_is_named():
    frame = pd.DataFrame({"dose": np.arange(30) % 3, "y": np.arange(30) % 3 + np.sin(np.arange(30))})
    model = glm_path(frame, formula="y ~ C(dose)").select()
    with pytest.raises(ValueError, match=r"not seen.*7\)?\}$"):
        model.predict(pd.DataFrame({"dose": [7]}))

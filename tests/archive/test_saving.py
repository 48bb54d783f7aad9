"""The files in saved/ are of format version 1. Every later release must read them, so never rewrite them."""

import errno
import functools
import json
import operator
import os

import numpy as np
import pandas as pd
import places
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import bisector
from bisector.cli import main

SAVED = places.SAVED
DATA = places.DATA
LOOMS, CARS, SWISS, TITANIC = (
    pd.read_csv(DATA / f"{name}.csv") for name in ["warpbreaks", "mtcars", "swiss", "titanic"]
)


def load(kind):
    return bisector.load(SAVED / f"v1-{kind}.json")


def test_regression_with_factors():
    model, fit = (
        load("factors"),
        smf.glm("breaks ~ wool + tension", LOOMS, family=sm.families.Poisson()).fit(),
    )
    assert model.terms == ["wool", "tension"]
    assert_allclose(model.predict(LOOMS), fit.predict(), rtol=1e-6)
    assert_allclose(model.to_frame()["std_error"], fit.bse, rtol=1e-5)
    assert_allclose([model.deviance, model.criterion.value], [fit.deviance, fit.bic_llf])


def test_a_formula_keeps_its_centre_and_levels():
    fit = smf.ols("mpg ~ wt + np.log(hp) + C(cyl)", CARS).fit()
    assert_allclose(load("formula").predict(CARS[:2]), fit.predict()[:2])


def test_multinomial():
    model, fit = (
        load("multinomial"),
        sm.MNLogit(LOOMS["tension"], sm.add_constant(LOOMS["breaks"])).fit(disp=0),
    )
    assert model.classes == ["H", "L", "M"]
    assert_allclose(model.predict(LOOMS), fit.predict(), atol=1e-5)


def test_cox():
    model, X = load("cox"), CARS[["wt", "hp"]]
    fit = sm.PHReg(CARS["qsec"], X, CARS["am"], ties="efron").fit()
    assert_allclose(model.coef, fit.params, rtol=1e-4)
    fresh = bisector.glm_path(X, CARS[["qsec", "am"]], "cox").select(size=2)
    assert_allclose(model.predict_survival(X, [16, 19]), fresh.predict_survival(X, [16, 19]), atol=1e-4)


@pytest.mark.parametrize("response", ["mpg", "qsec"])
def test_forward_model(response):
    model, fit = load("lars").response(response), smf.ols(f"{response} ~ wt + hp", CARS).fit()
    assert_allclose(model.predict(CARS), fit.predict())
    assert_allclose(model.to_frame()["std_error"], fit.bse)


def test_graph_meets_the_likelihood_equations():
    model = load("graph")
    assert model.labels == list(SWISS) and len(model.edges) == 9
    free = model.adjacency.astype(bool) | np.eye(6, dtype=bool)
    assert_allclose(np.linalg.inv(model.precision)[free], SWISS.cov(ddof=0).to_numpy()[free], rtol=1e-4)
    assert not model.precision[~free].any()


def test_table():
    formula = "count ~ Class * (Sex + Age) + Survived * (Class + Sex + Age)"
    model, fit = load("table"), smf.glm(formula, TITANIC, family=sm.families.Poisson()).fit()
    assert_allclose(model.predict(TITANIC), fit.predict(), atol=1e-3)
    assert_allclose(model.deviance, fit.deviance, rtol=1e-5)


def test_a_potential_loads_but_does_not_predict(capsys):
    # The potential was theta @ theta / 2, and the statistic (5, 0.1, -4).
    assert_allclose(load("potential").theta, [5, 0, -4])
    assert main(["predict", str(SAVED / "v1-potential.json"), str(DATA / "swiss.csv")]) == 1
    assert "cannot predict" in capsys.readouterr().err


@pytest.mark.parametrize("file", sorted(SAVED.glob("*.json")), ids=lambda file: file.stem)
def test_saving_again_loses_nothing(file, tmp_path):
    model = bisector.load(file)
    model.save(tmp_path / "again.json")
    assert bisector.load(tmp_path / "again.json").summary() == model.summary()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"notes": []}}}', "", "not JSON"),
        ("bisector model", "other", "not a model saved by bisector"),
        ('"version": 1', '"version": 2', "format version 2"),
        ("poisson family", "unknown family", "damaged.*unknown family"),
        ('"has_offset": false, ', "", "damaged.*has_offset"),
        ('"shape": [4, 4]', '"shape": [4, 5]', "damaged"),
        ('"model": {', '"model": 3, "other": {', "holds no model"),
    ],
)
def test_a_spoiled_file_is_refused(old, new, message, tmp_path):
    text = (SAVED / "v1-factors.json").read_text(encoding="utf-8")
    (tmp_path / "model.json").write_text(text.replace(old, new), encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        bisector.load(tmp_path / "model.json")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "the disk is full")

    file = tmp_path / "model.json"
    load("factors").save(file)
    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(OSError, match="full"):
        load("graph").save(file)
    assert json.loads(file.read_text(encoding="utf-8"))["model"]["type"] == "regression model"
    assert list(tmp_path.iterdir()) == [file]


def edited(kind, folder, edit):
    document = json.loads((SAVED / f"v1-{kind}.json").read_text(encoding="utf-8"))
    edit(document["model"]["value"])
    (folder / "model.json").write_text(json.dumps(document), encoding="utf-8")
    return folder / "model.json"


def arrays_in(value, path=()):
    if isinstance(value, dict) and value.get("type") == "array":
        yield path
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from arrays_in(item, (*path, key))


KINDS = sorted(file.stem.removeprefix("v1-") for file in SAVED.glob("v1-*.json"))


@pytest.mark.parametrize("kind", KINDS)
def test_any_array_of_the_wrong_size_is_refused(kind, tmp_path):
    def lengthen(model):
        array = functools.reduce(operator.getitem, path, model)
        array["value"] += array["value"][: np.prod(array["shape"][1:], dtype=int)] or [0, 0]
        array["shape"][0] += 1

    paths = list(arrays_in(json.loads((SAVED / f"v1-{kind}.json").read_bytes())["model"]["value"]))
    assert len(paths) > 3
    for path in paths:  # noqa: B007
        with pytest.raises(ValueError, match="damaged"):
            bisector.load(edited(kind, tmp_path, lengthen))


@pytest.mark.parametrize("kind", KINDS)
def test_any_field_of_the_wrong_type_is_refused(kind, tmp_path):
    for name in json.loads((SAVED / f"v1-{kind}.json").read_bytes())["model"]["value"]:
        with pytest.raises(ValueError, match="damaged"):
            bisector.load(edited(kind, tmp_path, operator.methodcaller("update", {name: "text"})))


@pytest.mark.parametrize(
    ("kind", "place", "value"),
    [
        ("factors", "support value 0", -1),
        ("factors", "support value 0", 0.5),
        ("factors", "support value 2", 9),
        ("factors", "coef value 0", None),
        ("factors", "has_intercept", False),
        ("factors", "terms", []),
        ("factors", "criterion value step", 7),
        ("factors", "coding value variables 1 value levels", ["H", "H", "M"]),
        ("factors", "coding value variables 1 value baseline", 3),
        ("factors", "family type", "multinomial family"),
        ("formula", "terms 0", "wt"),
        ("formula", "coding value sizes 3", 3),
        ("formula", "coding value factors 1 0 0", "center(wt"),
        ("formula", "coding value factors 2 0 1", "lookup"),
        ("formula", "coding value levels value 0 1", [4, 6]),
        ("formula", "coding value levels value 0 1", [4, 8, 6]),
        ("formula", "coding value transform_state value", []),
        ("multinomial", "classes", ["H", "L"]),
        ("cox", "baseline", None),
        ("lars", "classes", None),
        ("graph", "_edges value 1", 6),
        ("graph", "_scales value 0", 0),
        ("graph", "labels 0", "Agriculture"),
        ("table", "_table value levels 0", ["one"]),
        ("table", "_terms 0 value 0", 4),
        ("potential", "theta value 1", 2.0),
    ],
)
def test_parts_that_disagree_are_refused(kind, place, value, tmp_path):
    def edit(model):
        *path, last = (int(key) if key.isdigit() else key for key in place.split())
        functools.reduce(operator.getitem, path, model)[last] = value

    with pytest.raises(ValueError, match="damaged"):
        bisector.load(edited(kind, tmp_path, edit))


def with_code(code, folder):
    """The saved formula model, with this in place of log(hp)."""
    text = (SAVED / "v1-formula.json").read_text(encoding="utf-8")
    (folder / "model.json").write_text(text.replace('"log(hp)"', json.dumps(code)), encoding="utf-8")
    return folder / "model.json"


@pytest.mark.parametrize(
    "code",
    [
        "I(log(hp) + (np.savetxt(MARKER, [1]) or 0))",
        "I(log(hp) + (hp.to_csv(MARKER) is None) - 1)",
        "I(log(hp) + open(MARKER, 'w').write(''))",
        "log([hp, hp.apply('to_csv', path_or_buf=MARKER)][0])",
        "I(log(hp) + (hp.values.tofile(MARKER) is None) - 1)",
        "log(hp.map(lambda v: np.savetxt(MARKER, [1]) or v))",
        "log(hp.clip(lower=np.savetxt(MARKER, [1])))",
        "log([hp, np.savetxt(MARKER, [1])][0])",
        "log([hp, [np.savetxt][0](MARKER, [1])][0])",
        'log([hp, f"{np.savetxt(MARKER, [1])}"][0])',
    ],
)
def test_unknown_code_runs_only_with_trust(code, tmp_path, capsys):
    marker = tmp_path / "marker"
    file = with_code(code.replace("MARKER", repr(str(marker))), tmp_path)
    command = ["predict", str(file), str(DATA / "mtcars.csv")]
    with pytest.raises(ValueError, match="trust=True"):
        bisector.load(file)
    assert main(command) == 1 and "--trust" in capsys.readouterr().err
    model = bisector.load(file, trust=True)
    assert not marker.exists()
    assert_allclose(model.predict(CARS), load("formula").predict(CARS))
    marker.unlink()
    assert main([*command, "--trust"]) == 0 and marker.exists()


@pytest.mark.parametrize(
    "code", ["I(hp.__class__)", "I(np)", "I(np.lib)", "hp.map(print)", "log(hp, out=hp)", "C(**hp)", "Q(hp)"]
)
def test_nothing_but_the_listed_names_is_allowed(code, tmp_path):
    with pytest.raises(ValueError, match="trust=True"):
        bisector.load(with_code(code, tmp_path))

"""A prediction reads only the columns that the model uses, and finds them by name."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from bisector import BisectorClassifier, BisectorRegressor, GroupLars, glm_path, lars_path
from bisector.cli import main
from bisector.families import Gamma

rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"idle": rng.normal(size=300), "h": rng.choice(["p", "q", "r"], 300)})
FRAME = FRAME.assign(g=rng.choice(["u", "v", "w"], 300), x=rng.uniform(1, 3, 300))
Y = 4 * FRAME.x * (1 + (FRAME.g == "v")) + rng.normal(size=300)

MODELS = {
    "frame": lambda: glm_path(FRAME, Y).select(size=2),
    "formula": lambda: glm_path(FRAME, Y, formula="bs(idle, df=4) + C(h) + g + log(x)").select(size=2),
    "forward": lambda: lars_path(FRAME, Y).select("bic"),
}


def predicted(model, frame, folder, capsys, *options):
    model.save(folder / "model.json")
    frame.to_csv(folder / "rows.csv", index=False)
    assert main(["predict", str(folder / "model.json"), str(folder / "rows.csv"), *options]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))["mean"]


@pytest.mark.parametrize("kind", MODELS)
def test_unused_columns_may_be_anything(kind, tmp_path, capsys):
    model = MODELS[kind]()
    expected = model.predict(FRAME)
    assert sorted(model.inputs) == ["g", "x"]
    assert np.sum((Y - expected) ** 2) == pytest.approx(model.deviance)
    for rows in (FRAME[["x", "g"]], FRAME.assign(idle=np.nan, h="new"), FRAME.assign(idle="text", h=None)):
        assert_allclose(model.predict(rows), expected)
        assert_allclose(model.columns(rows), model.columns(FRAME))
        assert_allclose(predicted(model, rows, tmp_path, capsys), expected)
    for table in (pa.Table.from_pandas(FRAME[["x", "g"]]), pl.from_pandas(FRAME[["x", "g"]]).lazy()):
        assert_allclose(model.predict(table, offset="x"), expected + FRAME.x)
    with pytest.raises(ValueError, match="no column 'x'"):
        model.predict(FRAME.drop(columns="x"))
    with pytest.raises(ValueError, match="'x', row 0"):
        model.predict(FRAME.assign(x=np.nan))


@pytest.mark.parametrize("formula", [None, "log(x) + g"])
def test_a_model_without_terms_needs_only_rows(formula, tmp_path, capsys):
    model, rows = glm_path(FRAME, Y, formula=formula).select(size=0), pd.DataFrame({"other": [1, 2]})
    assert_allclose(model.predict(rows), [Y.mean()] * 2)
    assert_allclose(predicted(model, rows, tmp_path, capsys), [Y.mean()] * 2)


def test_a_model_of_an_array(tmp_path, capsys):
    X = FRAME[["idle", "x"]].to_numpy()
    model = glm_path(X, Y).select(size=1)
    assert_allclose(model.predict(X * [np.nan, 1]), model.predict(X))
    assert_allclose(predicted(model, pd.DataFrame({"x1": FRAME.x}), tmp_path, capsys), model.predict(X))


def test_the_command_gives_a_formula_its_flags_and_text(tmp_path, capsys):
    frame = FRAME.assign(flag=FRAME.idle > 0, code=[f"{k % 3}-{k}" for k in range(300)])
    model = glm_path(frame, Y, formula="I(~flag) + C(flag):x + C(code.str[0])", keep=[0, 1, 2]).select()
    rows = frame.assign(code=frame.code + "new")
    assert_allclose(predicted(model, rows, tmp_path, capsys), model.predict(frame))


@pytest.mark.parametrize("formula", [None, "idle + h + g + x"])
@pytest.mark.parametrize("kind", [BisectorRegressor, BisectorClassifier, GroupLars])
def test_an_estimator_needs_only_its_columns(kind, formula):
    fitted = kind(criterion=2, formula=formula).fit(FRAME, Y > 9 if kind is BisectorClassifier else Y)
    assert sorted(fitted.model_.inputs) == ["g", "x"]
    for rows in (FRAME[["x", "g"]], FRAME.assign(idle=np.nan, h="new")):
        assert_allclose(fitted.predict(rows), fitted.predict(FRAME))


@pytest.mark.parametrize("family", ["poisson", "cox"])
def test_an_offset_is_matched_by_label(family):
    rows = FRAME.set_axis([f"r{k}" for k in range(300)])
    y = np.c_[Y, np.ones(300)] if family == "cox" else Y.abs().round().to_numpy()
    model, offset = glm_path(rows, y, family, offset=rows.idle).select(), rows.idle.sort_values()
    expected = model.linear_predictor(rows, 0) + rows.idle
    assert_allclose(model.linear_predictor(rows, offset), expected)
    assert_allclose(model.predict(rows, offset), np.exp(expected))
    if family == "cox":
        assert_allclose(model.predict_survival(rows, [9], offset), model.predict_survival(rows, [9], "idle"))
    with pytest.raises(ValueError, match="index of offset"):
        model.predict(rows, offset.reset_index(drop=True))


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "tweedie", "gamma"])
def test_no_exposure_predicts_a_mean_of_zero(family):
    model, rows = glm_path(FRAME, Y.abs().round() + 1, family).select(), FRAME[:2]
    assert_allclose(model.predict(rows, [-np.inf, 0]), [0, model.predict(rows)[1]])
    for offset in (np.inf, np.nan):
        with pytest.raises(ValueError, match="offset must not be"):
            model.predict(rows, offset)


@pytest.mark.parametrize("family", ["gaussian", Gamma("inverse")])
def test_other_links_need_a_finite_offset(family):
    with pytest.raises(ValueError, match="offset must not be"):
        glm_path(FRAME, Y.abs(), family).select().predict(FRAME, -np.inf)

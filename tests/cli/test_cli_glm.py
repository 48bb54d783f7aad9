import io
import json

import numpy as np
import pandas as pd
import places
import pytest

import bisector
from bisector.cli import main

DATA = places.DATA


@pytest.fixture
def looms():
    frame = pd.read_csv(DATA / "warpbreaks.csv")
    rng = np.random.default_rng(0)
    return frame.assign(speed=rng.normal(size=54), hours=rng.uniform(1, 2, 54), looms=rng.integers(1, 4, 54))


@pytest.fixture
def glm(tmp_path, capsys):
    def run(frame, *options, **format):
        frame.to_csv(tmp_path / "data.csv", index=False, **format)
        status = main(["glm", str(tmp_path / "data.csv"), "--json", *map(str, options)])
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else err.splitlines()[-1]

    return run


def assert_same_path(result, path):
    expected = path.to_frame().reset_index()
    printed = pd.DataFrame(result["path"]["table"])
    pd.testing.assert_frame_equal(printed, expected[printed.columns], check_dtype=False)


def test_options_reach_the_path(glm, looms):
    options = "--response Breaks --family poisson --exposure hours --weights looms --keep wool"
    expected = bisector.glm_path(
        looms[["wool", "tension", "speed"]],
        looms["breaks"],
        "poisson",
        keep=["wool"],
        sample_weight=looms["looms"],
        offset=np.log(looms["hours"]),
    )
    assert_same_path(glm(looms, *options.split()), expected)
    logged = looms.assign(hours=np.log(looms["hours"]))
    assert_same_path(glm(logged, *options.replace("exposure", "offset").split()), expected)


def test_formula(glm, looms):
    formula = "breaks ~ wool * tension + speed"
    expected = bisector.glm_path(looms, formula=formula, keep=["speed"])
    assert_same_path(glm(looms, "--formula", formula, "--keep", "speed"), expected)


def test_a_text_response(glm, looms):
    expected = bisector.glm_path(looms[["breaks", "speed"]], looms["wool"] == "B", "binomial")
    result = glm(looms, "--response", "wool", "--family", "binomial", "--columns", "breaks,speed")
    assert_same_path(result, expected)


def test_missing_values_are_an_error_or_dropped(glm, looms):
    looms.loc[3, "speed"] = np.nan
    message = glm(looms, "--response", "breaks")
    assert "speed" in message
    assert "--drop-missing" in message
    assert (
        glm(looms, "--response", "breaks", "--drop-missing")["path"]
        == (glm(looms.dropna(), "--response", "breaks")["path"])
    )


def test_the_same_data_give_the_same_json(glm, looms):
    european = glm(looms, "--response", "breaks", "--threads", 1, sep=";", decimal=",")
    assert european == glm(looms, "--response", "breaks")


def test_errors_name_the_cause(glm, looms):
    assert "did you mean 'breaks'" in glm(looms, "--response", "braeks")
    assert "'speed' is -0.1" in glm(looms, "--response", "breaks", "--exposure", "speed")
    assert "gausian" in glm(looms, "--response", "breaks", "--family", "gausian")


def test_report(glm, looms, tmp_path):
    glm(looms, "--response", "breaks", "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<td>tension</td>" in page
    assert "<img" in page


def test_the_selected_model_matches_statsmodels(glm, looms):
    import statsmodels.formula.api as smf

    model = glm(looms, "--response", "breaks", "--criterion", "AIC")["selected_model"]
    expected = smf.ols("breaks ~ " + " + ".join(model["terms"]), looms).fit()
    assert "tension" in model["terms"]
    np.testing.assert_allclose(model["log_likelihood"], expected.llf)
    np.testing.assert_allclose(sorted(row["estimate"] for row in model["table"]), sorted(expected.params))
    assert len(glm(looms, "--response", "breaks", "--size", 4)["selected_model"]["terms"]) == 4


@pytest.fixture
def predict(tmp_path, capsys):
    def run(frame, *options):
        frame.to_csv(tmp_path / "new.csv", index=False)
        status = main(["predict", str(tmp_path / "model.json"), str(tmp_path / "new.csv"), *options])
        out, err = capsys.readouterr()
        return pd.read_csv(io.StringIO(out)) if status == 0 else err.splitlines()[-1]

    return run


def test_a_saved_model_predicts_as_statsmodels_does(glm, predict, looms, tmp_path):
    import statsmodels.formula.api as smf

    looms["wool"] = looms["wool"].map({"A": "01", "B": "1"})
    options = "--response breaks --family poisson --exposure hours --columns wool,tension --size 2"
    glm(looms, *options.split(), "--save", tmp_path / "model.json")
    fit = smf.poisson("breaks ~ wool + tension", looms, exposure=looms["hours"]).fit(disp=False)
    new = looms.iloc[-3:, ::-1].assign(share="5%")  # Only wool 1, which alone looks like a number.
    predicted = predict(new, "--exposure", "hours", "--columns", "looms")
    assert list(predicted) == ["looms", "mean"]
    np.testing.assert_allclose(predicted["mean"], fit.predict()[-3:], rtol=1e-6)
    assert "--exposure" in predict(new)
    assert "'XL'" in predict(new.assign(tension="XL"), "--exposure", "hours")
    assert "no column is named 'wool'" in predict(new.drop(columns="wool"), "--exposure", "hours")


def test_a_model_from_python_predicts_classes(predict, looms, tmp_path):
    X = looms[["breaks", "looms"]].astype({"looms": "category"})
    model = bisector.glm_path(X, looms["wool"], "binomial").select(size=2)
    model.save(tmp_path / "model.json")
    np.testing.assert_allclose(predict(looms)["mean[B]"], model.predict(X))
    assert predict(looms, "--kind", "class")["class"].tolist() == model.predict(X, kind="class").tolist()


def test_a_cox_model_has_two_responses_and_predicts_survival(glm, predict, looms, tmp_path):
    from statsmodels.duration.hazard_regression import PHReg

    data = looms[["speed", "hours", "breaks"]].assign(failed=(looms["looms"] > 1).astype(int))
    options = ["--response", "breaks,failed", "--family", "cox", "--size", 2]
    model = glm(data, *options, "--save", tmp_path / "model.json")["selected_model"]
    expected = PHReg(data["breaks"], data[["speed", "hours"]], data["failed"], ties="efron").fit()
    np.testing.assert_allclose([row["estimate"] for row in model["table"]], expected.params, rtol=1e-4)
    survival = predict(data, "--times", "20,30.5")
    assert list(survival) == ["survival[20]", "survival[30.5]"]
    np.testing.assert_allclose(
        survival, bisector.load(tmp_path / "model.json").predict_survival(data, [20, 30.5])
    )


@pytest.mark.parametrize(
    ("responses", "options", "family"),
    [
        ("tension", "multinomial", "multinomial"),
        (["breaks", "hours"], "gaussian", "gaussian"),
        ("breaks", "tweedie --power 1.2", bisector.families.Tweedie(1.2)),
        ("breaks", "gamma --link inverse", bisector.families.Gamma("inverse")),
        ("breaks", "negative_binomial --shape 3", bisector.families.NegativeBinomial(3)),
    ],
)
def test_families_select_and_predict_as_in_python(glm, predict, looms, tmp_path, responses, options, family):
    names = ",".join(np.atleast_1d(responses))
    result = glm(looms, "--response", names, "--family", *options.split(), "--save", tmp_path / "model.json")
    path = bisector.glm_path(looms.drop(columns=responses), looms[responses], family)
    assert_same_path(result, path)
    np.testing.assert_allclose(predict(looms).squeeze(), path.select().predict(looms))


def test_a_setting_of_another_family_is_refused(glm, looms):
    assert "--power does not apply" in glm(looms, "--response", "breaks", "--power", 1.2)


def test_tables_graphs_and_array_models_predict(predict, tmp_path):
    cells, swiss = pd.read_csv(DATA / "titanic.csv"), pd.read_csv(DATA / "swiss.csv")
    table = bisector.table_path(cells).select()
    table.save(tmp_path / "model.json")
    np.testing.assert_allclose(predict(cells)["fitted"], table.predict(cells))
    assert "regression models only" in predict(cells, "--kind", "class")

    graph = bisector.graph_path(swiss).select()
    graph.save(tmp_path / "model.json")
    np.testing.assert_allclose(predict(swiss.iloc[:, ::-1]), graph.predict(swiss))

    X = swiss.to_numpy()[:, 1:]
    model = bisector.glm_path(X, swiss["Fertility"]).select()
    model.save(tmp_path / "model.json")
    np.testing.assert_allclose(predict(pd.DataFrame(X).add_prefix("x"))["mean"], model.predict(X))
    assert "no column is named 'x0'" in predict(swiss)


def test_an_infinite_cell_is_named_by_column_and_row(glm, looms):
    looms.loc[2, "speed"] = np.inf
    assert "'speed' is infinite in data row 3" in glm(looms, "--response", "speed")

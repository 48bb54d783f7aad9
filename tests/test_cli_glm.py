import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bisector
from bisector.cli import main

DATA = Path(__file__).parents[1] / "docs" / "data"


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

"""Labels, flags and identifiers through the commands."""

import base64
import csv
import io
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from graph_data import chain

import bisector
from bisector.cli import main

NAMES = ["=1+1", "<b>$x^$</b>", "年齢", "a\x1bb"]
DATA = pd.DataFrame(chain(40, 4, 0.7), columns=NAMES)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(command, text=None):
        if text is not None:
            (tmp_path / "data.csv").write_text(text, encoding="utf-8")
        return main(command.split()), *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return run


def rows(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("command", "drawn"),
    [
        ("glm data.csv --response =1+1 --size 3", NAMES[1:3]),
        ("lars data.csv --response =1+1 --size 3", NAMES[1:3]),
        ("graph data.csv", NAMES[:3]),
        ("design --candidates data.csv --beta 0,1,1,1,1 --runs 9", []),
    ],
)
def test_names_stay_text_in_a_report_and_its_plots(run, tmp_path, command, drawn):
    status, _, said = run(f"{command} --report report.html", DATA.to_csv(index=False))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert status == 0 and "warning" not in said
    assert "&lt;b&gt;$x^$" in page and "<b>" not in page
    plots = [ElementTree.fromstring(base64.b64decode(svg)) for svg in re.findall('base64,(.*?)"', page)]
    assert set(drawn) <= {text for plot in plots for text in plot.itertext()}


def test_the_same_data_give_the_same_report(run, tmp_path):
    for name in "ab":
        run(f"graph data.csv --report {name}.html", DATA.to_csv(index=False))
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_a_formula_in_a_name_stays_text_in_the_list_of_edges(run, tmp_path):
    run("graph data.csv --output edges.csv", DATA.to_csv(index=False))
    assert ["'=1+1", NAMES[1]] in [row[:2] for row in rows((tmp_path / "edges.csv").read_text("utf-8"))]


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("glm data.csv --response b", "--family binomial"),
        ("lars data.csv --response b", "bisector glm"),
        ("graph data.csv", "--ignore"),
        ("design --candidates data.csv --beta 0,1,1 --runs 4", "0 and 1"),
        ("predict model.json data.csv", "fitted on numbers"),
    ],
)
def test_a_word_where_a_number_belongs_is_named(run, command, remedy):
    bisector.glm_path(DATA.iloc[:, :2].set_axis(["a", "b"], axis=1), DATA["年齢"]).select().save("model.json")
    status, _, said = run(command, "a,b\n1,2\n2,low\n3,1\n4,1\n")
    assert status == 1 and "column 'b' has 'low' in data row 2" in said and remedy in said


@pytest.mark.parametrize("levels", [[False, True], pd.Categorical([False, True]), ["FALSE", "TRUE"]])
@pytest.mark.parametrize("file", ["data.csv", "data.parquet"])
def test_a_flag_predicts_however_it_was_written(run, levels, file):
    bisector.glm_path(pd.DataFrame({"flag": levels}).iloc[[0, 0, 1, 1]], [1, 2, 7, 8]).select().save("m.json")
    pd.DataFrame({"flag": [True, False]}).to_parquet("data.parquet")
    out = run(f"predict m.json {file}", "flag\nTrue\nfalse\n")[1]
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out))["mean"], [7.5, 1.5])


def test_levels_match_as_numbers_but_codes_do_not(run):
    run("glm data.csv --response y --factor f --save m.json", "f,y\n1,1\n1,2\n6,7\n6,8\n")
    out = run("predict m.json data.csv", "f\n6.0\n6\n1.0\n")[1]
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out))["mean"], [7.5, 7.5, 1.5])
    said = run("predict m.json data.csv", "f\n6\n01\n")[2]
    assert "'01' in data row 2, a level that the fit never saw; it saw 1, 6" in said


@pytest.mark.parametrize(
    "identifiers", [["123456789012345678", "7"], ["1.10", "1.1"], ["1.2.3", "1.2.4"], ["007", "7"]]
)
def test_an_identifier_is_copied_as_it_is(run, identifiers):
    run("glm data.csv --response y --save m.json", "x,y\n1,1\n2,2\n3,7\n4,8\n")
    text = pd.DataFrame({"id": identifiers, "x": 1, "age": [30, 40]}).to_csv(index=False)
    assert [row[0] for row in rows(run("predict m.json data.csv --columns id", text)[1])[1:]] == identifiers
    table = json.loads(run("predict m.json data.csv --columns age --json")[1])["predictions"]["table"]
    assert [row["age"] for row in table] == [30, 40]


def test_a_design_says_which_coefficient_is_whose(run):
    said = run("design --candidates data.csv --columns a,b --beta 0,1,2 --runs 3", "b,a\n0,0\n0,1\n1,0\n")[2]
    assert "order: b 1, a 2." in said


def test_a_designs_record_states_the_guess(run):
    found = json.loads(run("design --rules a,b --order 2 --beta 1,-2,0.5 --runs 4 --json")[1])["problem"]
    guess = {row["coefficient"]: row["guess"] for row in found["table"]}
    assert guess == {"(intercept)": 1, "a": -2, "b": -2, "a:b": 0.5}

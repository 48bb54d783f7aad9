"""bisector table."""

import json

import pandas as pd
import places
import pytest

import bisector
from bisector.cli import main

TITANIC = places.DATA / "titanic.csv"


def result(capsys, *arguments):
    assert main(["table", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_it_gives_the_functions_model(capsys, tmp_path):
    options = ["--structural-zero", "class=Crew,Age=Child", "--keep", "Class:Sex:Age", "--max-order", 3]
    found = result(capsys, TITANIC, *options, "--save", tmp_path / "model.json")["selected_model"]
    zeros = {"Class": "Crew", "Age": "Child"}
    model = bisector.table_path(
        pd.read_csv(TITANIC), count="count", max_order=3, keep="Class:Sex:Age", structural_zeros=zeros
    ).select()
    assert (found["generating_class"], found["degrees_of_freedom"]) == (model.generating_class, model.df)
    assert found["g2"] == pytest.approx(model.deviance)
    assert bisector.load(tmp_path / "model.json").summary() == model.summary()


def test_respondents_and_cells_agree(capsys, tmp_path):
    cells = pd.read_csv(TITANIC).rename(columns={"count": "people"})
    cells.to_csv(tmp_path / "cells.csv", index=False, sep=";")
    cells.loc[cells.index.repeat(cells.pop("people"))].to_csv(tmp_path / "rows.csv", index=False)
    by_cell = result(capsys, tmp_path / "cells.csv", "--count", "People")
    by_row = result(capsys, tmp_path / "rows.csv")
    assert by_cell.pop("problem")["total"] == by_row.pop("problem")["total"] == 2201
    assert by_cell == by_row


def test_labels_stay_text(capsys, tmp_path):
    rows = ["NA,01,30", "NA,1,5", "<i>None,01,4", "<i>None,1,25"]
    (tmp_path / "t.csv").write_text("\n".join(["fitted,observed,count", *rows]))
    found = result(capsys, tmp_path / "t.csv", "--na=", "--report", tmp_path / "r.html")
    assert found["selected_model"]["table"][-1]["parameter"] == "fitted[NA]:observed[1]"
    assert [row["cell"] for row in found["cells"]["table"]][:2] == [["<i>None", "01"], ["<i>None", "1"]]
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("<img") == 4 and "&lt;i&gt;None" in page and "<i>" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--count", "Class"], "'Class'"),
        (["--keep", "Class:Sexx"], "did you mean 'Sex'"),
        (["--structural-zero", "Crew"], "FACTOR=LEVEL"),
        (["--structural-zero", "Class=4th"], "no level '4th'"),
        (["--pseudo-count", "0"], "no maximum likelihood estimate"),
    ],
)
def test_an_error_is_one_line(capsys, options, message):
    assert main(["table", str(TITANIC), *options]) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("bisector: error:") and message in last


def test_columns_does_not_lose_the_counts(capsys):
    assert result(capsys, TITANIC, "--columns", "Class,Sex")["problem"]["total"] == 2201

import io
import json

import numpy as np
import pandas as pd
import pytest

from bisector.cli import main


def test_run_sheet_on_standard_output(capsys):
    assert main(["design", "--rules", "=a,b,c", "--beta=-1,-2", "--runs", "8"]) == 0
    output = capsys.readouterr()
    sheet = pd.read_csv(io.StringIO(output.out), index_col="run")
    assert list(sheet) == ["'=a", "b", "c"]
    assert sorted(sheet.to_numpy() @ [1, 2, 4]) == [0, 0, 1, 1, 2, 2, 4, 4]
    assert "efficiency bound 1" in output.err


def test_counts_for_candidates_in_a_file(tmp_path, capsys):
    grid, sheet = tmp_path / "grid.csv", tmp_path / "sheet.csv"
    pd.DataFrame({"dose": np.arange(21) / 2}).to_csv(grid, index=False)
    options = ["--beta", "0,-1", "--runs", "10", "--counts", "--json"]
    assert main(["design", "--candidates", str(grid), "--output", str(sheet), *options]) == 0
    assert pd.read_csv(sheet).to_dict("list") == {"dose": [0, 2], "runs": [5, 5]}
    assert json.loads(capsys.readouterr().out)["design"]["efficiency_bound"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--beta 0,-1 --runs 3", "too few"),
        ("--beta 0,-1,-1 --runs 9", "need 4"),
        ("--beta 0,-1 --runs 9 --family binomial", "--candidates"),
    ],
)
def test_errors(options, message, capsys):
    assert main(["design", "--rules", "3", *options.split()]) == 1
    assert message in capsys.readouterr().err

import csv
import io
import json
import os
import subprocess
import sys
import types
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from bisector import cli
from bisector.cli.output import Result, as_csv
from bisector.cli.reader import add_data_arguments
from bisector.foundations.files import write_atomically
from bisector.foundations.report import Section

MARKUP = '<script>alert("x")</script>'


def draw():
    import matplotlib.pyplot as plt

    plt.subplots()[1].plot([0, 1])


def example(arguments):
    table = pd.DataFrame({"term": [MARKUP, "a\x1b[2J\nb"], "size": [1.5, np.nan]}).rename_axis("step")
    facts = {"Rows read": np.int64(2), "Bound": np.inf, "Terms": (MARKUP, "b")}
    return Result(MARKUP, [Section("The model", facts, [MARKUP], table, {MARKUP: draw})])


@pytest.fixture
def command(monkeypatch, capsys):
    def run(action, *options):
        module = types.SimpleNamespace(add_arguments=add_data_arguments, run=action)
        monkeypatch.setitem(sys.modules, "bisector.cli.example", module)
        monkeypatch.setitem(cli.COMMANDS, "example", "an example")
        return cli.main(["example", "data.csv", *map(str, options)]), *capsys.readouterr()

    return run


def test_text_is_aligned_and_free_of_control_characters(command):
    status, out, _ = command(example)
    assert status == 0
    assert out.splitlines()[-3:] == [
        "step  term                         size",
        f"   0  {MARKUP}   1.5",
        r"   1  a\x1b[2J\nb",
    ]


def test_json_is_strict_and_keeps_labels(command):
    assert json.loads(command(example, "--json")[1])["the_model"] == {
        "rows_read": 2,
        "bound": "inf",
        "terms": [MARKUP, "b"],
        "notes": [MARKUP],
        "table": [{"step": 0, "term": MARKUP, "size": 1.5}, {"step": 1, "term": "a\x1b[2J\nb", "size": None}],
    }


def test_report_is_self_contained_and_labels_stay_text(command, tmp_path):
    command(example, "--report", tmp_path / "report.html")
    tags, texts, page = {}, [], HTMLParser()
    page.handle_starttag = lambda tag, attributes: tags.update({tag: dict(attributes)})
    page.handle_data = texts.append
    page.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not {"script", "link"} & set(tags)
    assert tags["img"]["src"].startswith("data:image/svg+xml;base64,")
    assert tags["img"]["alt"] == MARKUP
    assert texts.count(MARKUP) == 5


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers():
    table = pd.DataFrame({"=a": pd.Categorical(["=1+1", "@x", "-1", "a\r=b"]), "b": [-0.1, 2, 3, 4]})
    rows = list(csv.reader(io.StringIO(as_csv(table), newline="")))
    assert rows == [["'=a", "b"], ["'=1+1", "-0.1"], ["'@x", "2.0"], ["-1", "3.0"], ["a\r=b", "4.0"]]


def test_a_repeated_heading_loses_no_column():
    assert as_csv(pd.DataFrame({"step": [5]}).rename_axis("step")) == "step,step_\n0,5\n"


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (ValueError("two\nlines"), (1, "", "bisector: error: two lines\n")),
        (PermissionError(13, "Permission denied", "f"), (1, "", "bisector: error: f: Permission denied\n")),
        (KeyboardInterrupt(), (130, "", "")),
    ],
)
def test_failures_are_one_line_or_none(command, error, expected):
    def fail(arguments):
        raise error

    assert command(fail) == expected


def test_a_wrong_option_is_one_line(command, capsys):
    with pytest.raises(SystemExit, match="2"):
        command(example, "--threads", "0")
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_outputs_are_checked_before_the_work(command, tmp_path):
    assert "would overwrite" in command(pytest.fail, "--report", "./data.csv")[2]
    assert "no folder" in command(pytest.fail, "--report", tmp_path / "absent" / "report.html")[2]
    assert "is a folder" in command(pytest.fail, "--report", tmp_path)[2]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_atomically(tmp_path / "file", "old")
    with pytest.raises(UnicodeError):
        write_atomically(tmp_path / "file", "\ud800")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe differently")
def test_a_closed_pipe_is_quiet():
    script = "from bisector import cli; cli._parse = lambda _: print(1, flush=True); exit(cli.main())"
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([sys.executable, "-c", script], stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")

"""The examples in the README and the manual run, each page top to bottom in a folder of its own."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def examples(page):
    """Interpreter arguments: the page's Python as one program, and its commands on the example data."""
    text = page.read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    lines = re.findall(r"^(?:\$ )?(bisector .*docs/data/.*)", text.replace("\\\n", ""), re.MULTILINE)
    commands = [["-m", *shlex.split(line.split(" > ")[0], comments=True)] for line in lines]
    return [["-c", "\n".join(blocks)], *commands] if blocks else commands


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if examples(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "docs" / "data", tmp_path / "docs" / "data")
    for arguments in examples(page):
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | {"MPLBACKEND": "agg", "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
            timeout=600,
            check=False,
        )
        assert done.returncode == 0, done.stderr

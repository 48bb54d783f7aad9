import importlib
import inspect
import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("title", ["bisector", "bisector.families", "bisector.design", "bisector.geometry"])
def test_the_reference_has_every_public_name_and_no_other(title):
    module = importlib.import_module(title)
    public = {name for name in module.__all__ if not inspect.ismodule(getattr(module, name))}
    listed = set(re.findall(rf"^### `{re.escape(title)}\.(\w+)`", PAGE, re.MULTILINE))
    assert listed == public, "run python docs/write_api.py"

"""The core's stubs say what its bindings do. Run this file, then `ruff format`, to write them anew."""

import ast
import re
import textwrap
from pathlib import Path
from types import ModuleType

from bisector import _core

STUBS = Path(_core.__file__).with_name("_core.pyi")
HEADER = """# Written by tests/test_stubs.py from the bindings' signatures. Submodules appear as classes.
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

from numpy.typing import ArrayLike, NDArray

Indices: TypeAlias = Sequence[int] | NDArray[Any]
"""
# From pybind11's spelling of a type to ours, in order.
SPELLINGS = {
    r"\b(typing|collections\.abc|numpy\.typing|bisector\._core)\.": "",
    r'Annotated\[(NDArray\[[\w.]+\]|ArrayLike)(, ([\w.]+|"[^"]*"))*\]': r"\1",
    r"NDArray\[numpy\.\w+\]|numpy\.ndarray": "NDArray[Any]",
    r"SupportsInt( \| SupportsIndex)?": "int",
    r"SupportsFloat( \| SupportsIndex)?": "float",
    r"Sequence\[int\]": "Indices",
    r": (\w+) = None": r": \1 | None = None",
    r"\((self|arg0): (OWNER|object)(, /)?(?=[,)])": "(self",
    r" = [\w.+-]+(?=[,)])": " = ...",
}


def signature(function, name, owner):
    text = function.__doc__.splitlines()[0]
    text = text[text.index("(") :]
    for pattern, replacement in SPELLINGS.items():
        if owner or "OWNER" not in pattern:
            text = re.sub(pattern.replace("OWNER", rf"[\w.]*\b{owner}"), replacement, text)
    return f"def {name}{text}: ..."


def declarations(scope):
    owner = None if isinstance(scope, ModuleType) else scope.__name__
    for name, value in vars(scope).items():
        if name.startswith("_") and not (name == "__init__" and value.__doc__.startswith(name)):
            continue
        if isinstance(value, type | ModuleType):
            bases = [b.__name__ for b in getattr(value, "__bases__", ()) if "pybind11" not in b.__name__]
            body = "\n".join(declarations(value)) or "..."
            yield f"class {name}({', '.join(bases)}):\n".replace("()", "") + textwrap.indent(body, "    ")
        elif isinstance(value, property):
            yield "@property\n" + signature(value.fget, name, owner)
        elif callable(value):
            yield "@staticmethod\n" * (owner is None and scope is not _core) + signature(value, name, owner)
        else:
            yield f"{name}: ClassVar[{type(value).__module__.rpartition('.')[2]}.{type(value).__name__}]"


def stubs():
    return "\n".join([HEADER, *declarations(_core), ""])


def test_stubs_match_the_bindings():
    assert ast.unparse(ast.parse(STUBS.read_text(encoding="utf-8"))) == ast.unparse(ast.parse(stubs()))


if __name__ == "__main__":
    STUBS.write_text(stubs(), encoding="utf-8")

"""Write api.md from the signatures and docstrings: python docs/write_api.py"""

from __future__ import annotations

import dataclasses
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

INTRODUCTION = """# API reference

Every public name, with its signature and members. `help(name)` describes each argument.
`python docs/write_api.py` writes this page from the docstrings."""

MODULES = {
    "bisector": "See [Regression](regression.md), [Selection](selection.md), [Gaussian graphs](graphs.md), "
    "[Contingency tables](tables.md), [Forward paths](forward-paths.md) and [Saved models](saved-models.md).",
    "bisector.families": "See [Families](families.md) and [Extending bisector](extending.md). "
    "Every family has the members of `Family`.",
    "bisector.design": "See [Optimal designs](designs.md).",
    "bisector.geometry": "See [The geometry of a linear fit](geometry.md).",
}


def summary(item: Any) -> str:
    return " ".join((inspect.getdoc(item) or "").split("\n\n")[0].split())


def call(name: str, item: Any) -> str:
    signature = inspect.signature(item)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return f"{name}{inspect.Signature(parameters)}"


def is_result(cls: type) -> bool:
    """Users receive these, and do not construct them."""
    constructed = hasattr(cls, "fit") or cls.__module__.startswith("bisector.families")
    return inspect.isabstract(cls) or not (constructed or cls.__name__ == "RaschModel")


def attributes(cls: type) -> list[str]:
    """Fields, and the names that an Attributes section lists."""
    names = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    for base in own_bases(cls):
        section = inspect.cleandoc(base.__doc__ or "").partition("Attributes\n----------\n")[2]
        for line in re.findall(r"^(\w+(?:, \w+)*)(?: :.*)?$", section.split("\n\n")[0], re.MULTILINE):
            names += line.split(", ")
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def own_bases(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if base.__module__.startswith("bisector")]


def members(cls: type) -> Iterator[str]:
    names = {name for base in own_bases(cls) for name in vars(base) if not name.startswith("_")}
    plain, rows = attributes(cls), []
    for name in sorted(names - set(plain)):
        member = getattr(cls, name)
        if inspect.isroutine(member) and callable(member):
            if not re.fullmatch(r"set_\w+_request", name):  # scikit-learn adds these.
                rows.append(f"| `{call(name, member)}` | {summary(member)} |")
        elif inspect.isdatadescriptor(member) or inspect.ismethoddescriptor(member):
            if text := summary(member):
                rows.append(f"| `{name}` | {text} |")
            else:
                plain.append(name)
    if plain:
        yield f"Attributes: {', '.join(f'`{name}`' for name in plain)}."
    if rows:
        yield "\n".join(["| Member | Meaning |", "|---|---|", *rows])


def entry(module: str, name: str, item: Any) -> Iterator[str]:
    yield f"### `{module}.{name}`"
    if not (inspect.isclass(item) and is_result(item)):
        yield f"```text\n{textwrap.fill(call(name, item), 100, subsequent_indent='    ')}\n```"
    if inspect.isclass(item) and issubclass(item, Exception):
        yield "A `RuntimeError`, raised when a solver does not converge."
        return
    yield summary(item)
    if inspect.isclass(item) and (module != "bisector.families" or name == "Family"):
        yield from members(item)


def page() -> Iterator[str]:
    yield INTRODUCTION
    for title, links in MODULES.items():
        module = importlib.import_module(title)
        yield f"## `{title}`\n\n{links}"
        items = {name: getattr(module, name) for name in module.__all__}
        for name in sorted(items, key=lambda name: (name[0].isupper(), name)):
            if not inspect.ismodule(items[name]):
                yield from entry(title, name, items[name])


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text("\n\n".join(page()) + "\n", encoding="utf-8")

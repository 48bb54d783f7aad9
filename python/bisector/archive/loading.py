"""Reading a saved model. It builds only the dataclasses that are registered as saved."""

from __future__ import annotations

import importlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bisector.foundations.saving import FORMAT, PANDAS, SAVED, VERSION, Savable

_BUILDERS: dict[str, Callable[[Any], Any]] = {"float": float, "tuple": tuple, "dict": dict}


def load(file: str | os.PathLike[str], *, trust: bool = False) -> Any:
    """Read a model that `save` wrote.

    A formula is Python code, which runs when the model predicts. One that goes beyond arithmetic, columns and
    the known transforms is refused, unless `trust` is True. Pass that only for a file that you would run as a
    program.
    """
    try:
        document = json.loads(Path(file).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{file} is not a saved model: it is not JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{file} is not a model saved by bisector")
    if document.get("version") != VERSION:
        raise ValueError(
            f"{file} has format version {document.get('version')!r}; this bisector reads {VERSION}"
        )
    parts: list[Any] = []
    try:
        model = _decode(document["model"], parts)
    except ValueError as error:
        raise ValueError(f"{file} is damaged: {error}") from None
    except (ArithmeticError, AttributeError, LookupError, RecursionError, SyntaxError, TypeError) as error:
        raise ValueError(f"{file} is damaged: {error!r}") from None
    if not isinstance(model, Savable):
        raise ValueError(f"{file} is damaged: it holds no model")
    if trust is not True:
        _refuse_unknown_code(file, parts)
    return model


def _refuse_unknown_code(file: str | os.PathLike[str], parts: list[Any]) -> None:
    from bisector.data.formula.allowed_code import unknown_code

    for part in parts:
        for expression in getattr(part, "expressions", {}).values():
            if code := unknown_code(expression):
                raise ValueError(
                    f"{file} has a formula with {code!r} in {expression.text!r}, which is neither one of its "
                    "columns nor a known transform; to run it, pass trust=True, or --trust to the command"
                )


def _decode(value: Any, parts: list[Any]) -> Any:
    """Adds each dataclass that it builds to `parts`."""
    if isinstance(value, list):
        return [_decode(item, parts) for item in value]
    if not isinstance(value, dict):
        return value
    tag, content = value["type"], value["value"]
    if tag in SAVED:
        parts.append(_built(tag, {name: _decode(item, parts) for name, item in dict(content).items()}))
        return parts[-1]
    if tag not in (*PANDAS, *_BUILDERS, "array", "date"):
        raise ValueError(f"there is no type {tag!r}")
    content = _decode(content, parts)
    if tag == "array":
        kind = {"float": np.float64, "int": np.intp, "bool": np.bool_, "object": object}[value["of"]]
        array: Any = np.fromiter(content, kind)
        if kind is not object and not np.array_equal(array, content, equal_nan=True):
            raise ValueError(f"an array of {value['of']} has an entry of another type")
        return array.reshape(value["shape"])
    if tag == "Timestamp":
        (text,) = content
        return importlib.import_module("pandas").Timestamp(text)
    if tag == "Interval":
        return importlib.import_module("pandas").Interval(*content)
    if tag == "date":
        return importlib.import_module("datetime").date.fromisoformat(content)
    return _BUILDERS[tag](content)


def _built(tag: str, fields: dict[str, Any]) -> Any:
    from bisector.archive.damage import check_part

    part = SAVED[tag](**fields)
    check_part(tag, part)
    return part

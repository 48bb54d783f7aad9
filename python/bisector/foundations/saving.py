"""Selected models as versioned JSON. Loading builds only the dataclasses that are registered here."""

from __future__ import annotations

import dataclasses
import importlib
import json
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

FORMAT, VERSION = "bisector model", 1
_Class = TypeVar("_Class", bound=type)
_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def saved(tag: str) -> Callable[[_Class], _Class]:
    """Lets a dataclass be saved. Its tag and its fields' names are then part of the file format.

    A field with `metadata={"saved": False}` is left out, and needs a default. The class's module must be
    imported by `import bisector`.
    """

    def register(cls: _Class) -> _Class:
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return register


class Savable:
    def save(self, file: str | os.PathLike[str]) -> None:
        """Write this model as JSON, for `bisector.load`. Of the data, only a table's counts are written."""
        from bisector.foundations.files import write_atomically

        document = {"format": FORMAT, "version": VERSION, "model": _encode(self)}
        write_atomically(file, json.dumps(document, allow_nan=False, ensure_ascii=False) + "\n")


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


def _encode(value: Any) -> Any:
    """Every JSON object is a tagged value, so that no user's key can be mistaken for a tag."""
    if type(value) in _TAGS:
        fields = [field.name for field in dataclasses.fields(value) if field.metadata.get("saved", True)]
        return {"type": _TAGS[type(value)], "value": {name: _encode(getattr(value, name)) for name in fields}}
    if isinstance(value, np.ndarray):
        kind = {"f": "float", "i": "int", "u": "int", "b": "bool"}.get(value.dtype.kind, "object")
        return {"type": "array", "of": kind, "shape": value.shape, "value": _encode(value.ravel().tolist())}
    if type(value).__name__ in _PANDAS:
        return {"type": type(value).__name__, "value": _encode(_PANDAS[type(value).__name__](value))}
    if isinstance(value, np.generic):
        return _encode(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_encode(item) for item in value]
    if isinstance(value, tuple):
        return {"type": "tuple", "value": _encode(list(value))}
    if isinstance(value, dict):
        return {"type": "dict", "value": [[_encode(key), _encode(item)] for key, item in value.items()]}
    if type(value).__name__ == "date":
        return {"type": "date", "value": value.isoformat()}
    raise TypeError(f"cannot save a model that holds {value!r}, of type {type(value).__name__}; use pickle")


# Levels that pandas itself makes, and the arguments that rebuild them.
_PANDAS: dict[str, Callable[[Any], list[Any]]] = {
    "Interval": lambda interval: [interval.left, interval.right, interval.closed],
    "Timestamp": lambda time: [time.isoformat()],
}
_BUILDERS: dict[str, Callable[[Any], Any]] = {"float": float, "tuple": tuple, "dict": dict}


def _decode(value: Any, parts: list[Any]) -> Any:
    """Adds each dataclass that it builds to `parts`."""
    if isinstance(value, list):
        return [_decode(item, parts) for item in value]
    if not isinstance(value, dict):
        return value
    tag, content = value["type"], value["value"]
    if tag in _CLASSES:
        parts.append(_built(tag, {name: _decode(item, parts) for name, item in dict(content).items()}))
        return parts[-1]
    if tag not in (*_PANDAS, *_BUILDERS, "array", "date"):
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

    part = _CLASSES[tag](**fields)
    check_part(tag, part)
    return part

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
        from bisector._files import write_atomically

        document = {"format": FORMAT, "version": VERSION, "model": _encode(self)}
        write_atomically(file, json.dumps(document, allow_nan=False, ensure_ascii=False) + "\n")


def load(file: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote.

    A model with a formula evaluates that formula as Python code when it predicts, so load only files that you
    trust.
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
    try:
        model = _decode(document["model"])
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{file} is damaged: {error!r}") from None
    if not isinstance(model, Savable):
        raise ValueError(f"{file} is damaged: it holds no model")
    return model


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


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    tag, content = value["type"], value["value"]
    if tag in _CLASSES:
        return _CLASSES[tag](**{name: _decode(item) for name, item in dict(content).items()})
    if tag == "array":
        kind = {"float": np.float64, "int": np.intp, "bool": np.bool_, "object": object}[value["of"]]
        return np.fromiter(_decode(content), kind).reshape(value["shape"])
    if tag in _PANDAS:
        return getattr(importlib.import_module("pandas"), tag)(*_decode(content))
    if tag == "date":
        return importlib.import_module("datetime").date.fromisoformat(content)
    builders: dict[str, Callable[[Any], Any]] = {"float": float, "tuple": tuple, "dict": dict}
    return builders[tag](_decode(content))

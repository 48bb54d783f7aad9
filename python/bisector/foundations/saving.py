"""The stored forms of results: versioned JSON for selected models, and versioned pickles for all.

Both name a class by its tag, so that modules can move. Tags and the names of fields are part of the format.
"""

from __future__ import annotations

import copyreg
import dataclasses
import importlib
import json
import math
import os
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

FORMAT, VERSION, PICKLE_VERSION = "bisector model", 1, 1
_Class = TypeVar("_Class", bound=type)
_PICKLED: dict[str, type] = {}
SAVED: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def pickled(tag: str) -> Callable[[_Class], _Class]:
    """A tag such as "design.Design" starts with the package to import, if `import bisector` does not."""

    def reduce(value: Any) -> tuple[Any, ...]:
        state = value.__getstate__() or {}
        if dataclasses.is_dataclass(value) and type(value).__dataclass_params__.frozen:  # type: ignore[union-attr]
            # Whatever else it has is a cache.
            state = {
                field.name: state[field.name] for field in dataclasses.fields(value) if field.name in state
            }
        return _revive, (tag, PICKLE_VERSION), state

    def register(cls: _Class) -> _Class:
        _PICKLED[tag] = cls
        copyreg.pickle(cls, reduce)
        return cls

    return register


def class_of(tag: str) -> type:
    if "." in tag:
        importlib.import_module(f"bisector.{tag.partition('.')[0]}")
    return _PICKLED[tag]


def _revive(tag: str, version: int) -> Any:
    if version > PICKLE_VERSION:
        raise ValueError(f"this pickle has version {version}, and this bisector reads up to {PICKLE_VERSION}")
    return object.__new__(class_of(tag))


_revive.__module__ = "bisector"  # the one name that a pickle has


def saved(tag: str) -> Callable[[_Class], _Class]:
    """Lets a dataclass be saved too, without any field that has `metadata={"saved": False}` and a default."""

    def register(cls: _Class) -> _Class:
        SAVED[tag], _TAGS[cls] = cls, tag
        return pickled(tag)(cls)

    return register


class Savable:
    def save(self, file: str | os.PathLike[str]) -> None:
        """Write this model as JSON, for `bisector.load`. Of the data, only a table's counts are written."""
        from bisector.foundations.files import write_atomically

        document = {"format": FORMAT, "version": VERSION, "model": _encode(self)}
        write_atomically(file, json.dumps(document, allow_nan=False, ensure_ascii=False) + "\n")


def _encode(value: Any) -> Any:
    """Every JSON object is a tagged value, so that no user's key can be mistaken for a tag."""
    if type(value) in _TAGS:
        fields = [field.name for field in dataclasses.fields(value) if field.metadata.get("saved", True)]
        return {"type": _TAGS[type(value)], "value": {name: _encode(getattr(value, name)) for name in fields}}
    if isinstance(value, np.ndarray):
        kind = {"f": "float", "i": "int", "u": "int", "b": "bool"}.get(value.dtype.kind, "object")
        return {"type": "array", "of": kind, "shape": value.shape, "value": _encode(value.ravel().tolist())}
    if type(value).__name__ in PANDAS:
        return {"type": type(value).__name__, "value": _encode(PANDAS[type(value).__name__](value))}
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
PANDAS: dict[str, Callable[[Any], list[Any]]] = {
    "Interval": lambda interval: [interval.left, interval.right, interval.closed],
    "Timestamp": lambda time: [time.isoformat()],
}

"""The functions that a formula's code can call. Most are formulaic's."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

# These take a `_state`, which they fill at the fit.
LEARNING = ("bs", "cc", "center", "cr", "cs", "exp10", "poly", "scale", "standardize")


@dataclass(frozen=True)
class Labels:
    """What C() returns: values that are to be coded by their levels."""

    values: Any
    contrasts: Any = None
    levels: Any = None


@cache
def namespace() -> dict[str, Any]:
    from formulaic.transforms import TRANSFORMS

    return TRANSFORMS | {"C": _labels, "hashed": _hashed, "bs": _spline, "poly": _poly, "exp10": _exp10}


def as_values(column: Any) -> Any:
    """A column for code to work on: labels as plain values, numbers as doubles, and flags as they are."""
    import pandas as pd

    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column), column.index)
    return column.astype(np.float64) if column.dtype.kind in "iu" else column


def as_double(value: Any) -> Any:
    """Otherwise integers would wrap, flags would add up to at most 1, and log(flag) would have 3 digits."""
    kind = getattr(getattr(value, "dtype", None), "kind", "O")
    return value.astype(np.float64) if kind in "biuf" and value.dtype != np.float64 else value


def as_index(value: Any) -> Any:
    """Whole numbers as integers again, to look something up by."""
    is_whole = hasattr(value, "dtype") and value.dtype.kind == "f" and not np.any(value % 1)
    return value.astype(np.int64) if is_whole else value


def computes_with_numbers(function: str) -> bool:
    """Whether this names one of NumPy's elementwise functions that takes doubles."""
    found = vars(np).get(function.removeprefix("np."))
    return isinstance(found, np.ufunc) and any(loop.startswith("d") for loop in found.types)


def bitwise(operation: str, *sides: Any) -> Any:
    are_flags = [np.asarray(side).dtype == bool for side in sides]
    if operation == "xor" and not all(are_flags):
        raise ValueError("^ is no power in Python; write ** instead")
    if any(not flag and np.any(side % 1) for side, flag in zip(sides, are_flags, strict=True)):
        raise ValueError("& and | join comparisons, each in its own brackets, as in (a > 0) & (b > 0)")
    kind = bool if all(are_flags) else np.int64
    return getattr(np, f"bitwise_{operation}")(*(s.astype(kind) if np.ndim(s) else s for s in sides))


def _labels(data: Any, contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True) -> Labels:
    return Labels(data, contrasts, levels)


def _hashed(data: Any, levels: int, contrasts: Any = None, *, spans_intercept: bool = False) -> Labels:
    from formulaic.transforms import hashed

    return Labels(np.asarray(hashed(data, levels)), contrasts, range(levels))


def _spline(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str | None = None,
    *,
    _state: dict[str, Any],
) -> Any:
    """As R's bs, this takes knots in any order, and continues its outer pieces past the data of the fit."""
    from formulaic.transforms import basis_spline

    x = np.asarray(x, np.float64)
    if "knots" in _state and extrapolation is None:
        extrapolation = "extend"
        if _state["knots"][degree + 1] == _state["knots"][degree]:  # The first piece has no width.
            x = np.maximum(x, _state["knots"][0])
    elif knots is not None:
        knots, both = np.sort(knots).tolist(), np.append(x, knots)
        lower_bound = float(np.nanmin(both)) if lower_bound is None else lower_bound
        upper_bound = float(np.nanmax(both)) if upper_bound is None else upper_bound
    bounds = (lower_bound, upper_bound, extrapolation or "raise")
    return basis_spline(x, df, knots, degree, include_intercept, *bounds, _state=_state)


def _poly(x: Any, degree: int = 1, raw: bool = False, *, _state: dict[str, Any]) -> Any:
    from formulaic.transforms import poly

    # The powers beyond that would be rounding errors, scaled up to length 1.
    if not raw and not _state and degree >= (count := len(np.unique(x))):
        raise ValueError(f"the degree must be below the number of different values, which is {count}")
    return poly(np.asarray(x, np.float64), degree, raw, _state=_state)


def _exp10(x: Any, *, _state: dict[str, Any]) -> Any:
    """formulaic's is x**10. The state tells this one's models from those that were fitted with that."""
    return _state.setdefault("base", 10.0) ** as_double(x)

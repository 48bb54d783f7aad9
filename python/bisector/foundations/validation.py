"""The one way to turn a user's arguments into checked arrays. Inputs are never changed."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]


def library_of(data: Any) -> str:
    return type(data).__module__.partition(".")[0]


def is_pandas(data: Any) -> bool:
    """Whether it is a Series or a DataFrame. A program that has only arrays never imports pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.Series | pandas.DataFrame)


def as_pandas(data: Any) -> Any:
    """A polars, Arrow or xarray table as pandas, with its labels. Anything else is returned as it is."""
    library = library_of(data)
    if library == "polars" and hasattr(type(data), "columns"):
        import pandas as pd

        table = data.collect() if hasattr(data, "collect") else data
        return pd.DataFrame({column.name: _from_polars(column) for column in table.get_columns()})
    if library == "pyarrow" and hasattr(data, "column_names"):
        return data.to_pandas(date_as_object=False)
    if library == "xarray" and hasattr(data, "to_pandas"):
        if len(data.dims) > (1 if hasattr(data, "data_vars") else 2):
            raise ValueError(
                f"an xarray with the dimensions {listed(list(data.dims))} is no table of rows and columns; "
                "use its stack or to_dataframe method first"
            )
        # A dataset's other coordinates are labels too, and no columns.
        return data.reset_coords(drop=True).to_pandas()
    return data


def as_frame(data: Any) -> pd.DataFrame | None:
    """Any table with named columns, as pandas; None for anything else."""
    frame = as_pandas(data)
    if not is_pandas(frame) or frame.ndim != 2:
        return None
    if not frame.columns.is_unique:
        raise ValueError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}")
    return frame


def _from_polars(column: Any) -> Any:
    import pandas as pd
    import polars as pl

    if column.dtype == pl.Enum:
        return pd.Categorical(column.to_numpy(), categories=column.dtype.categories.to_list())
    if column.dtype == pl.Boolean:
        return pd.array(column.to_numpy(), dtype="boolean")
    return column.cast(pl.Float64).to_numpy() if column.dtype == pl.Decimal else column.to_numpy()


def encode_labels(values: Any) -> tuple[Any, list[Any] | None]:
    """Numbers pass through. Labels become codes, NaN where missing, and come with the levels that occur.

    The levels are in a categorical's own order, and otherwise sorted.
    """
    values = as_pandas(values)
    if library_of(values) == "polars":
        values = _from_polars(values)
    elif library_of(values) == "pyarrow":
        values = values.to_pandas()
    elif is_pandas(values) and values.shape[1:] == (1,):
        values = values.iloc[:, 0]
    if str(getattr(values, "dtype", "")) != "category" and np.asarray(values).dtype.kind not in "OSUT":
        return values, None
    import pandas as pd

    column = np.asarray(values)[:, 0] if np.shape(values)[1:] == (1,) else values
    if np.ndim(column) != 1:
        raise ValueError(f"expected one label per row, but the shape is {np.shape(values)}")
    labels = pd.Series(column)
    if not is_factor(labels):
        return labels, None
    labels = labels.astype("category").cat.remove_unused_categories()
    return np.where(labels.isna(), np.nan, labels.cat.codes), labels.cat.categories.tolist()


def is_factor(column: pd.Series) -> bool:
    """Whether a frame's column holds labels. Booleans, and numbers stored as objects, do not."""
    from pandas.api.types import infer_dtype

    numbers = ("boolean", "decimal", "floating", "integer", "mixed-integer-float")
    return column.dtype.kind in "OSU" and infer_dtype(column) not in numbers


def as_floats(name: str, values: Any) -> Floats:
    """Aligned float64, copied only if it has to be. Missing values become NaN."""
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is sparse, which is not supported here; pass {name}.toarray()")
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype.kind == "O" and hasattr(values, "isna"):
            array = np.where(values.isna(), np.nan, array)
        return np.require(array, np.float64, "A")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None


def as_matrix(name: str, values: Any) -> Floats:
    """Two-dimensional, with at least one row. Call check_finite too."""
    matrix = as_floats(name, values)
    if matrix.ndim != 2:
        hint = f"; for one column, pass {name}.reshape(-1, 1)" if matrix.ndim == 1 else ""
        raise ValueError(f"{name} must have rows and columns, but its shape is {matrix.shape}{hint}")
    if len(matrix) == 0:
        raise ValueError(f"{name} has no rows")
    return matrix


def as_vector(name: str, values: Any, rows: int) -> Floats:
    """One number per row of X. Call check_finite too."""
    vector = as_floats(name, values)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{name} must have one value per row, but its shape is {vector.shape}")
    check_rows(name, vector, rows)
    return vector


def as_weights(name: str, values: Any, rows: int) -> Floats:
    """Finite, not negative, and not all zero. None gives ones."""
    if values is None:
        return np.ones(rows)
    weights = as_vector(name, np.full(rows, values) if isinstance(values, Real) else values, rows)
    check_finite(name, weights)
    check_values(name, weights, weights >= 0, "must not be negative")
    if not weights.any():
        raise ValueError(f"{name} is zero in every row: at least one weight must be positive")
    return weights


def check_rows(name: str, values: Any, rows: int) -> None:
    if len(values) != rows:
        raise ValueError(f"{name} has {len(values)} rows, but X has {rows}")


def check_finite(name: str, values: Floats, columns: Sequence[Any] | None = None) -> None:
    check_values(name, values, np.isfinite(values), "must not be missing (NaN) or infinite", columns)


def check_values(
    name: str, values: NDArray[Any], valid: NDArray[np.bool_], rule: str, columns: Sequence[Any] | None = None
) -> None:
    """Names the first entry that is not `valid`. Rows count from 0."""
    if valid.all():
        return
    place = tuple(int(i) for i in np.unravel_index(np.argmin(valid), valid.shape))
    where = f"row {place[0]}" if len(place) in (1, 2) else f"entry {place}"
    if len(place) == 2:
        where = f"column {place[1] if columns is None else columns[place[1]]!r}, {where}"
    raise ValueError(f"{name} {rule}, but {where} is {values[place]}")


def is_number(value: Any, least: float = -np.inf, most: float = np.inf) -> bool:
    """A finite one in this range. Python counts True as 1, but a user who passes it means something else."""
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    return is_real and least <= value <= most and abs(value) < np.inf


def is_count(value: Any, least: float = 1, most: float = np.inf) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most


def check_tol(tol: float) -> float:
    if not is_number(tol, 1e-10, 1):
        raise ValueError(f"tol must be a number from 1e-10 to 1, not {tol!r}")
    return float(tol)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not any(value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_amount(name: str, value: Any) -> None:
    """For `ridge` and `pseudo_count`."""
    if not is_number(value, 0) and not (isinstance(value, str) and value in ("auto", "evidence")):
        raise ValueError(f"{name} must be 'auto', 'evidence' or a number from 0 up, not {value!r}")


def check_screen(screen: Any) -> None:
    if not (is_count(screen) or screen is False or (isinstance(screen, str) and screen == "auto")):
        raise ValueError(f"screen must be 'auto', False or a number of candidates, not {screen!r}")


def check_step(step: Any, steps: int, whole: bool = False) -> float:
    """A place on a path of so many steps. Negative ones count from the end."""
    if isinstance(step, bool) or not isinstance(step, Integral if whole else Real):
        raise TypeError(f"step must be {'an integer' if whole else 'a number'}, not {step!r}")
    place = float(step) + (steps + 1 if float(step) < 0 else 0)
    if not 0 <= place <= steps:
        raise IndexError(f"step {step} is not on the path, whose steps run from 0 to {steps}")
    return place


def position_of(name: str, key: Any, labels: Sequence[Any]) -> int:
    """Looks up a label, or else takes an integer as a position, unless positions look like other labels."""
    if isinstance(key, bool | np.bool_) and not any(isinstance(label, bool | np.bool_) for label in labels):
        raise ValueError(f"{name} takes names or positions, not a mask of True and False")
    if key in labels:
        return labels.index(key)
    if isinstance(key, Integral) and -len(labels) <= int(key) < len(labels):
        numbers = [(place, int(label)) for place, label in enumerate(labels) if isinstance(label, Integral)]
        if any(0 <= number < len(labels) and number != place for place, number in numbers):
            raise ValueError(
                f"{name} has {key}, which is not among the names {listed(labels)}; where those are small "
                "integers, a position cannot stand for one"
            )
        return int(key) % len(labels)
    close = difflib.get_close_matches(str(key), [str(label) for label in labels], 1)
    hint = f"; did you mean {close[0]!r}?" if close and isinstance(key, str) else ""
    raise ValueError(f"{name} has {key!r}, which is not among the {len(labels)} names or positions{hint}")


def listed(names: Sequence[Any], most: int = 6) -> str:
    """Names for a message."""
    shown = ", ".join(map(str, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"

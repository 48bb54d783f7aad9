"""Arrays and frames, and the ways to name structural zeros, as a Table."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.foundations.validation import (
    Floats,
    as_floats,
    as_frame,
    check_choice,
    check_finite,
    check_values,
    is_pandas,
    library_of,
    listed,
    position_of,
)
from bisector.models.table.table import Mask, Table

if TYPE_CHECKING:
    import pandas as pd

MOST_CELLS = 2**24
MOST_FACTORS = 32
COUNT_NAMES = ("count", "counts", "freq", "frequency")
MOST_NUMBERED_LEVELS, MOST_UNREPEATED_LEVELS = 20, 50


def read_table(
    counts: Any, count: Any, factors: Any, structural_zeros: Any, missing: str
) -> tuple[Table, list[str]]:
    """The table, and notes on how it was read."""
    check_choice("missing", missing, ("error", "drop"))
    if _is_data_array(counts):
        if factors is not None:
            raise TypeError("factors names the axes of an array, and an xarray names its own")
        counts, factors = counts.to_numpy(), {name: counts[name].to_index().tolist() for name in counts.dims}
    cells = _as_cells(counts)
    notes: list[str] = []
    if cells is None:
        if count is not None:
            raise TypeError("count names a column, but counts is not a data frame")
        table = _from_array(counts, factors)
    elif factors is not None:
        raise TypeError("factors names the axes of an array; of a frame, pass only the columns to use")
    else:
        table = _from_frame(*cells, count, missing, notes)
    if not table.counts.any():
        raise ValueError("all counts are 0")
    if not 1e-6 <= table.total <= 1e15:
        raise ValueError(f"the counts must add up to between 1e-6 and 1e15, not {table.total:g}")
    if structural_zeros is not None:
        table = replace(table, structural_zeros=_structural_mask(table, structural_zeros))
    return table, notes


def count_column(frame: pd.DataFrame) -> Any:
    """The one column whose name says that it holds counts, or None."""
    found = [name for name in frame.columns if str(name).strip().lower() in COUNT_NAMES]
    if len(found) > 1:
        raise ValueError(f"any of the columns {listed(found)} could hold the counts; name one as the count")
    return found[0] if found else None


def _is_data_array(values: Any) -> bool:
    return library_of(values) == "xarray" and hasattr(values, "to_series")


def _check_shape(shape: Sequence[int]) -> None:
    if len(shape) < 2:
        raise ValueError(f"a table needs at least 2 factors, but this has {len(shape)}")
    if len(shape) > MOST_FACTORS or math.prod(shape) > MOST_CELLS:
        raise ValueError(
            f"the table would have {len(shape)} factors and {math.prod(shape):,} cells, but the limits are "
            f"{MOST_FACTORS} and {MOST_CELLS:,}; leave out factors, or merge levels"
        )


def _checked_counts(name: str, values: Any) -> Floats:
    counts = as_floats(name, values)
    check_finite(name, counts)
    check_values(name, counts, counts >= 0, "must not be negative")
    return counts


def _from_array(values: Any, factors: Any) -> Table:
    _check_shape(np.shape(values))
    counts = np.array(_checked_counts("counts", values), order="C")
    names = list(range(counts.ndim) if factors is None else factors)
    if len(names) != counts.ndim or len(set(map(str, names))) != counts.ndim:
        raise ValueError(f"factors must give a different name to each of the {counts.ndim} axes")
    given = factors.values() if isinstance(factors, Mapping) else map(range, counts.shape)
    levels = [np.asarray(labels, object).tolist() for labels in given]
    for name, labels, size in zip(names, levels, counts.shape, strict=True):
        if len(labels) != size or len(set(labels)) != size:
            raise ValueError(f"factors must give {name!r} {size} different levels, not {listed(labels)}")
    return Table(names, levels, counts, np.zeros(counts.shape, bool))


def _as_cells(counts: Any) -> tuple[pd.DataFrame, Any] | None:
    """A frame, and its rows' counts if they came apart from it, as from value_counts or crosstab."""
    frame = as_frame(counts)
    if frame is not None and _is_cross_tabulation(frame):
        return _cross_tabulated_cells(frame)
    if frame is not None:
        indexed = frame.index.nlevels > 1 and frame.shape[1] == 1
        return (frame.reset_index() if indexed else frame), None
    if hasattr(getattr(counts, "index", None), "nlevels"):
        return counts.index.to_frame(index=False), counts
    return None


def _is_cross_tabulation(frame: pd.DataFrame) -> bool:
    return all(name is not None for name in [*frame.index.names, *frame.columns.names])


def _cross_tabulated_cells(frame: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    rows, columns = np.indices(frame.shape).reshape(2, -1)
    labels = [frame.index[rows].to_frame(index=False), frame.columns[columns].to_frame(index=False)]
    if any(len(part) > 2 and (part.iloc[-1] == "All").any() for part in labels):
        raise ValueError("the cross-tabulation has totals labelled 'All'; make it without margins")
    if set(labels[0]) & set(labels[1]):
        raise ValueError("the cross-tabulation's rows and columns need different names")
    return labels[0].join(labels[1]), frame.to_numpy().ravel()


def _from_frame(frame: pd.DataFrame, values: Any, count: Any, missing: str, notes: list[str]) -> Table:
    import pandas as pd

    if values is None and count is None and (count := count_column(frame)) is not None:
        notes.append(f"The column {count!r} was taken as the counts.")
    if values is None and count is not None and count is not False:
        count = frame.columns[position_of("count", count, list(frame.columns))]
        frame, values = frame.drop(columns=[count]), frame[count]
    name = "counts" if count is None else f"the count column {count!r}"
    weights = np.ones(len(frame)) if values is None else as_floats(name, values)
    absent = frame.isna().to_numpy()
    if missing == "error" and absent.any():
        row, column = np.argwhere(absent)[0]
        raise ValueError(
            f"counts has a missing value in column {frame.columns[column]!r}, row {row}; "
            "pass missing='drop' to leave out such rows"
        )
    dropped = (absent.any(axis=1) | np.isnan(weights)) & (missing == "drop")
    weights = _checked_counts(name, np.where(dropped, 0.0, weights))[~dropped]
    if dropped.any():
        notes.append(f"Rows with missing values were left out: {dropped.sum():,} of {len(frame):,}.")
        frame = frame[~dropped]
    if len(frame) == 0:
        raise ValueError(f"counts has no rows{' without missing values' if dropped.any() else ''}")
    columns = [pd.Categorical(column) for _, column in frame.items()]
    _refuse_measurements(frame, columns, unweighted=values is None and count is None)
    _refuse_identifiers(frame, columns, max(len(frame), weights.sum()))
    shape = [len(column.categories) for column in columns]
    _check_shape(shape)
    cells = np.ravel_multi_index([column.codes for column in columns], shape)
    counts = np.bincount(cells, weights, math.prod(shape)).astype(float).reshape(shape)
    levels = [column.categories.tolist() for column in columns]
    return Table(frame.columns.tolist(), levels, counts, np.zeros(shape, bool))


def _refuse_measurements(frame: pd.DataFrame, columns: Sequence[pd.Categorical], unweighted: bool) -> None:
    """Counts or measurements must not become a factor unnoticed."""
    for (name, column), labels in zip(frame.items(), columns, strict=True):
        levels = labels.categories
        if column.dtype.kind not in "iuf" or len(levels) < 3:
            continue
        like_counts = (
            unweighted and 3 * len(levels) > len(frame) and not frame.drop(columns=[name]).duplicated().any()
        )
        if like_counts or len(levels) > MOST_NUMBERED_LEVELS:
            raise ValueError(
                f"column {name!r} has {len(levels):,} different numbers in {len(frame):,} rows; if they are "
                "counts, name it as the count; if levels, make it a factor (categorical); else leave it out"
            )


def _refuse_identifiers(frame: pd.DataFrame, columns: Sequence[pd.Categorical], respondents: float) -> None:
    """A label that occurs once says nothing about association, and the cost grows with the labels' cube."""
    for name, column in zip(frame.columns, columns, strict=True):
        levels = np.count_nonzero(np.bincount(column.codes))
        if levels > MOST_UNREPEATED_LEVELS and (levels == len(frame) or 2 * levels > respondents):
            raise ValueError(
                f"column {name!r} has {levels:,} different labels in {len(frame):,} rows, too many for a "
                "factor; leave out an identifier, and group dates or times into a few periods"
            )


def _structural_mask(table: Table, given: Any) -> Mask:
    rules = _as_rules(table, given)
    if isinstance(rules, list | tuple) and all(isinstance(rule, Mapping) for rule in rules):
        mask = np.zeros(table.counts.shape, bool)
        for rule in rules:
            mask[np.ix_(*_matching_levels(table, rule))] = True
    else:
        mask = np.array(given)
        if mask.shape != table.counts.shape or not np.isin(mask, (0, 1)).all():
            raise ValueError(
                f"structural_zeros must be a boolean array of shape {table.counts.shape}, or dictionaries "
                "from factors to levels"
            )
        mask = np.ascontiguousarray(mask, bool)
    if len(filled := np.flatnonzero(mask & (table.counts > 0))):
        raise ValueError(
            f"{table.cell_name(filled[0])} is a structural zero, but its count is "
            f"{table.counts.flat[filled[0]]:g}; to leave the cell out of the model, set its count to 0"
        )
    return mask


def _as_rules(table: Table, given: Any) -> Any:
    """Whatever has labels, as dictionaries from factors to levels."""
    if isinstance(given, Mapping) and library_of(given) != "xarray":
        return [given]
    if _is_data_array(given):
        given = given.to_series()
    frame = as_frame(given)
    if frame is None and not is_pandas(given):
        return given
    if frame is None and None not in given.index.names:
        return _marked_cells(given.index.to_frame(index=False), given)
    if frame is not None and _is_cross_tabulation(frame):
        return _marked_cells(*_cross_tabulated_cells(frame))
    if frame is not None and any(name in table.factors or name in table.names for name in frame.columns):
        return frame.to_dict("records")
    raise ValueError(
        f"structural_zeros must name the factors ({listed(table.names)}): in the columns of a list of cells, "
        "or in the axes of a mask, as rename_axis does"
    )


def _marked_cells(cells: pd.DataFrame, marks: Any) -> list[dict[Any, Any]]:
    values = as_floats("structural_zeros", marks)
    check_values("structural_zeros", values, np.isin(values, (0, 1)), "must be True or False")
    return cells[values == 1].to_dict("records")


def _matching_levels(table: Table, rule: Mapping[Any, Any]) -> list[list[int]]:
    chosen = [list(range(size)) for size in table.counts.shape]
    for factor, wanted in rule.items():
        axis = table.axis("structural_zeros", factor)
        levels, wanted = table.levels[axis], wanted if isinstance(wanted, list | tuple | set) else [wanted]
        if unknown := [level for level in wanted if level not in levels]:
            raise ValueError(f"{factor!r} has no level {unknown[0]!r}; its levels are {listed(levels)}")
        chosen[axis] = [levels.index(level) for level in wanted]
    return chosen

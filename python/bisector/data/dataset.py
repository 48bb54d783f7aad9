"""A user's regression data, checked and coded."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bisector.data.coding import ArrayCoding, Coding, FrameCoding, check_complete
from bisector.data.formula.coding import ParsedFormula
from bisector.data.storage import Storage, as_storage, is_dask
from bisector.data.terms import Terms
from bisector.data.weights import KINDS, MEANINGS, kind_of, unit_of
from bisector.families import Family
from bisector.foundations.labels import in_name_order, match_rows
from bisector.foundations.saving import pickled
from bisector.foundations.validation import (
    Floats,
    Ints,
    as_floats,
    as_frame,
    as_vector,
    as_weights,
    check_choice,
    check_finite,
    check_rows,
    check_values,
    position_of,
)

if TYPE_CHECKING:
    import pandas as pd

_DROP_HINT = "; pass missing='drop' to leave out such rows"


@pickled("dataset")
@dataclass(frozen=True)
class Dataset:
    """X refers to the user's own array where it can. Only it may still hold values that are not finite."""

    X: Storage
    y: Floats
    weights: Floats
    offset: Floats | None
    family: Family
    intercept: bool
    coding: Coding
    terms: Terms
    kept: Ints
    classes: list[Any] | None
    source_rows: Ints  # where each row stood in the input
    n_source_rows: int
    n_missing: int = 0
    made_up: bool = False  # the rows only stand in for sums of squares and products
    row_labels: pd.Index | None = None  # of the input's rows
    weight_kind: str | None = None  # one of weights.MEANINGS, if weights were given
    weight_unit: float = 1.0  # a deviance or a dispersion times this is in the unit of the user's weights
    n_unexposed: int = 0

    @property
    def n(self) -> float:
        """The number of observations, for the criteria."""
        if self.weight_kind == "exposure":  # whose unit may be so large that they add up to almost nothing
            return max(float(self.weights.sum()), len(self.y))
        return float(len(self.y) if self.weight_kind == "precision" else self.weights.sum())

    @property
    def n_samples(self) -> float:
        """As it is reported."""
        return float(len(self.y) if self.weight_kind in ("precision", "sampling") else self.weights.sum())

    @cached_property
    def weights_repeat_rows(self) -> bool:
        counted = self.family.variance.observations(self.y, self.weights) == self.weights.sum()
        return self.weight_kind in (None, "frequency") and bool(counted)

    @property
    def repeats(self) -> Floats:
        """For how many independent residuals each row stands."""
        return self.weights if self.weights_repeat_rows else np.ones(len(self.y))

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.n_missing:
            notes.append(f"Rows left out for missing values: {self.n_missing:,}.")
        if self.n_unexposed:
            notes.append(f"Rows left out for having no weight or exposure: {self.n_unexposed:,}.")
        if self.weight_kind is not None and not self.made_up:
            notes.append(MEANINGS[self.weight_kind])
        return notes

    def normal_log_likelihood(self, repeated: float, responses: int = 1) -> float:
        """From the family's, which repeats each row's normalising constant by its weight."""
        if self.weight_kind != "precision":
            return repeated
        surplus = (self.weights.sum() - self.n) * np.log(2 * np.pi * (self.family.known_dispersion or 1))
        return repeated + responses * float(np.log(self.weights).sum() + surplus) / 2

    def reported(self, family: Family) -> Family:
        """With its dispersion in the unit of the user's weights."""
        return family.for_weights(self.weight_kind in (None, "frequency"), self.weight_unit)

    def with_weights(self, kind: str | None) -> Dataset:
        """On the scale that weights of this kind are fitted on."""
        unit = 1.0 if kind is None else unit_of(kind, self.family, self.weights)
        reported = self.weight_unit * unit if kind == "precision" else 1.0
        family = self.family.for_weights(kind in (None, "frequency"))
        return replace(
            self, family=family, weights=self.weights / unit, weight_kind=kind, weight_unit=reported
        )

    def offset_or_zeros(self) -> Floats:
        return np.zeros(len(self.y)) if self.offset is None else self.offset

    def require_rows(self) -> None:
        if self.made_up:
            raise ValueError("this needs the rows, and a path from X'X has none")

    def subset(self, rows: Ints) -> Dataset:
        self.require_rows()
        offset = None if self.offset is None else self.offset[rows]
        y, weights, source = self.y[rows], self.weights[rows], self.source_rows[rows]
        part = replace(self, X=self.X.rows(rows), y=y, weights=weights, offset=offset, source_rows=source)
        return part.with_weights(self.weight_kind)

    def mean_deviance(self) -> Callable[[Floats, Floats], float]:
        """As a function of the intercept and the coefficients, so that workers are sent the response once."""
        total = self.X.summed(_deviance, self.y, self.weights, self.offset_or_zeros())
        weight = float(self.weights.sum())
        return lambda intercept, coef: float(total(self.family, intercept, coef)) / weight

    def fingerprint(self) -> Floats:
        return self.X.fingerprint()

    def check_unchanged(self, fingerprint: Floats) -> None:
        if not np.array_equal(self.fingerprint(), fingerprint):
            raise ValueError("X has been changed in place since the path was computed; pass a copy of it")

    def check_column(self, column: int) -> None:
        values = np.zeros((self.n_source_rows, 1))
        values[self.source_rows] = self.X.columns(np.array([column]))
        check_finite(
            "X",
            values,
            [column if isinstance(self.coding, ArrayCoding) else self.coding.column_names[column]],
        )


def _deviance(
    X: Storage, y: Floats, weights: Floats, offset: Floats, family: Family, intercept: Floats, coef: Floats
) -> float:
    used = np.flatnonzero(coef.any(axis=tuple(range(1, coef.ndim))))
    eta = X.times(used, coef[used]) + intercept
    return family.deviance(y, (eta.T + offset.T).T, weights)


def make_dataset(
    X: Any,
    y: Any,
    family: Family,
    *,
    formula: str | None = None,
    groups: Any = None,
    keep: Any = None,
    sample_weight: Any = None,
    weight_kind: str = "auto",
    offset: Any = None,
    fit_intercept: bool = True,
    missing: str = "error",
) -> Dataset:
    check_choice("missing", missing, ("error", "drop"))
    check_choice("weight_kind", weight_kind, KINDS)
    named = [value for value in (y, sample_weight, offset) if isinstance(value, str)]
    X, row_labels, (y, sample_weight, offset) = read_rows(X, y=y, sample_weight=sample_weight, offset=offset)
    frame, parsed = as_frame(X), None
    if formula is not None:
        parsed = _parse(formula, frame, named, y, groups, fit_intercept)
        y, fit_intercept = (y if parsed.left is None else parsed.response(frame)), parsed.intercept
    if frame is not None:
        frame = _candidates(frame, named, parsed)
    if y is None:
        raise ValueError("y is needed, unless the formula has a left side")
    table = as_storage(X) if frame is None else frame
    total = len(table)
    if total == 0:
        raise ValueError("X has no rows")
    response, classes = family.encode(y, total)
    shift = None if offset is None else as_offset(offset, total, family.predictors(response), classes)
    given = [
        response,
        shift,
        None if isinstance(sample_weight, Real | None) else as_vector("sample_weight", sample_weight, total),
    ]
    complete = _complete_rows(table, given) if missing == "drop" else np.ones(total, bool)
    weights = as_weights(
        "sample_weight", sample_weight if given[2] is None else np.where(complete, given[2], 0), total
    )
    unexposed = complete & _unexposed(family, response, weights, shift)
    for name, values in [("y", response), ("offset", shift)]:
        if values is not None:
            excused = ~complete | (unexposed & ~(np.inf == values.T))
            check_finite(name, np.where(excused, 0, values.T).T)
    family.check(response)
    rows = np.flatnonzero(complete & ~unexposed)
    if len(rows) == 0:
        raise ValueError("no row has any exposure")
    coding, matrix = _code(table, rows, parsed, bool(fit_intercept), missing)
    terms = coding.terms()
    grouped = terms if groups is None else terms.grouped(in_name_order("groups", groups, terms.labels))
    kind = None if sample_weight is None else kind_of(weight_kind, family, response[rows], weights[rows])
    return Dataset(
        matrix,
        response[rows],
        weights[rows],
        None if shift is None else shift[rows],
        family,
        bool(fit_intercept),
        coding,
        grouped,
        kept_terms(keep, terms, grouped),
        classes,
        rows,
        total,
        int(total - complete.sum()),
        row_labels=row_labels,
        n_unexposed=int(unexposed.sum()),
    ).with_weights(kind)


def _unexposed(family: Family, y: Floats, weights: Floats, offset: Floats | None) -> NDArray[np.bool_]:
    """The rows with a weight of 0, or with the logarithm of 0 as their offset and no event."""
    if offset is None or offset.ndim > 1 or not np.isneginf(offset).any():
        return weights == 0
    none, eventless = np.isneginf(offset), family.variance.at_ends(y)[0]
    rule = "must be finite, unless the row has no event (it is log(0), which means no exposure)"
    check_values("offset", offset, ~none | eventless | (weights == 0), rule)
    return (weights == 0) | none


def read_rows(X: Any, **arguments: Any) -> tuple[Any, pd.Index | None, list[Any]]:
    """`match_rows`, for arguments that may also be lazy, or the names of X's columns."""
    computed = {name: value.compute() if is_dask(value) else value for name, value in arguments.items()}
    X, labels, values = match_rows(X, **computed)
    return X, labels, [_looked_up(name, value, X) for name, value in zip(arguments, values, strict=True)]


def _looked_up(name: str, value: Any, X: Any) -> Any:
    if not isinstance(value, str):
        return value
    frame = as_frame(X)
    if frame is None:
        raise ValueError(f"{name} is the column name {value!r}, but X is not a pandas or polars frame")
    return frame.iloc[:, position_of(name, value, list(frame.columns))]


def as_offset(offset: Any, rows: int, predictors: int = 1, classes: list[Any] | None = None) -> Floats:
    """One number per row, or one per row and linear predictor. `classes` names the predictors."""
    if predictors > 1 and classes is not None and np.shape(offset)[1:] == (predictors,):
        offset = in_name_order("offset", offset, classes, axis=1)
    values = np.full(rows, float(offset)) if isinstance(offset, Real) else as_floats("offset", offset)
    if predictors > 1 and values.shape[1:] == (predictors,):
        check_rows("offset", values, rows)
        return values
    return as_vector("offset", values, rows)


def _parse(formula: str, frame: Any, named: list[str], y: Any, groups: Any, intercept: bool) -> ParsedFormula:
    if frame is None:
        raise TypeError("a formula needs X to be a pandas or polars frame")
    if groups is not None:
        raise ValueError("groups cannot be given with a formula, whose terms are the groups")
    parsed = ParsedFormula(formula, frame, intercept, taken=named)
    if parsed.left is not None and y is not None:
        raise ValueError("the response is given twice: as y, and on the left of the formula")
    return parsed


def _candidates(frame: pd.DataFrame, named: list[str], parsed: ParsedFormula | None) -> pd.DataFrame:
    """A column that an argument names is no candidate, unless the formula names it too."""
    if parsed is not None:
        return frame[parsed.inputs]
    return frame.drop(columns=named) if named else frame


def _complete_rows(table: Any, others: list[Floats | None]) -> NDArray[np.bool_]:
    gaps = table.incomplete_rows() if isinstance(table, Storage) else table.isna().to_numpy().any(axis=1)
    for values in others:
        if values is not None:
            check_rows("y", values, len(gaps))
            gaps = gaps | np.isnan(values).reshape(len(gaps), -1).any(axis=1)
    if gaps.all():
        raise ValueError("every row has a missing value")
    return ~gaps


def _code(
    table: Any, rows: Ints, parsed: ParsedFormula | None, intercept: bool, missing: str
) -> tuple[Coding, Storage]:
    if isinstance(table, Storage):
        return ArrayCoding(table.shape[1]), table if len(rows) == len(table) else table.rows(rows)
    if missing == "error":
        check_complete(table, _DROP_HINT)
    frame = table if len(rows) == len(table) else table.iloc[rows]
    if parsed is not None:
        return parsed.code(frame)
    coding = FrameCoding.of(frame, intercept)
    return coding, coding.transform(frame)


def kept_terms(keep: Any, terms: Terms, grouped: Terms) -> Ints:
    """A kept column keeps its whole term, and a kept interaction all that it contains."""
    keys = (
        [] if keep is None else keep if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    )
    kept = []
    for key in keys:
        if isinstance(key, str) and key not in terms.labels and key in grouped.names:
            kept.append(grouped.names.index(key))
        else:
            columns = terms.columns([position_of("keep", key, terms.labels)])
            kept.extend(grouped.of_column[columns])
    return grouped.with_contained(kept)

"""Finding columns that add nothing, without the full model's Gram matrix."""

from __future__ import annotations

import numpy as np

from bisector.data.dataset import Dataset
from bisector.data.rank import RANK_TOLERANCE, rank_revealing_factor
from bisector.data.standardised import Standardised
from bisector.data.terms import Terms
from bisector.foundations.validation import Ints, listed


def distinct_rows(data: Dataset, matrix: Standardised) -> int:
    """So that repeating a row counts the same as weighting it."""
    return int(row_kinds(data, matrix).max()) + 1


def row_kinds(data: Dataset, matrix: Standardised) -> Ints:
    """A number per row, which its copies share. Rows are told apart by a random projection."""
    generator = np.random.default_rng(0)
    columns = np.arange(1, 1 + len(matrix.centres))
    signatures = matrix.times(columns, generator.standard_normal((len(columns), 1)))[:, 0]
    responses = np.column_stack([data.y, data.offset_or_zeros()])
    rows = np.column_stack([signatures.astype(np.float32), responses])
    return np.unique(rows, axis=0, return_inverse=True)[1].ravel()


def proportional_columns(matrix: Standardised, columns: Ints) -> Ints:
    """Those that are a multiple of one that comes earlier in `columns`, up to a shift."""
    rows = len(matrix.weights)
    probe = np.random.default_rng(0).standard_normal((rows, 1)) / np.sqrt(rows)
    signatures = np.abs(matrix.transposed_times(columns + 1, probe)[:, 0])
    order = np.argsort(signatures, kind="stable")
    breaks = np.flatnonzero(np.diff(signatures[order]) > 1e-10) + 1
    starts, ends = np.append(0, breaks), np.append(breaks, len(order))
    repeated = []
    for start, end in zip(starts[ends - starts > 1], ends[ends - starts > 1], strict=True):
        alike = columns[np.sort(order[start:end])]
        while len(alike) > 1:
            correlations = matrix.gram_column(alike[1:] + 1, alike[0] + 1) / matrix.weights.sum()
            same = 1 - correlations**2 <= RANK_TOLERANCE
            repeated.extend(alike[1:][same])
            alike = alike[1:][~same]
    return np.array(repeated, np.intp)


def aliased_within_terms(matrix: Standardised, terms: Terms) -> Ints:
    """Those that depend on their own term's earlier columns, and on the terms that it contains."""
    aliased: list[int] = []
    for term in np.union1d(np.flatnonzero(terms.sizes > 1), list(terms.contains)).astype(int).tolist():
        columns = terms.columns([*terms.contains.get(term, ()), term])
        dependent = rank_revealing_factor(matrix.gram(columns + 1), matrix.runtime).dependent
        aliased.extend(column for column in columns[dependent] if terms.of_column[column] == term)
    return np.array(aliased, np.intp)


def aliased_names(data: Dataset, terms: Terms) -> list[str]:
    return [data.coding.column_names[column] for column in np.flatnonzero(terms.of_column < 0)]


def aliasing_notes(data: Dataset, terms: Terms) -> list[str]:
    names = listed(aliased_names(data, terms))
    return [f"Given coefficient 0, as constant or aliased with earlier columns: {names}."] if names else []

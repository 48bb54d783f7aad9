"""The parameters of a log-linear model, and the table as the core sees it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bisector import _core
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, Ints
from bisector.models.table.table import Mask, Table, Term, margin

# Of a pivot in the 0/1 design's Gram matrix, relative to its diagonal entry.
RANK_TOLERANCE = 1e-9


def used_levels(table: Table) -> list[Ints]:
    return [np.flatnonzero(margin(table.counts, [axis])) for axis in range(table.counts.ndim)]


def parameter_totals(used: Sequence[Ints]) -> Ints:
    """Entry h counts the parameters of the model with all interactions of up to h factors."""
    by_order = np.ones(1, np.intp)
    for levels in used:
        by_order = np.convolve(by_order, [1, len(levels) - 1])
    return np.cumsum(np.trim_zeros(by_order, "b"))


def subterms(term: Term, largest: int) -> list[Term]:
    """By size, and then in the factors' order."""
    return [part for size in range(largest + 1) for part in itertools.combinations(term, size)]


@pickled("table coding")
@dataclass(frozen=True, eq=False)
class Coding:
    """The core works on the used levels alone. It names a parameter by the cell that has the parameter's
    levels, and the baseline of every other factor.
    """

    table: Table
    used: list[Ints]
    terms: dict[Term, Ints]  # each one's coordinates of theta
    cells: Ints  # one per coordinate

    @classmethod
    def of(cls, table: Table, used: list[Ints], terms: Iterable[Term]) -> Coding:
        shape = [len(levels) for levels in used]
        offsets = [
            [level * math.prod(shape[axis + 1 :]) for level in range(1, size)]
            for axis, size in enumerate(shape)
        ]
        cells: list[int] = []
        coordinates = {}
        for term in terms:
            first = len(cells)
            cells += map(sum, itertools.product(*(offsets[axis] for axis in term)))
            coordinates[term] = np.arange(first, len(cells))
        return cls(table, used, coordinates, np.array(cells))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(levels) for levels in self.used)

    @property
    def main_effects(self) -> int:
        """How many coordinates come before the interactions'. The intercept is the first."""
        return 1 + sum(self.shape) - len(self.shape)

    def compact(self, values: np.ndarray) -> np.ndarray:
        """From the user's shape to the core's cells."""
        return (values if values.shape == self.shape else values[np.ix_(*self.used)]).ravel()

    def expand(self, values: np.ndarray) -> np.ndarray:
        """Back again, with zeros at the unused levels."""
        if self.shape == self.table.counts.shape:
            return values.reshape(self.shape)
        result = np.zeros(self.table.counts.shape, values.dtype)
        result[np.ix_(*self.used)] = values.reshape(self.shape)
        return result

    @property
    def counts(self) -> Floats:
        return self.compact(self.table.counts)

    @property
    def possible(self) -> Mask:
        return ~self.compact(self.table.structural_zeros)

    def parameter(self, coordinate: int) -> tuple[Term, list[int]]:
        """Its term, and the positions of its levels in the user's table."""
        place = np.unravel_index(self.cells[coordinate], self.shape)
        term = tuple(axis for axis, level in enumerate(place) if level)
        return term, [int(self.used[axis][place[axis]]) for axis in term]

    def terms_of(self, coordinates: Ints) -> set[Term]:
        """Those that have any of the coordinates."""
        chosen = set(coordinates.tolist())
        return {term for term, own in self.terms.items() if not chosen.isdisjoint(own.tolist())}

    def parameter_name(self, coordinate: int) -> str:
        return self.table.level_names(*self.parameter(coordinate))

    def model(self, counts: Floats, support: Mask, coordinates: Ints | None = None) -> _core.LogLinear:
        """With only these coordinates, if given. Cells outside the support have mean 0."""
        cells = self.cells if coordinates is None else self.cells[coordinates]
        return _core.LogLinear(self.shape, cells, counts, np.flatnonzero(~support))

    def independent(self, coordinates: Ints, support: Mask, runtime: Runtime) -> Mask:
        """Which of the coordinates do something, on these cells, that the earlier ones cannot."""
        result = np.ones(len(coordinates), bool)
        if not support.all():
            model = self.model(np.zeros(len(support)), support, coordinates)
            everything = np.arange(len(coordinates))
            gram = model.factor_information(0.0 * everything, everything, runtime, 0.0, RANK_TOLERANCE)
            result[gram.dependent] = False
        return result

    def start(self, counts: Floats, support: Mask, coordinates: Ints) -> Floats:
        """The MLE of independence if that is at hand, and otherwise equal means."""
        theta = np.zeros(len(self.cells))
        theta[0] = math.log(counts.sum() / support.sum())
        if support.all():
            theta[0], rest = math.log(counts.sum()), counts / counts.sum()
            for axis, size in enumerate(self.shape):
                rows = rest.reshape(size, -1)
                logs, rest = np.log(np.maximum(rows.sum(axis=1), 1e-300)), rows.sum(axis=0)
                theta[0] += logs[0]
                theta[self.terms.get((axis,), [])] = logs[1:] - logs[0]
        return theta[coordinates]

"""A checked table of counts, and the names of its parts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from string import ascii_letters
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, position_of

if TYPE_CHECKING:
    import pandas as pd

Mask: TypeAlias = NDArray[np.bool_]
# The axes of an interaction's factors, in increasing order. The intercept has none.
Term: TypeAlias = tuple[int, ...]

LETTERS = ascii_letters.swapcase()


@saved("table")
@dataclass(frozen=True, eq=False)
class Table:
    """One axis per factor. Factors without a name are labelled by position, and shown as A, B, C..."""

    factors: list[Any]
    levels: list[list[Any]]
    counts: Floats
    structural_zeros: Mask

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    @property
    def names(self) -> list[str]:
        unnamed = self.factors == list(range(len(self.factors)))
        return list(LETTERS[: len(self.factors)]) if unnamed else [str(factor) for factor in self.factors]

    def axis(self, argument: str, factor: Any) -> int:
        if factor not in self.factors and factor in self.names:
            return self.names.index(factor)
        return position_of(argument, factor, self.factors)

    def term(self, argument: str, term: Any) -> Term:
        """From a factor, a sequence of them, or text such as "a:b" or "AB"."""
        if isinstance(term, str) and term not in self.names:
            term = list(term) if set(term) <= set(self.names) else [part.strip() for part in term.split(":")]
        factors = term if isinstance(term, Iterable) and not isinstance(term, str) else [term]
        return tuple(sorted({self.axis(argument, factor) for factor in factors}))

    def term_name(self, term: Term) -> str:
        names = self.names
        return ":".join(names[axis] for axis in term)

    def bracketed(self, terms: Iterable[Term]) -> str:
        names = self.names
        separator = "" if all(len(name) == 1 for name in names) else ":"
        return "".join(f"[{separator.join(names[axis] for axis in term)}]" for term in terms)

    def level_names(self, term: Term, levels: Sequence[int]) -> str:
        """A parameter's or a cell's name."""
        names = self.names
        parts = (f"{names[axis]}[{self.levels[axis][i]}]" for axis, i in zip(term, levels, strict=True))
        return ":".join(parts) or "Intercept"

    def cell_name(self, cell: int) -> str:
        place = np.unravel_index(cell, self.counts.shape)
        return self.level_names(tuple(range(self.counts.ndim)), [int(level) for level in place])

    def frame(self, **columns: NDArray[Any]) -> pd.DataFrame:
        """One row per cell, from arrays shaped like the counts."""
        import pandas as pd

        index = pd.MultiIndex.from_product(self.levels, names=self.names)
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)


def margin(values: Floats, axes: Sequence[int]) -> Floats:
    """Sums over the other axes. The result has these axes, in the order given."""
    moved = np.moveaxis(values, axes, range(len(axes)))
    return moved.reshape(*moved.shape[: len(axes)], -1).sum(axis=-1)


def deviance_terms(counts: Floats, fitted: Floats) -> Floats:
    """Each cell's part of G2."""
    positive = counts > 0
    parts = fitted - counts
    parts[positive] += counts[positive] * np.log(counts[positive] / fitted[positive])
    return 2 * np.maximum(parts, 0)


def pearson_residuals(counts: Floats, fitted: Floats) -> Floats:
    return np.divide(counts - fitted, np.sqrt(fitted), out=np.zeros(counts.shape), where=fitted > 0)


def conditional_association(counts: Floats, first: int, second: int) -> float:
    """The root of G2 / n, for the independence of two factors given all others."""
    slices = np.moveaxis(counts, (first, second), (0, 1))
    slices = slices.reshape(*slices.shape[:2], -1)
    rows, totals = slices.sum(axis=1), slices.sum(axis=(0, 1))
    shares = np.divide(rows, totals, out=np.zeros(rows.shape), where=totals > 0)
    return float(np.sqrt(deviance_terms(slices, shares[:, None] * slices.sum(axis=0)).sum() / totals.sum()))

"""How the columns of a design make up terms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bisector.foundations.saving import pickled
from bisector.foundations.validation import Ints


def other_than(terms: Ints, others: Ints) -> Ints:
    """Sorted, like np.setdiff1d, whose hashing would be a large part of a fit with very many columns."""
    present = np.bincount(terms)
    present[others[others < len(present)]] = 0
    return np.flatnonzero(present)


@pickled("terms")
@dataclass(frozen=True)
class Terms:
    """Terms are numbered as their first columns come. A column that is set aside belongs to term -1."""

    labels: list[Any]
    names: list[str]
    of_column: Ints
    # For each interaction: how many variables it has, and the terms made of some of those.
    degrees: dict[int, int] = field(default_factory=dict)
    contains: dict[int, list[int]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.of_column[self.of_column >= 0], minlength=len(self))

    @cached_property
    def _by_term(self) -> tuple[Ints, Ints]:
        columns = np.argsort(self.of_column, kind="stable")[np.count_nonzero(self.of_column < 0) :]
        return columns, np.cumsum(self.sizes) - self.sizes

    def columns(self, terms: Sequence[int] | Ints) -> Ints:
        """These terms' columns, term by term."""
        columns, first = self._by_term
        chosen = np.asarray(terms, np.intp)
        sizes = self.sizes[chosen]
        return columns[np.repeat(first[chosen] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())]

    def split(self, values: Ints, terms: Ints, width: int = 1) -> list[Ints]:
        """Cuts what is laid out like columns(terms), with `width` entries a column, into one piece a term."""
        ends = (np.cumsum(self.sizes[terms]) * width).tolist()
        return [values[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def without(self, columns: Sequence[int] | Ints) -> Terms:
        if len(columns) == 0:
            return self
        of_column = self.of_column.copy()
        of_column[columns] = -1
        return replace(self, of_column=of_column)

    def present(self, terms: Ints | None = None) -> Ints:
        """Those that have a column left."""
        return np.flatnonzero(self.sizes) if terms is None else terms[self.sizes[terms] > 0]

    def with_contained(self, terms: Iterable[int]) -> Ints:
        chosen = {int(term) for term in terms}
        return np.array(sorted(chosen.union(*(self.contains.get(term, ()) for term in chosen))), np.intp)

    def stages(self, terms: Ints) -> list[Ints]:
        """Split by degree, the highest first."""
        degrees = np.ones(len(self), np.intp)
        degrees[list(self.degrees)] = list(self.degrees.values())
        return [
            terms[degrees[terms] == degree] for degree in np.flatnonzero(np.bincount(degrees[terms]))[::-1]
        ]

    def grouped(self, groups: Sequence[Any]) -> Terms:
        """Merges the terms that have the same entry in `groups`."""
        labels = np.asarray(groups, object)
        if labels.shape != (len(self),):
            raise ValueError(
                f"groups needs one label for each of the {len(self)} columns, not shape {labels.shape}"
            )
        numbers: dict[Any, int] = {}
        for column, label in enumerate(labels):
            if label is None or label != label:
                raise ValueError(f"groups has no label for column {self.labels[column]!r}")
            numbers.setdefault(label.item() if isinstance(label, np.generic) else label, len(numbers))
        group_of = np.array([numbers[label] for label in labels], np.intp)
        return Terms(list(numbers), [str(label) for label in numbers], group_of[self.of_column])

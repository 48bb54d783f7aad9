"""What the average assumes of each term, before it has seen the response."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bisector import _core
from bisector.data.dataset import Dataset
from bisector.data.rank import RANK_TOLERANCE
from bisector.data.standardised import Standardised
from bisector.data.terms import Terms, other_than
from bisector.foundations.labels import in_name_order
from bisector.foundations.validation import Floats, Ints, as_floats, check_values, position_of

# A column's variance may rest on a few rows, as a rare word's does. Its effect is then expected to explain
# less, by this power of its kurtosis. At 1 a rare indicator would have a common one's coefficient, and at 0
# its gain.
KURTOSIS_POWER = 0.5
# In units of the noise. It leaves a kept term free, but finite if it separates the response.
_KEPT_VARIANCE = {"normal": 1e10, "other": 1e4}


def read_prior(prior: Any, terms: Terms) -> Floats | None:
    """One weight per term. A dict need name only those whose weight is not 1."""
    if prior is None:
        return None
    weights = np.ones(len(terms))
    if isinstance(prior, Mapping):
        weights[[position_of("prior", key, terms.labels) for key in prior]] = as_floats(
            "prior", [*prior.values()]
        )
    else:
        weights = as_floats("prior", in_name_order("prior", prior, terms.labels))
    if weights.shape != (len(terms),):
        raise ValueError(
            f"prior needs one weight for each of the {len(terms):,} terms, not shape {weights.shape}"
        )
    check_values("prior", weights, (weights >= 0) & (weights < np.inf), "must be finite and not negative")
    return weights


@dataclass(frozen=True)
class Prior:
    """The terms of one column, then the others. Coefficients are a basis times independent numbers."""

    terms: Terms  # without those that can have no effect
    numbers: Ints
    singles: Ints  # their columns
    blocks: list[tuple[Ints, Floats]]  # columns and basis
    variances: Floats
    weights: Floats  # infinite for a kept term

    @classmethod
    def of(cls, data: Dataset, matrix: Standardised, weights: Floats) -> Prior:
        wanted = (
            data.terms.with_contained(np.append(np.flatnonzero(weights), data.kept))
            if not weights.all()
            else None
        )
        terms = data.terms.without(matrix.constant)
        if wanted is not None:
            terms = terms.without(terms.columns(other_than(terms.present(), wanted)))
        is_single = terms.sizes == 1
        is_single[list(terms.contains)] = False
        singles = np.flatnonzero(is_single)
        bases = {term: _basis(matrix, terms, term) for term in other_than(terms.present(), singles).tolist()}
        blocks = {term: block for term, block in bases.items() if block[1].size}
        numbers = np.append(singles, list(blocks)).astype(np.intp)
        fourths = data.X.fourth_powers(data.weights, matrix.centres, matrix.spreads, matrix.runtime)
        kurtoses = fourths[terms.columns(singles)] / data.weights.sum() * (not data.made_up)
        sizes = np.array([basis.shape[1] for _, basis in blocks.values()], float)
        variances = np.append(np.maximum(kurtoses / 3, 1) ** -KURTOSIS_POWER, sizes**-0.5)
        # However many the interactions of a degree, together they weigh no more than the main effects.
        degrees = np.ones(len(terms), np.intp)
        degrees[list(terms.degrees)] = list(terms.degrees.values())
        counts = np.bincount(degrees[numbers], minlength=2)
        weights = np.maximum(weights[numbers], 1e-9 * weights.max(initial=0) or 1)
        weights = weights * np.minimum(1, max(counts[1], 1) / counts[degrees[numbers]])
        if (free := ~np.isin(numbers, data.kept)).any():
            variances, weights = variances / variances[free].mean(), weights / weights[free].mean()
        variances[~free], weights[~free] = (
            _KEPT_VARIANCE["normal" if data.family.traits.is_normal else "other"],
            np.inf,
        )
        return cls(terms, numbers, terms.columns(singles), list(blocks.values()), variances, weights)

    @property
    def is_kept(self) -> Any:
        return np.isinf(self.weights)

    @property
    def n_candidates(self) -> int:
        return int(np.count_nonzero(~self.is_kept))

    @property
    def sizes(self) -> Ints:
        return np.array([*[1] * len(self.singles), *(basis.shape[1] for _, basis in self.blocks)], np.intp)

    def in_core(self) -> _core.averaging.PriorTerms:
        blocks = [_core.averaging.Block(*block) for block in self.blocks]
        return _core.averaging.PriorTerms(self.singles, blocks, self.variances, self.weights)

    def expand(self, values: Floats) -> Floats:
        """From the independent numbers, by predictors, to the coefficients of the user's columns."""
        table, first = np.zeros((len(self.terms.of_column), values.shape[1])), len(self.singles)
        table[self.singles] = values[:first]
        for columns, basis in self.blocks:
            table[columns] += basis @ values[first : first + basis.shape[1]]
            first += basis.shape[1]
        return table

    def gather(self, table: Floats) -> Floats:
        """The transpose of `expand`."""
        return np.vstack([table[self.singles], *(basis.T @ table[columns] for columns, basis in self.blocks)])


def _basis(matrix: Standardised, terms: Terms, term: int) -> tuple[Ints, Floats]:
    """Orthonormal directions for what the term adds to those that it contains, so that no coding matters."""
    columns = terms.columns([*terms.contains.get(term, ()), term])
    factor = _core.Cholesky(matrix.gram(columns + 1) / matrix.weights.sum(), matrix.runtime, RANK_TOLERANCE)
    own = other_than(
        np.arange(len(columns) - terms.sizes[term], len(columns)), np.array(factor.dependent, np.intp)
    )
    return columns, factor.inverse_factor[own].T

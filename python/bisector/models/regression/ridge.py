"""The ridge penalty: the variance of each term's contribution to the linear predictor."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bisector.data.standardised import Standardised
from bisector.data.terms import Terms, other_than
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, Ints


@pickled("penalty")
@dataclass(frozen=True)
class Penalty:
    """The symmetric matrix ridge * P, as a list of P's entries over theta's coordinates."""

    ridge: float
    rows: Ints
    cols: Ints
    values: Floats
    size: int

    def with_ridge(self, ridge: float) -> Penalty:
        return replace(self, ridge=ridge)

    def within(self, free: Ints) -> Penalty:
        inside = np.zeros(self.size, bool)
        inside[free] = True
        entries = inside[self.rows] & inside[self.cols]
        return replace(self, rows=self.rows[entries], cols=self.cols[entries], values=self.values[entries])

    def times(self, theta: Floats) -> Floats:
        return self.ridge * np.bincount(self.rows, self.values * theta[self.cols], self.size).astype(float)

    def at(self, theta: Floats) -> float:
        """Twice what it adds to the loss."""
        return self.ridge * float((self.values * theta[self.rows] * theta[self.cols]).sum())

    def added_to(self, information: Floats, free: Ints) -> Floats:
        inside, places = self.within(free), np.zeros(self.size, np.intp)
        places[free] = np.arange(len(free))
        result = information.copy(order="F")
        result[places[inside.rows], places[inside.cols]] += self.ridge * inside.values
        return result

    def dense(self, free: Ints) -> Floats:
        return self.added_to(np.zeros((len(free), len(free))), free)


def unit_penalty(matrix: Standardised, terms: Terms, chosen: Ints, width: int) -> Penalty:
    """P for the chosen terms. Each column has `width` coordinates, one per class or response."""
    chosen = terms.present(chosen)
    linked = terms.present(terms.with_contained(term for term in terms.contains if term in chosen))
    free = other_than(chosen, linked)
    singles = terms.columns(free[terms.sizes[free] == 1]) + 1
    blocks = [
        (c, matrix.gram(c) / matrix.weights.sum())
        for c in (terms.columns([t]) + 1 for t in free[terms.sizes[free] > 1])
    ]
    if len(linked):
        blocks.append((terms.columns(linked) + 1, _hierarchical(matrix, terms, linked)))
    rows, cols, values = [singles], [singles], [np.ones(len(singles))]
    for columns, block in blocks:
        i, j = np.nonzero(block)
        rows.append(columns[i])
        cols.append(columns[j])
        values.append(block[i, j])
    return Penalty(
        1.0,
        (np.concatenate(rows)[:, None] * width + np.arange(width)).ravel(),
        (np.concatenate(cols)[:, None] * width + np.arange(width)).ravel(),
        np.repeat(np.concatenate(values), width),
        (1 + len(terms.of_column)) * width,
    )


def _hierarchical(matrix: Standardised, terms: Terms, linked: Ints) -> Floats:
    """An interaction contributes only what the terms inside it cannot, and the rest counts as theirs."""
    covariance = matrix.gram(terms.columns(linked) + 1) / matrix.weights.sum()
    places = dict(zip(linked.tolist(), terms.split(np.arange(len(covariance)), linked), strict=True))
    # The columns are (their residuals) @ mixing, so mixing @ theta are the residuals' coefficients.
    mixing, variances = np.eye(len(covariance)), np.zeros_like(covariance)
    for term in sorted(places, key=lambda term: terms.degrees.get(term, 1)):
        own = places[term]
        inside = [places[other] for other in terms.contains.get(term, ()) if other in places]
        block = covariance[np.ix_(own, own)]
        if inside:
            inner = np.concatenate(inside)
            cross = covariance[np.ix_(inner, own)]
            slopes = np.linalg.lstsq(covariance[np.ix_(inner, inner)], cross, rcond=1e-12)[0]
            mixing[np.ix_(inner, own)] = mixing[np.ix_(inner, inner)] @ slopes
            block = block - cross.T @ slopes
        variances[np.ix_(own, own)] = block
    return mixing.T @ variances @ mixing

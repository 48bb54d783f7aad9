"""The polytope of information matrices, and the equations among a Rasch model's intensities."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bisector.design.model import whole_number
from bisector.design.rasch import RaschModel, braces
from bisector.foundations.saving import pickled

MOST_ENTRIES = 10**8
MOST_RULES_IN_PAIRS = 10


def information_vertices(k: int, order: int, beta: ArrayLike) -> np.ndarray:
    """The vertices of the polytope of all designs' information matrices.

    They are the matrices of the one-point designs. Those lie on different extreme rays of the cone of
    positive semidefinite matrices, so none is a mixture of the others.

    Returns
    -------
    ndarray of shape (2**k, p, p)
        Entry x is for the point that has rule i switched on where x has the bit 2**i. At order 0 all the
        points are alike, and there is one vertex.
    """
    model = RaschModel(k, order, beta)
    count = 2**k if order else 1
    if count * len(model.beta) ** 2 > MOST_ENTRIES:
        raise ValueError(f"the vertices would have over {MOST_ENTRIES:,} entries")
    return np.array([model.information(point[None]) for point in model.points(np.arange(count))])


@pickled("design.Binomial")
@dataclass(frozen=True, repr=False)
class Binomial:
    """The product of the intensities at the points `left` equals that at `right`.

    Each point is the tuple of the names of the rules that it switches on.
    """

    left: tuple[tuple[str, ...], ...]
    right: tuple[tuple[str, ...], ...]

    def __repr__(self) -> str:
        sides = (self.left, self.right)
        return " = ".join("*".join(f"lambda{braces(point)}" for point in side) for side in sides)


def binomial_equations(k: int, order: int, *, names: Sequence[str] | None = None) -> list[Binomial]:
    """Equations that generate all those which the intensities satisfy at every beta.

    Without interactions (order 1, at most 10 rules) there is one for each two points of which neither
    contains the other: their product equals that of their intersection and their union. At order k - 1
    there is just one: the product over the points with an even number of rules equals that over the rest.
    At order k there is none. Other orders have no closed form, and raise ValueError.
    """
    model = RaschModel(k, order, names=names)
    if order == k:
        return []
    if order not in (1, k - 1):
        raise ValueError(f"the equations have a closed form only at order 1 and order k - 1, not at {order}")
    if order == 1:
        whole_number(k, "k", 1, MOST_RULES_IN_PAIRS)
    points = [model.rules_in(mask) for mask in range(2**k)]
    if order == k - 1:
        even, odd = (tuple(point for point in points if len(point) % 2 == parity) for parity in (0, 1))
        return [Binomial(even, odd)]
    return [
        Binomial((points[x & y], points[x | y]), (points[x], points[y]))
        for x, y in itertools.combinations(range(2**k), 2)
        if x & y != x
    ]

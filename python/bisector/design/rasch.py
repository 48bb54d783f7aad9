"""The Rasch Poisson counts model: k binary rules, with interactions up to an order."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bisector.design.design import Design, run_solver, unused_candidates
from bisector.design.model import MOST_PARAMETERS, Model, core, number_list, point_matrix, whole_number
from bisector.foundations.labels import in_coefficient_order
from bisector.foundations.runtime import Progress
from bisector.foundations.saving import pickled
from bisector.foundations.validation import as_frame

if TYPE_CHECKING:
    import pandas as pd

MOST_RULES = 26
LARGEST_COEFFICIENT = 1e6  # Beyond it, rounding in a sum of coefficients would show in the certificate.


@pickled("design.RaschModel")
class RaschModel(Model):
    """Counts with log mean sum(beta[A]) over the sets A of at most `order` rules that are all switched on.

    Parameters
    ----------
    k : int
        The number of rules, at most 26.
    order : int
        The most rules in a term. 1 is no interaction.
    beta : array, optional
        The intercept, then one coefficient per set of rules, by size and then lexicographically: 1, 2, 3,
        12, 13, 23. A Series or dict is matched by labels such as "x1" and "x1:x2". Zero by default.
    names : sequence of str, optional
        Of the rules. By default "x1", "x2" and so on.

    Attributes
    ----------
    terms : list of tuple of str
        The names of the rules in the term of each coefficient.
    """

    def __init__(
        self, k: int, order: int, beta: ArrayLike | None = None, names: Sequence[str] | None = None
    ) -> None:
        self.k = whole_number(k, "k", 1, MOST_RULES)
        self.order = whole_number(order, "order", 0, self.k)
        p = sum(math.comb(k, size) for size in range(order + 1))
        if p > MOST_PARAMETERS:
            raise ValueError(f"the model has {p:,} parameters, over the limit of {MOST_PARAMETERS:,}")
        self.names = [f"x{rule + 1}" for rule in range(k)] if names is None else list(map(str, names))
        if len(self.names) != k or len(set(self.names)) != k:
            raise ValueError(f"names must be {k} different names, one per rule")
        sets = [rules for size in range(order + 1) for rules in itertools.combinations(range(k), size)]
        self.term_masks = np.array([sum(1 << rule for rule in rules) for rules in sets])
        self.terms = [self.rules_in(mask) for mask in self.term_masks]
        beta = in_coefficient_order("beta", beta, [":".join(term) for term in self.terms[1:]], True)
        self.beta = np.zeros(p) if beta is None else coefficients(beta, "beta")
        if len(self.beta) != p:
            raise ValueError(
                f"beta has {len(self.beta)} values, but {k} rules at order {order} need {p}: the intercept, "
                "then the sets of rules by size and lexicographically"
            )

    def rows(self, points: Any) -> tuple[np.ndarray, np.ndarray]:
        regressors = self.regressors(self.masks(points))
        return regressors, regressors @ self.beta

    def settings(self, points: Any) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.points(self.masks(points)), columns=self.names)

    def masks(self, points: Any) -> np.ndarray:
        """Each row of 0s and 1s as a number, in which rule i has the value 2**i."""
        if (frame := as_frame(points)) is not None:
            if missing := [name for name in self.names if name not in frame.columns]:
                raise ValueError(f"the points have no column for the rules {missing}")
            points = frame[self.names]
        switches = point_matrix(points)
        if switches.shape[1] != self.k or not np.isin(switches, (0, 1)).all():
            raise ValueError(f"each point must be a row of {self.k} values, 0 or 1, one per rule")
        return switches.astype(np.int64) @ (1 << np.arange(self.k))

    def points(self, masks: ArrayLike) -> np.ndarray:
        """The inverse of `masks`."""
        return np.asarray(masks)[:, None] >> np.arange(self.k) & 1

    def regressors(self, masks: np.ndarray) -> np.ndarray:
        """One row f(x) per mask."""
        return (masks[:, None] & self.term_masks == self.term_masks).astype(float)

    def rules_in(self, mask: int | np.integer) -> tuple[str, ...]:
        """The names of the rules that a mask switches on."""
        return tuple(name for rule, name in enumerate(self.names) if mask >> rule & 1)

    def design(self, masks: ArrayLike, weights: np.ndarray, log_det: float, bound: float) -> Design:
        """A result, with its points in the order of the terms."""
        points, p = self.points(masks), len(self.beta)
        order = np.lexsort([*-points.T[::-1], points.sum(axis=1)])
        others = unused_candidates(np.asarray(masks), 2**self.k, p)
        others = None if others is None else self.points(others)
        return Design(points[order], weights[order], log_det, bound, p, self, others)

    def __repr__(self) -> str:
        return f"RaschModel(k={self.k}, order={self.order}, beta={self.beta!r})"


def coefficients(values: ArrayLike, name: str) -> np.ndarray:
    array = number_list(name, values)
    if (np.abs(array) > LARGEST_COEFFICIENT).any():
        raise ValueError(f"{name} is on the log scale, and must lie within ±{LARGEST_COEFFICIENT:g}")
    return array


def braces(rules: Sequence[str]) -> str:
    return "{" + ",".join(rules) + "}"


def rasch_poisson(
    k: int,
    order: int,
    beta: ArrayLike,
    efficiency: float = 0.999999,
    *,
    names: Sequence[str] | None = None,
    n_threads: int | None = None,
    progress: Progress = None,
) -> Design:
    """The locally D-optimal design over all 2**k combinations of binary rules, for Poisson counts.

    Parameters
    ----------
    k, order, beta, names
        The model; see `RaschModel`. `beta` has the intercept first, then the sets of rules by size and
        lexicographically.
    efficiency : float
        The search stops when the Kiefer-Wolfowitz bound proves this D-efficiency.
    n_threads : int, optional
    progress : bool or function of (done, total), optional

    Returns
    -------
    Design
        Its `points` have one column of 0s and 1s per rule.
    """
    model = RaschModel(k, order, beta, names)
    solve = functools.partial(core.solve_subsets, model.k, model.term_masks.tolist(), model.beta)
    found = run_solver(solve, efficiency, n_threads, progress)
    return model.design(found.points, found.weights, found.log_determinant, found.efficiency_bound)

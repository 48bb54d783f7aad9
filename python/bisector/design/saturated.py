"""Saturated designs, which have as many points as parameters, and when they are optimal."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bisector.design.design import Design
from bisector.design.model import core, whiten, whole_number
from bisector.design.rasch import RaschModel, braces
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled

if TYPE_CHECKING:
    import pandas as pd

BINDING = 1e-9  # A left side this close to 1 counts as equal to it.
MOST_SEARCHED_RULES, MOST_CLIQUES = 10, 200_000
MOST_WRITTEN = 100_000


@pickled("design.Inequalities")
@dataclass(frozen=True, eq=False, repr=False)
class Inequalities:
    """The conditions for a saturated design to be D-optimal: one for each point outside its support.

    Each left side is that point's variance, divided by the number of parameters, and must be at most 1.

    Attributes
    ----------
    model : RaschModel
    support, masks : ndarray
        The design's points, and the others, as masks.
    log_values : ndarray
        The logarithm of the left side at each of `masks`.
    """

    model: RaschModel
    support: np.ndarray
    masks: np.ndarray
    log_values: np.ndarray

    @property
    def optimal(self) -> bool:
        """Whether all the inequalities hold."""
        return bool((self.log_values <= BINDING).all())

    def design(self) -> Design:
        """The saturated design, with equal weights and its Kiefer-Wolfowitz bound."""
        p = len(self.support)
        log_det = self.model.log_det(self.model.points(self.support))
        bound = math.exp(-self.log_values.max(initial=0.0))
        return self.model.design(self.support, np.full(p, 1 / p), log_det, bound)

    def to_frame(self, top: int | None = None) -> pd.DataFrame:
        """The inequalities, or the `top` tightest, by falling left side.

        The columns are "point", "value", "status" ("violated", "binding" or "slack") and "inequality",
        which is written in mu[A] = exp(beta[A]).
        """
        import pandas as pd

        if top is None and len(self.masks) > MOST_WRITTEN:
            raise ValueError(f"{len(self.masks):,} inequalities are too many to write; give `top`")
        count = len(self.masks) if top is None else whole_number(top, "top", 0, MOST_WRITTEN)
        chosen = np.argsort(-self.log_values, kind="stable")[:count]
        masks, logs = self.masks[chosen], self.log_values[chosen]
        with np.errstate(over="ignore"):
            values = np.exp(logs)
        shares = self.model.regressors(masks) @ _inverse_regressors(self.model, self.support)
        columns = {
            "point": [braces(self.model.rules_in(mask)) for mask in masks],
            "value": values,
            "status": np.select([logs > BINDING, logs >= -BINDING], ["violated", "binding"], "slack"),
            "inequality": [self._written(mask, row) for mask, row in zip(masks, shares, strict=True)],
        }
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        violated, binding = (self.log_values > BINDING).sum(), (np.abs(self.log_values) <= BINDING).sum()
        head = (
            f"The design is {'optimal' if self.optimal else 'not optimal'}: of {len(self.masks):,} "
            f"inequalities, {violated:,} are violated and {binding:,} bind."
        )
        table = self.to_frame(top=10).to_string(index=False, max_colwidth=80)
        return f"{head}\n{table}" if len(self.masks) else head

    def _written(self, mask: int, shares: np.ndarray) -> str:
        used = np.flatnonzero(np.abs(shares) > BINDING)
        powers = self.model.regressors(np.array([mask])) - self.model.regressors(self.support[used])
        summands = []
        for share, power in zip(shares[used], powers, strict=True):
            factor = Fraction(share).limit_denominator() ** 2
            above, below = (self._symbols(power == sign) for sign in (1, -1))
            numerator = "*".join(([] if factor == 1 and above else [str(factor)]) + above)
            summands.append("/".join([numerator, *below]))
        return " + ".join(summands) + " <= 1"

    def _symbols(self, present: np.ndarray) -> list[str]:
        return [f"mu[{','.join(self.model.terms[term])}]" for term in np.flatnonzero(present)]


def corner_inequalities(
    k: int, order: int, beta: ArrayLike, *, names: Sequence[str] | None = None
) -> Inequalities:
    """The full system of conditions for the corner design to be D-optimal, evaluated at `beta`.

    There is one for every combination of more than `order` rules. The arguments are those of `RaschModel`.
    """
    model = RaschModel(k, order, beta, names)
    sizes = _over_subsets(np.add, k, 1 << np.arange(k), 1.0).astype(int)
    levels = _over_subsets(np.add, k, model.term_masks, model.beta)
    masks = np.flatnonzero(sizes > order)
    logs = np.full(len(masks), -np.inf)
    for size in range(order + 1):
        inner = model.term_masks[sizes[model.term_masks] == size]
        reciprocals = _over_subsets(np.logaddexp, k, inner, -levels[inner])
        binomials = [math.comb(outer - size - 1, order - size) for outer in range(order + 1, k + 1)]
        logs = np.logaddexp(logs, 2 * np.log(binomials)[sizes[masks] - order - 1] + reciprocals[masks])
    return Inequalities(model, model.term_masks, masks, logs + levels[masks])


def corner_design(k: int, order: int, beta: ArrayLike, *, names: Sequence[str] | None = None) -> Design:
    """Equal weights on all combinations of at most `order` rules. It is optimal where its bound is 1."""
    return corner_inequalities(k, order, beta, names=names).design()


def saturated_inequalities(
    k: int, order: int, beta: ArrayLike, points: Any, *, names: Sequence[str] | None = None
) -> Inequalities:
    """The conditions for equal weights on `points` to be D-optimal, evaluated at `beta`.

    `points` has one row of 0s and 1s per parameter. The other arguments are those of `RaschModel`.
    """
    model = RaschModel(k, order, beta, names)
    return _inequalities(model, model.masks(points))


def optimal_saturated_designs(
    k: int, order: int, beta: ArrayLike, *, names: Sequence[str] | None = None
) -> list[Design]:
    """All the saturated designs that are D-optimal at `beta`, which may be none. For at most 10 rules.

    All optimal designs share one information matrix. Where that is the identity, the points of a saturated
    one are orthonormal, so the search is for cliques in the graph of orthogonal points.
    """
    import networkx as nx

    model = RaschModel(whole_number(k, "k", 1, MOST_SEARCHED_RULES), order, beta, names)
    vectors = optimal_vectors(model.regressors(np.arange(2**k)), model.beta)
    cosines = vectors.T @ vectors
    # The margins are generous, since the inequalities have the last word.
    full = np.flatnonzero(cosines.diagonal() > 0.99)
    graph = nx.from_numpy_array(np.abs(cosines[np.ix_(full, full)]) < 0.002)
    cliques = list(itertools.islice(nx.find_cliques(graph), MOST_CLIQUES + 1))
    if len(cliques) > MOST_CLIQUES:
        raise ValueError(f"ties at this beta leave over {MOST_CLIQUES:,} sets of points to examine")
    supports = sorted(sorted(clique) for clique in cliques if len(clique) == len(model.beta))
    systems = (_inequalities(model, full[support]) for support in supports)
    return [system.design() for system in systems if system.optimal]


def optimal_vectors(regressors: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """One column per candidate, whose length is 1 where an optimal design may use it, and less elsewhere."""
    levels = regressors @ beta
    found = core.solve_listed(regressors.T, levels, 1 - 1e-11, Runtime(threads=1))
    weights = np.bincount(found.points, len(beta) * found.weights, minlength=len(levels))
    return whiten(regressors, levels, weights)


def _over_subsets(combine: np.ufunc, k: int, masks: np.ndarray, values: ArrayLike) -> np.ndarray:
    """For every mask of k bits, the combination of the `values` at those `masks` that it contains."""
    result = np.full(2**k, combine.identity, dtype=float)
    result[masks] = values
    for rule in range(k):
        halves = result.reshape(-1, 2, 1 << rule)
        combine(halves[:, 1], halves[:, 0], out=halves[:, 1])
    return result


def _inverse_regressors(model: RaschModel, support: np.ndarray) -> np.ndarray:
    p = len(model.beta)
    if len(support) != p:
        raise ValueError(f"a saturated design of this model has {p} points, not {len(support)}")
    regressors = model.regressors(support)
    if np.linalg.matrix_rank(regressors) < p:
        raise ValueError("the design is singular: its points cannot estimate the model")
    return np.linalg.inv(regressors)


def _inequalities(model: RaschModel, support: np.ndarray) -> Inequalities:
    from scipy.special import logsumexp

    inverse = _inverse_regressors(model, support)
    support_levels = model.regressors(support) @ model.beta
    masks = np.delete(np.arange(2**model.k), support)
    logs = np.empty(len(masks))
    for first in range(0, len(masks), 1024):
        regressors = model.regressors(masks[first : first + 1024])
        shares = np.abs(regressors @ inverse)
        # A share that should be 0 must be 0, for a ratio of intensities can magnify it without limit.
        log_shares = np.log(shares, out=np.full_like(shares, -np.inf), where=shares > BINDING)
        sums = logsumexp(2 * log_shares - support_levels, axis=1)
        logs[first : first + 1024] = sums + regressors @ model.beta
    return Inequalities(model, support, masks, logs)

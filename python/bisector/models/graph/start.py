"""Where a graph's path starts: how far the correlation matrix is shrunk, and which edges are candidates."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bisector import _core
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, Ints, check_amount, check_screen, check_tol, listed
from bisector.models.graph.sample import read_edges

# The information squares the covariance's variance inflation, so beyond this it is singular in effect.
MOST_INFLATION = 1e6
LEAST_RIDGE = 1e-5
MOST_PARAMETERS = 5000


@saved("graph settings")
@dataclass(frozen=True)
class Settings:
    """The arguments of `graph_path`, checked, with edges as pairs of positions."""

    keep: Ints
    forbid: Ints
    ridge: float | str
    screen: int | str
    tol: float

    @classmethod
    def read(cls, labels: list[Any], keep: Any, forbid: Any, ridge: Any, screen: Any, tol: float) -> Settings:
        check_ridge(ridge)
        check_screen(screen)
        kept, forbidden = read_edges("keep", keep, labels), read_edges("forbid", forbid, labels)
        if both := set(map(tuple, kept)) & set(map(tuple, forbidden)):
            a, b = min(both)
            raise ValueError(f"the edge between {labels[a]!r} and {labels[b]!r} is both kept and forbidden")
        return cls(kept, forbidden, ridge, screen, check_tol(tol))

    def n_eligible(self, nodes: int) -> int:
        return math.comb(nodes, 2) - len(self.keep) - len(self.forbid)

    def eligible(self, nodes: int) -> Ints:
        """The edges that are neither kept nor forbidden, row by row."""
        is_open = ~np.tri(nodes, dtype=bool)
        is_open[*self.keep.T] = is_open[*self.forbid.T] = False
        return np.argwhere(is_open)


def check_ridge(ridge: Any) -> None:
    check_amount("ridge", ridge)
    if not isinstance(ridge, str) and ridge >= 1:
        raise ValueError(f"ridge is the share a in (1 - a) S + a diag(S), so it must be below 1, not {ridge}")


def shrunk(correlation: Floats, ridge: float) -> Floats:
    result = (1 - ridge) * correlation
    np.fill_diagonal(result, 1.0)
    return result


def pseudo_rows(count: float, n: float) -> float:
    """The ridge that has the effect of so many more rows of uncorrelated data."""
    return max(count / (n + count), LEAST_RIDGE)


def ranking_ridge(correlation: Floats, n: float, runtime: Runtime) -> float:
    """Worth 2d rows, which steadies the edges' order; less where that would blur strong correlations."""
    return pseudo_rows(2 * _evidence_rows(correlation, n, len(correlation), runtime), n)


def evidence_ridge(correlation: Floats, n: float, runtime: Runtime) -> float:
    return pseudo_rows(_evidence_rows(correlation, n, 10 * min(n, 100 * len(correlation)), runtime), n)


def _evidence_rows(correlation: Floats, n: float, most: float, runtime: Runtime) -> float:
    """The strength of an inverse Wishart prior, whose mean is the diagonal, that best explains the data."""
    nodes = len(correlation)

    def evidence(rows: float) -> float:
        gammas = sum(
            math.lgamma((rows + n + k) / 2) - math.lgamma((rows + k) / 2) for k in range(2, nodes + 2)
        )
        posterior = _core.Cholesky(n * correlation + rows * np.eye(nodes), runtime).log_determinant
        freedom = rows + nodes + 1
        return gammas + freedom / 2 * nodes * math.log(rows) - (freedom + n) / 2 * posterior

    rows, best = most, evidence(most)
    while (fewer := rows / 1.4) >= max(1, LEAST_RIDGE * n) and (value := evidence(fewer)) > best:
        rows, best = fewer, value
    return rows


def why_singular(correlation: Floats, n: float, labels: list[Any], runtime: Runtime) -> str | None:
    """Why the complete graph has no MLE; None if it has one."""
    if n <= len(labels):
        return f"The covariance is singular, with n = {n:g} for {len(labels):,} variables"
    factor = _core.Cholesky(correlation, runtime, 1 / MOST_INFLATION)
    if factor.inflation <= MOST_INFLATION:
        return None
    columns = factor.dependent or [int(factor.inverse(runtime).diagonal().argmax())]
    names = listed([repr(labels[column]) for column in columns])
    return f"The covariance is singular, or nearly so: other variables determine {names}"


def most_candidates(nodes: int, n: float) -> float:
    """Where n <= d, a mean degree of n/3 leaves the graphs an MLE that does not overfit."""
    return max(1, int(n * nodes / 6)) if n <= nodes else math.inf


def screen_size(settings: Settings, nodes: int, n: float) -> int:
    """How many candidates the path starts with."""
    eligible = settings.n_eligible(nodes)
    if not isinstance(settings.screen, str):
        return min(int(settings.screen) or eligible, eligible)
    if n > nodes and nodes + len(settings.keep) + eligible <= MOST_PARAMETERS:
        return eligible
    return int(min(eligible, 10 * nodes, max(4 * nodes, 2000), most_candidates(nodes, n)))


def screened(correlation: Floats, n: float, edges: Ints, count: int, runtime: Runtime) -> Ints:
    """The edges with the largest partial correlations in a shrunk inverse, in their given order."""
    if count >= len(edges):
        return edges
    ridge = ranking_ridge(correlation, n, runtime)
    precision = _core.Cholesky(shrunk(correlation, ridge), runtime).inverse(runtime)
    rows, cols = edges.T
    # Rounding makes exact ties independent of the units; the earliest of them are screened out.
    strengths = np.round(
        precision[rows, cols] ** 2 / (precision.diagonal()[rows] * precision.diagonal()[cols]), 13
    )
    close = np.flatnonzero(strengths >= np.partition(strengths, -count)[-count])
    return edges[np.sort(close[np.argsort(strengths[close], kind="stable")[-count:]])]

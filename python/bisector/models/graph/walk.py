"""The path on a correlation matrix, and the refits along it. Nothing here is in the user's units."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bisector import _core
from bisector.foundations.limits import check_memory
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, Ints
from bisector.models.graph import start
from bisector.paths.schedule import MATRICES_AT_PEAK, ORDER_TOL
from bisector.paths.trace import Layout, Stage, Trace

# In standard errors. A deviance errs by about the square of its fit's error.
EXACT, FOR_DEVIANCE = 1e-9, 1e-2
# A diagonal entry adds up its edges' errors, which among few edges can all point one way, at up to five times
# the engine's estimate. So small a path can afford a share of the tolerance.
_FEW_EDGES, _SMALL_GRAPH_SHARE = 200, 0.3


@pickled("graph walk")
@dataclass(frozen=True)
class Walk:
    """Theta is the standardised precision's diagonal, then its entries at `edges`, the kept ones first.

    `singular` says why the complete graph has no MLE, if it has none.
    """

    correlation: Floats
    n: float
    settings: start.Settings
    singular: str | None
    ridge: float
    edges: Ints
    trace: Trace

    @property
    def nodes(self) -> int:
        return len(self.correlation)

    @property
    def sizes(self) -> Ints:
        """How many candidates are left at each step."""
        return np.arange(self.trace.steps, -1, -1)

    @property
    def candidates(self) -> Ints:
        return self.edges[len(self.settings.keep) :]

    @property
    def is_screened(self) -> bool:
        return self.trace.steps < self.settings.n_eligible(self.nodes)

    def model(self, ridge: float = 0.0) -> _core.GaussianGraph:
        return graph_model(start.shrunk(self.correlation, ridge), self.n, self.edges)

    def edges_at(self, step: int) -> Ints:
        """As positions in `edges`."""
        return self.trace.free(step)[self.nodes :] - self.nodes


class Estimates:
    """Theta at each step of a walk: the path's own, or else the MLE of that step's graph."""

    def __init__(self, walk: Walk, refit: bool, runtime: Runtime) -> None:
        self.walk, self.refit, self.runtime = walk, refit, runtime
        self.ridge = 0.0 if refit else walk.ridge
        self.model = self.judge = walk.model(self.ridge)
        if not refit:
            self.judge = walk.model()
        elif walk.singular and not self._largest_graph_fits():
            self.ridge = start.pseudo_rows(1, walk.n)
            self.model = self.judge = walk.model(self.ridge)

    def _largest_graph_fits(self) -> bool:
        """With room to spare, or the fit of a smaller graph could still fail in the rounding."""
        theta = self.model.fit(self.walk.trace.free(0), self.runtime, FOR_DEVIANCE)
        return theta is not None and theta[: self.walk.nodes].max() <= start.MOST_INFLATION

    def theta(self, step: int) -> Floats:
        if not self.refit:
            return self.walk.trace.estimate(
                self.model, step, self.walk.settings.tol, self.runtime, settle=True
            )
        return require_fit(self.model, self.walk.trace.free(step), self.runtime, FOR_DEVIANCE)

    def misfit(self, step: int) -> float:
        """-2 log-likelihood, up to a constant."""
        return 2 * self.judge.loss(self.theta(step), self.runtime)


def graph_model(covariance: Floats, n: float, edges: Ints) -> _core.GaussianGraph:
    return _core.GaussianGraph(covariance, n, *edges.T.tolist())


def require_fit(model: _core.GaussianGraph, free: Ints, runtime: Runtime, tolerance: float) -> Floats:
    theta = model.fit(free.tolist(), runtime, tolerance)
    if theta is None:
        raise ValueError(
            "the covariance is singular, or nearly so, and this graph has no maximum likelihood estimate; "
            "use ridge='auto' or a larger ridge"
        )
    return theta


def dense(theta: Floats, edges: Ints) -> Floats:
    nodes = len(theta) - len(edges)
    matrix = np.diag(theta[:nodes])
    matrix[*edges.T] = matrix[*edges.T[::-1]] = theta[nodes:]
    return matrix


def walk_graph(
    correlation: Floats,
    n: float,
    labels: list[Any],
    settings: start.Settings,
    runtime: Runtime,
    order_only: bool = False,
) -> Walk:
    nodes, count = len(labels), start.screen_size(settings, len(labels), n)
    kept = nodes + len(settings.keep)
    check_memory(
        MATRICES_AT_PEAK * (kept + count) ** 2,
        f"a path over {count:,} edges of {nodes:,} variables",
        "set screen to a smaller number of candidates",
    )
    singular = start.why_singular(correlation, n, labels, runtime)
    if not isinstance(settings.ridge, str):
        ridge = float(settings.ridge)
    elif singular or settings.ridge == "evidence":
        ridge = start.evidence_ridge(correlation, n, runtime)
    else:
        ridge = 0.0
    edges = np.vstack(
        [settings.keep, start.screened(correlation, n, settings.eligible(nodes), count, runtime)]
    )
    model = graph_model(start.shrunk(correlation, ridge), n, edges)
    layout = Layout(np.arange(kept), kept + np.arange(count), np.ones(count, np.intp))
    share = _SMALL_GRAPH_SHARE if count <= _FEW_EDGES else 1
    tol = max(settings.tol, ORDER_TOL) if order_only else share * settings.tol
    theta = require_fit(model, layout.free, runtime, min(1e-3 * tol, 1e-4))
    path = _core.trace_from(model, theta, layout.free, layout.sizes, runtime, tol, False)
    return Walk(correlation, n, settings, singular, ridge, edges, Trace([Stage(layout, theta, **path)]))

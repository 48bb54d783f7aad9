"""The public path function and its result."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.foundations import plotting
from bisector.foundations.runtime import Progress, Runtime, running
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, check_step
from bisector.models.graph.model import GraphModel
from bisector.models.graph.nested import Graphs
from bisector.models.graph.sample import Sample, named, read_sample
from bisector.models.graph.start import Settings
from bisector.models.graph.walk import Walk, dense, walk_graph
from bisector.paths.base import BisectorPath
from bisector.selection.nested import Request
from bisector.selection.selectable import Selectable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def graph_path(
    X: Any = None,
    *,
    covariance: Any = None,
    n_samples: float | None = None,
    keep: Any = None,
    forbid: Any = None,
    ridge: float | str = "auto",
    screen: int | str = "auto",
    tol: float = 1e-3,
    missing: str = "error",
    n_threads: int | None = None,
    progress: Progress = None,
) -> GraphPath:
    """The bisector path of a Gaussian graph: from the complete graph, one edge leaves at each step.

    Every estimate is positive definite and has the sample variances (divisor n).

    Parameters
    ----------
    X : array or data frame, n by d
        The data, one variable per column.
    covariance : array or data frame, d by d
        A covariance or correlation matrix, in place of `X`. It is used as it is.
    n_samples : number
        The number of observations behind `covariance`.
    keep, forbid : list of pairs, or boolean adjacency matrix
        Edges that are in every graph, and in none. A pair has two names or positions.
    ridge : "auto", "evidence" or a number below 1
        The path runs on (1 - ridge) S + ridge diag(S). "evidence" maximises a marginal likelihood. "auto" is
        0, unless n <= d or the covariance is singular: then it is "evidence".
    screen : "auto", False or int
        Start from so many edges, those with the largest partial correlations in a shrunk inverse. "auto"
        screens only where n <= d or the complete graph has over 5,000 parameters.
    tol : float
        The largest error of any estimate, in standard errors of the starting model.
    missing : "error" or "drop"
        What to do about rows with missing values.
    n_threads : int, optional
        By default, the limit that threadpoolctl or joblib has set.
    progress : bool or function of (done, total), optional
        True draws a bar.

    Returns
    -------
    GraphPath
    """
    with running(n_threads, progress) as runtime:
        sample = read_sample(runtime, X, covariance, n_samples, missing)
        return path_of(sample, Settings.read(sample.labels, keep, forbid, ridge, screen, tol), runtime)


def path_of(sample: Sample, settings: Settings, runtime: Runtime) -> GraphPath:
    walk = walk_graph(sample.correlation, sample.n, sample.labels, settings, runtime)
    eligible = settings.eligible(walk.nodes)
    is_candidate = np.zeros(walk.correlation.shape, bool)
    is_candidate[*walk.candidates.T] = True
    order = named(walk.candidates[walk.trace.order], sample.labels)
    screened_out = named(eligible[~is_candidate[*eligible.T]], sample.labels)
    return GraphPath(order, screened_out, _notes(sample, walk), settings.tol, walk.trace, sample, walk)


def _notes(sample: Sample, walk: Walk) -> list[str]:
    notes = [f"Left out {sample.dropped_rows:,} rows with missing values."] if sample.dropped_rows else []
    if walk.singular:
        notes.append(f"{walk.singular}.")
    if walk.ridge:
        notes.append(
            f"The path starts from a covariance shrunk towards its diagonal (ridge {walk.ridge:.3g})."
        )
    if walk.is_screened:
        notes.append(
            f"Of {walk.settings.n_eligible(walk.nodes):,} possible edges, a screen kept the "
            f"{walk.trace.steps:,} with the largest partial correlations."
        )
    return notes


@pickled("graph path")
@dataclass(frozen=True, repr=False, eq=False)
class GraphPath(BisectorPath, Selectable[GraphModel]):
    """A nested sequence of Gaussian graphs. Its terms are edges, as pairs of names or positions."""

    _sample: Sample
    _walk: Walk
    _kind = Graphs

    @property
    def labels(self) -> list[Any]:
        return self._sample.labels

    @property
    def n_samples(self) -> float:
        return self._sample.n

    @property
    def ridge(self) -> float:
        """The share by which the starting covariance was shrunk towards its diagonal."""
        return self._walk.ridge

    def edges(self, step: int) -> list[tuple[Any, Any]]:
        """The graph at a step, kept edges included."""
        present = self._walk.edges_at(int(check_step(step, self.n_steps, whole=True)))
        return named(np.unique(self._walk.edges[present], axis=0), self.labels)

    def precision(self, step: float) -> Floats:
        """The path's estimate, rebuilt on demand. A fraction of a step is that share of its radius."""
        walk, place = self._walk, check_step(step, self.n_steps)
        theta = walk.trace.estimate(walk.model(walk.ridge), place, self.tol, Runtime.quiet(), settle=True)
        return dense(theta, walk.edges) / np.outer(self._sample.scales, self._sample.scales)

    def without_data(self) -> GraphPath:
        """A copy that is small to pickle. It can do all but cross-validate and subsample."""
        return replace(self, _sample=replace(self._sample, rows=None, row_labels=None))

    def _models(self, request: Request) -> Graphs:
        return Graphs(request, self._sample, self._walk, Runtime.quiet(request.n_threads))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each edge's entry in the standardised precision, with the sign of its partial correlation."""
        stage = self._trace.stages[0]
        steps = np.unique(np.r_[0, self.n_steps - np.geomspace(1, self.n_steps + 1, 300).round() + 1])
        steps = np.arange(self.n_steps + 1) if self.n_steps <= 300 else steps.astype(np.intp)
        values = -stage.shares(steps) * stage.start[stage.layout.coordinates]
        names = [self._term_name(edge) for edge in named(self._walk.candidates, self.labels)]
        x, ranking = self._remaining_radius()[steps], stage.order[::-1].tolist()
        return plotting.plot_paths(
            x, values, names, ranking, plotting.RADIUS_LABEL, "minus the standardised precision", ax
        )

    def _title(self) -> str:
        return (
            f"Bisector path of a Gaussian graph: {len(self.labels):,} variables, n = {self.n_samples:,.10g}"
        )

    def _term_name(self, term: Any) -> str:
        return f"{term[0]} -- {term[1]}"

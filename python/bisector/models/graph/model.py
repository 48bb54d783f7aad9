"""A selected Gaussian graph."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector import _core
from bisector.foundations import plotting
from bisector.foundations.network_plot import plot_network
from bisector.foundations.resampling import make_subsamples
from bisector.foundations.runtime import Progress, Runtime
from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, Ints, as_frame, check_finite, listed
from bisector.models.graph.sample import labelled_matrix, log_volume, named, read_sample, standardised
from bisector.models.graph.start import Settings
from bisector.models.graph.walk import dense, walk_graph
from bisector.selection.criterion import Criterion
from bisector.selection.model import SelectedModel
from bisector.selection.selectable import frequencies

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from matplotlib.axes import Axes

MOST_TICKS = 50


@saved("graph model")
@dataclass(frozen=True, repr=False, eq=False)
class GraphModel(SelectedModel):
    """A Gaussian graph and its estimate. It holds one number per variable and edge, and no data.

    Attributes
    ----------
    labels : list
        The variables' names, or their positions.
    n_samples : number
    mean : ndarray
        The sample mean; zeros if only a covariance was given.
    deviance : float
        Against the complete graph. Where that has no MLE, it is n (tr(KS) - log det K) in standardised units.
    log_likelihood : float
    criterion : Criterion
        The values by which the graph was chosen, with `plot()` and `to_frame()`.
    notes : list of str
        What was screened or shrunk, and why.
    """

    labels: list[Any]
    n_samples: float
    mean: Floats
    deviance: float
    log_likelihood: float
    criterion: Criterion
    notes: list[str]
    _scales: Floats
    _edges: Ints
    _theta: Floats
    _settings: Settings
    _assume_centered: bool

    @property
    def n_parameters(self) -> int:
        """The variances and the edges. The means are not counted."""
        return len(self._theta)

    @property
    def degrees_of_freedom(self) -> int:
        """Of the deviance: the number of absent edges."""
        return math.comb(len(self.labels), 2) - len(self._edges)

    @property
    def edges(self) -> list[tuple[Any, Any]]:
        return named(self._edges, self.labels)

    terms = edges

    @property
    def adjacency(self) -> np.ndarray:
        return dense(np.r_[np.zeros(len(self.labels)), np.ones(len(self._edges))], self._edges) > 0

    @property
    def precision(self) -> Floats:
        return dense(self._theta, self._edges) / np.outer(self._scales, self._scales)

    @property
    def covariance(self) -> Floats:
        return self._factor().inverse(Runtime.quiet()) * np.outer(self._scales, self._scales)

    @property
    def partial_correlations(self) -> Floats:
        """Of each pair, given all other variables. The diagonal is 1."""
        return 2 * np.eye(len(self.labels)) - standardised(dense(self._theta, self._edges))[1]

    def to_networkx(self) -> nx.Graph:
        """Each edge has `partial_correlation`, and its absolute value as `weight`."""
        import networkx as nx

        graph = nx.empty_graph(self.labels)
        for edge, value in zip(self.edges, self._weights().tolist(), strict=True):
            graph.add_edge(*edge, partial_correlation=value, weight=abs(value))
        return graph

    def score(self, X: Any) -> float:
        """The mean log-likelihood of the rows of X."""
        rows, weighted = self._standardise(X)
        misfit = np.sum(rows * weighted) / len(rows) - self._factor().log_determinant
        return -float(misfit + log_volume(self._scales)) / 2

    def predict(self, X: Any) -> Floats:
        """Each entry's expected value given the rest of its row. The columns follow `labels`."""
        rows, weighted = self._standardise(X)
        return self.mean + self._scales * (rows - weighted / self._theta[: len(self.labels)])

    def stability(
        self,
        X: Any,
        n_subsamples: int = 50,
        fraction: float = 0.5,
        *,
        missing: str = "error",
        random_state: Any = 0,
        n_jobs: int | None = None,
        n_threads: int | None = None,
        progress: Progress = None,
    ) -> pd.DataFrame:
        """As a path's `stability(size=...)` at this graph's size, for a model without its path.

        X is the data. Returns one row per edge that is in this graph or in any subsample's, the
        most frequent first, with its `frequency` and whether it is `selected` here.
        """
        import pandas as pd

        data = self._columns(X)
        sample = read_sample(Runtime.quiet(n_threads), data, None, None, missing, self._assume_centered)
        size, steps = int(self.criterion.sizes[self.step]), int(self.criterion.sizes[0])
        settings = replace(self._settings, screen=min(steps, max(4 * size, 300)))

        def edges_of(rows: Ints, threads: int) -> list[Any]:
            correlation = sample.correlation_of(rows, Runtime(threads))[2]
            walk = walk_graph(
                correlation, len(rows), self.labels, settings, Runtime(threads), order_only=True
            )
            return list(map(tuple, walk.edges[walk.edges_at(walk.trace.steps - size)].tolist()))

        subsamples = make_subsamples(n_subsamples, int(sample.n), fraction, random_state=random_state)
        found = frequencies(
            list(map(tuple, self._edges.tolist())), edges_of, subsamples, n_jobs, n_threads, progress
        )
        edges = np.array(list(found), np.intp).reshape(-1, 2)
        more = {"frequency": list(found.values()), "selected": self.adjacency[*edges.T]}
        return pd.DataFrame(self._edge_columns(edges) | more)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The network. An edge's width and colour show its partial correlation."""
        return plot_network(self.labels, self._edges, self._weights(), ax, "partial correlation")

    def plot_heatmap(self, ax: Axes | None = None) -> Axes:
        """The partial correlations. An absent edge is blank."""
        ax = plotting.axes(ax, (7.0, 6.0))
        limit = np.abs(self._weights()).max(initial=0) or 1
        values = np.ma.masked_array(self.partial_correlations, ~self.adjacency)
        image = ax.imshow(values, cmap=plotting.DIVERGING, vmin=-limit, vmax=limit, interpolation="nearest")
        ax.figure.colorbar(image, ax=ax, label="partial correlation", shrink=0.8)
        count = len(self.labels)
        ticks = range(0, count, 1 if count <= MOST_TICKS else math.ceil(2 * count / MOST_TICKS))
        names, size = [plotting.plain(self.labels[i], 18) for i in ticks], min(9, 330 / len(ticks))
        ax.set_xticks(ticks, names, rotation=90, fontsize=size)
        ax.set_yticks(ticks, names, fontsize=size)
        ax.spines[:].set_visible(True)
        return ax

    def _name(self) -> str:
        return f"Gaussian graph of {len(self.labels):,} variables"

    def _facts(self) -> dict[str, Any]:
        return {
            "Edges": len(self._edges),
            "Observations": self.n_samples,
            "Deviance": self.deviance,
            "Degrees of freedom": self.degrees_of_freedom,
            "Log-likelihood": self.log_likelihood,
        }

    def _columns_at(self, level: float) -> dict[str, Any]:
        """The strongest edge first."""
        edges = self._edges[np.argsort(-np.abs(self._weights()), kind="stable")]
        return self._edge_columns(edges) | {"precision": self.precision[*edges.T]}

    def _cautions(self, level: float) -> list[str]:
        return []

    def _figures(self) -> dict[str, Callable[[], object]]:
        return {"The network": self.plot, "The partial correlations": self.plot_heatmap}

    def _factor(self) -> _core.Cholesky:
        return _core.Cholesky(dense(self._theta, self._edges), Runtime.quiet())

    def _weights(self) -> Floats:
        return self.partial_correlations[*self._edges.T]

    def _edge_columns(self, edges: Ints) -> dict[str, Any]:
        source, target = ([self.labels[node] for node in ends] for ends in edges.T)
        return {
            "source": source,
            "target": target,
            "partial_correlation": self.partial_correlations[*edges.T],
        }

    def _columns(self, X: Any) -> Floats:
        """A frame is matched by name, unless the model has no names."""
        frame = as_frame(X)
        if frame is not None and (
            self.labels != list(range(len(self.labels))) or set(self.labels) <= set(frame)
        ):
            if absent := [label for label in self.labels if label not in frame]:
                raise ValueError(f"X lacks the columns {listed(absent)}")
            X = frame[self.labels]
        matrix = labelled_matrix("X", X)[0]
        if matrix.shape[1] != len(self.labels):
            raise ValueError(
                f"X has {matrix.shape[1]} columns, but the model has {len(self.labels)} variables"
            )
        return matrix

    def _standardise(self, X: Any) -> tuple[Floats, Floats]:
        """The standardised rows, alone and times the precision."""
        matrix = self._columns(X)
        check_finite("X", matrix, self.labels)
        rows = (matrix - self.mean) / self._scales
        return rows, _core.product(rows, dense(self._theta, self._edges), Runtime.quiet())

"""Turns a chosen step into a model, with the last and exact fit."""

from __future__ import annotations

import numpy as np

from bisector import _core
from bisector.foundations.validation import Floats
from bisector.models.graph.model import GraphModel
from bisector.models.graph.sample import Sample, log_volume, standardised
from bisector.models.graph.start import shrunk
from bisector.models.graph.walk import EXACT, Estimates, graph_model, require_fit
from bisector.selection.criterion import Criterion

# A graph that takes more than this share of a screen's candidates would probably take others too.
CROWDED = 0.6


def final_model(
    sample: Sample, estimates: Estimates, chosen: Criterion, ridge: float | str, path_notes: list[str]
) -> GraphModel:
    walk, runtime = estimates.walk, estimates.runtime
    theta, notes = _final_fit(estimates, chosen.step, ridge)
    if walk.is_screened and chosen.name != "size" and walk.sizes[chosen.step] > CROWDED * walk.trace.steps:
        notes.append(
            "The graph takes most of the edges that passed the screen, so a wider screen may add more."
        )
    misfit = 2 * walk.model().loss(theta, runtime)
    saturated = (
        0.0 if walk.singular else _core.Cholesky(walk.correlation, runtime).log_determinant + walk.nodes
    )
    present = walk.edges_at(chosen.step)
    present = present[np.lexsort(walk.edges[present].T[::-1])]
    return GraphModel(
        labels=sample.labels,
        n_samples=sample.n,
        mean=sample.mean,
        deviance=misfit if walk.singular else max(0.0, misfit - sample.n * saturated),
        log_likelihood=-(misfit + sample.n * log_volume(sample.scales)) / 2,
        criterion=chosen,
        notes=path_notes + notes,
        _scales=sample.scales,
        _edges=walk.edges[present],
        _theta=np.r_[theta[: walk.nodes], theta[walk.nodes + present]],
        _settings=walk.settings,
        _assume_centered=sample.assume_centered,
    )


def _final_fit(estimates: Estimates, step: int, ridge: float | str) -> tuple[Floats, list[str]]:
    walk, runtime, free = estimates.walk, estimates.runtime, estimates.walk.trace.free(step)
    if not estimates.refit:
        return estimates.theta(step), [
            "The estimate is the path's own, so its degrees of freedom are approximate."
        ]
    notes = []
    if estimates.ridge:
        notes.append(
            f"The largest graph has no MLE, so graphs were compared with ridge {estimates.ridge:.3g}."
        )
    if ridge == 0 and (theta := walk.model().fit(free.tolist(), runtime, EXACT)) is not None:
        return theta, notes
    if ridge == "auto":
        # In proportion to each variable's residual variance, or it would swamp strong correlations.
        share = 4 * (1 + 2 * (len(free) - walk.nodes) / walk.nodes) / walk.n
        added = np.diag(share / estimates.theta(step)[: walk.nodes])
        covariance = standardised(shrunk(walk.correlation, estimates.ridge) + added)[1]
        notes.append(
            f"The refit is shrunk, by adding {share:.3g} of each residual variance to the covariance."
        )
    else:
        ridge = float(ridge) or estimates.ridge
        covariance = shrunk(walk.correlation, ridge)
        notes.append(f"The refit is to a covariance shrunk towards its diagonal (ridge {ridge:.3g}).")
    return require_fit(graph_model(covariance, walk.n, walk.edges), free, runtime, EXACT), notes

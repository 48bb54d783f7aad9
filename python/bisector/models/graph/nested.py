"""The criteria that choose a step of a graph's path."""

from __future__ import annotations

import math
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from bisector.foundations.resampling import make_folds, map_resamples
from bisector.foundations.runtime import Progress, Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.models.graph.sample import Sample, covariance_about_zero
from bisector.models.graph.walk import Estimates, Walk, graph_model, walk_graph
from bisector.selection.criterion import (
    Criterion,
    along_path,
    best_of,
    choose_by_folds,
    given_size,
    log_choose,
    minimise_nested,
    penalties,
    resolved,
)

CRITERIA = ("auto", "aic", "bic", "ebic", "evidence", "cv")
# Where only the order of the edges is used, the path need be no more accurate than this.
ORDER_TOL = 0.3
MOST_CV_SIZES = 64


def by_penalty(name: str, estimates: Estimates, gamma: float, offset: float) -> Criterion:
    """`offset` turns the estimates' misfit into -2 log-likelihood."""
    walk = estimates.walk
    name = resolved(name, walk.settings.n_eligible(walk.nodes), walk.n)
    penalty = offset + _penalty(name, walk, gamma)
    if estimates.refit:
        return minimise_nested(name, estimates.misfit, penalty, walk.sizes)
    # The path's own estimates are not ordered by likelihood, but none beats the largest graph's MLE.
    floor = -np.inf if walk.singular else Estimates(walk, True, estimates.runtime).misfit(0) - 1e-3
    values = np.full(len(penalty), np.nan)
    for step in reversed(range(len(penalty))):
        if not floor + penalty[step] > np.fmin.reduce(values):
            values[step] = estimates.misfit(step) + penalty[step]
    return best_of(name, walk.sizes, values)


def _penalty(name: str, walk: Walk, gamma: float) -> Floats:
    """A row has d numbers, so unlike a regression's, a graph's parameters may outnumber the rows."""
    if isinstance(gamma, bool) or not isinstance(gamma, Real) or not 0 <= gamma < np.inf:
        raise ValueError(f"gamma must be a number from 0 up, not {gamma!r}")
    if name == "auto":
        eligible = walk.settings.n_eligible(walk.nodes)
        return penalties(name, walk.trace.parameter_counts, walk.n, walk.sizes, eligible, per_row=walk.nodes)
    penalty = walk.trace.parameter_counts * (2.0 if name == "aic" else math.log(walk.n))
    if name == "ebic":
        penalty += 4 * gamma * math.log(walk.nodes) * walk.sizes
    if name == "evidence":
        penalty += log_choose(walk.settings.n_eligible(walk.nodes), walk.sizes)
    return penalty


def by_size(size: Any, estimates: Estimates, offset: float) -> Criterion:
    chosen = given_size(estimates.walk.sizes, size)
    chosen.values[chosen.step] = estimates.misfit(chosen.step) + offset
    return chosen


def by_folds(
    sample: Sample,
    estimates: Estimates,
    cv: Any,
    one_standard_error: bool,
    random_state: Any,
    n_jobs: int | None,
    progress: Progress,
) -> Criterion:
    """Each fold gets its own screen and path. A long path is judged at sizes that rise in proportion."""
    if sample.rows is None:
        raise ValueError("cross-validation needs the rows of the data, so call graph_path(X)")
    rows, walk = sample.rows, estimates.walk
    steps = walk.trace.steps
    sizes = np.unique(np.r_[0, np.geomspace(1, max(steps, 1), MOST_CV_SIZES).round()].clip(0, steps))
    sizes = np.arange(steps + 1) if steps <= MOST_CV_SIZES else sizes.astype(np.intp)
    tol = max(walk.settings.tol, ORDER_TOL) if estimates.refit else walk.settings.tol
    settings = replace(walk.settings, screen=steps, tol=tol)

    def held_out(fold: tuple[Ints, Ints], threads: int) -> Floats:
        (train, test), runtime = fold, Runtime(threads)
        mean, scales, correlation = sample.correlation_of(train, runtime)
        trained = walk_graph(correlation, len(train), sample.labels, settings, runtime)
        fits = Estimates(trained, estimates.refit, runtime)
        judge = graph_model(covariance_about_zero((rows[test] - mean) / scales, runtime), 2, trained.edges)
        losses = [judge.loss(fits.theta(steps - size), runtime) for size in sizes.tolist()]
        return np.array(losses) + log_volume(scales)

    folds = make_folds(cv, len(rows), random_state=random_state)
    losses = map_resamples(held_out, folds, "fold", n_jobs, estimates.runtime.threads, progress)
    weights = np.array([len(test) for _, test in folds], float)
    chosen = choose_by_folds(np.array(losses), weights, sizes, one_standard_error)
    return along_path(chosen, walk.sizes, steps - sizes)


def log_volume(scales: Floats) -> float:
    """What the constant and the user's units add to a row's -2 log-likelihood."""
    return float(np.sum(math.log(2 * math.pi) + 2 * np.log(scales)))

"""The default estimators against the cross-validated lasso: held-out loss, terms and time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse, stats

import bisector
from bench import workloads
from bench.harness.memory import peak_memory
from bench.harness.page import Table, seconds
from bench.harness.session import Bench
from bench.harness.timing import Timed, best_time
from bench.prediction_problems import TRAITS, Problem, corpus, wide

WIDE_PENALTIES = 30  # The default of 100 takes glmnet longer.


def run(bench: Bench) -> Iterator[Table]:
    yield Table(
        "Real data",
        "The default estimator's held-out deviance over that of `cv.glmnet` with five folds, at "
        "`lambda.min`. Each data set has five splits, or ten if it has under 500 rows. Times are of one fit.",
        _rows(bench, corpus(bench)),
    )
    yield Table(
        "Wide data",
        f"The same, with {WIDE_PENALTIES} penalties. For text the lasso is liblinear's, and the loss is "
        "the error rate; for survival it is one less the concordance. The simulated traits have 5,000 rows "
        "of 50,000 variants.",
        _rows(bench, wide(bench), nlambda=WIDE_PENALTIES),
    )
    yield Table("Memory", "What `fit` adds, on 250 MB of simulated genotypes.", _memory())


def our_fits(problem: Problem) -> Timed:
    sets = [(problem.rows(~test), problem.y[~test]) for test in problem.tests]
    is_classes = problem.family in ("binomial", "multinomial")
    estimator = bisector.BisectorClassifier() if is_classes else bisector.BisectorRegressor(problem.family)

    def fit(X: Any, y: np.ndarray) -> np.ndarray:
        model = estimator.fit(X, y).model_
        return np.vstack([model.intercept, model.coef.reshape(len(model.coef), -1)])

    return best_time(lambda: np.array([fit(*rows) for rows in sets]), runs=2)


def peer_fits(bench: Bench, adapter: str, problem: Problem, **options: Any) -> Timed:
    if sparse.issparse(problem.X):
        X, y = problem.rows(~problem.tests[0]), problem.y[~problem.tests[0]]
        timed = bench.peer(
            adapter, "select", values=X.data, columns=X.indices, starts=X.indptr, width=X.shape[1], y=y
        )
    else:
        training = ~np.array(problem.tests).T
        timed = bench.peer(
            adapter, "select", threaded=False, X=problem.X, y=problem.y, training=training, **options
        )
    fits = np.reshape(timed.result["fits"], (len(problem.tests), -1, 1 + problem.X.shape[1]))
    return Timed(timed.seconds, fits.swapaxes(1, 2))


def _rows(bench: Bench, problems: Iterator[Problem], **options: Any) -> Iterator[dict[str, Any]]:
    losses, terms, times = [], [], []
    for problem in problems:
        ours, splits = our_fits(problem), len(problem.tests)
        name = "liblinear" if sparse.issparse(problem.X) else "glmnet"
        lasso = peer_fits(bench, name, problem, family=problem.family, **options)
        peers = {name: lasso.seconds / splits}
        if name == "glmnet":
            first = {
                "X": problem.X,
                "y": problem.y,
                "training": ~problem.tests[0][:, None],
                "family": problem.family,
            }
            peers["adelie"] = bench.peer("adelie", "cross_validate", **first).seconds
        name, sizes = (
            min(peers, key=peers.get),
            [fits.result[:, 1:].any(axis=2).sum() / splits for fits in (ours, lasso)],
        )
        losses.append(problem.loss(ours.result) / problem.loss(lasso.result))
        terms.append(sizes[0] / sizes[1])
        times.append((ours.seconds / splits, peers[name]))
        yield {
            "Data": problem.name,
            "Loss / lasso's": f"{losses[-1]:.3f}",
            "Terms": f"{sizes[0]:,.0f} / {sizes[1]:,.0f}",
            "Time": seconds(times[-1][0]),
            "Fastest peer": f"{name}, {seconds(peers[name])}",
            "Time / peer's": f"{times[-1][0] / peers[name]:.2f}",
        }
    total, peers_total = np.sum(times, axis=0)
    yield {
        "Data": "Geometric mean, or total time",
        "Loss / lasso's": f"{stats.gmean(losses):.3f}",
        "Terms": f"{stats.gmean(terms):.2f}",
        "Time": seconds(total),
        "Fastest peer": seconds(peers_total),
        "Time / peer's": f"{total / peers_total:.2f}",
    }


def _prepare_fit(trait: str) -> Callable[[], Any]:
    X = workloads.genotypes(5000, 50_000)
    y, estimator = workloads.trait(X, TRAITS[trait]), bisector.BisectorRegressor()
    return lambda: estimator.fit(X, y)


def _memory() -> Iterator[dict[str, Any]]:
    yield {"Trait": "2000 causal", "Added": f"{peak_memory(_prepare_fit, '2000 causal').added:.0f} MB"}

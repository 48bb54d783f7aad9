"""The default estimators against an elastic net and SuSiE, on wide data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from scipy import sparse

from bench.harness.page import Table, seconds
from bench.harness.session import Bench
from bench.prediction_problems import Problem, wide
from bench.suites.prediction import WIDE_PENALTIES, our_fits, peer_fits


def run(bench: Bench) -> Iterator[Table]:
    yield Table(
        "An elastic net and SuSiE",
        "Each peer's held-out loss over the default estimator's, and the time of one fit. The elastic net is "
        "`cv.glmnet` with `alpha=0.5`. SuSiE has its default of ten effects, and needs a normal response.",
        (_row(bench, problem) for problem in wide(bench) if not sparse.issparse(problem.X)),
    )


def _row(bench: Bench, problem: Problem) -> dict[str, Any]:
    peers = {
        "Elastic net": peer_fits(
            bench, "glmnet", problem, family=problem.family, alpha=0.5, nlambda=WIDE_PENALTIES
        )
    }
    if problem.family == "gaussian":
        peers["SuSiE"] = peer_fits(bench, "susie", problem)
    ours, splits = problem.loss(our_fits(problem).result), len(problem.tests)
    cells = {
        name: f"{problem.loss(peer.result) / ours:.3f}, {seconds(peer.seconds / splits)}"
        for name, peer in peers.items()
    }
    return {"Data": problem.name, **cells}

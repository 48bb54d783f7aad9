"""The whole bisector path of a GLM, against the default lasso paths of adelie and glmnet."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import expit

import bisector
from bench.harness.memory import peak_memory
from bench.harness.page import Table, seconds
from bench.harness.session import Bench
from bench.harness.timing import best_time
from bench.workloads import regression

FAMILIES = ["gaussian", "binomial", "poisson"]
REFERENCE_TOL = 1e-5
PROBLEMS: dict[str, dict[str, Any]] = {
    "n = 10,000, p = 1,000": {"n": 10_000, "p": 1_000},
    "the same, correlation 0.9": {"n": 10_000, "p": 1_000, "correlation": 0.9},
    "the same, no zero coefficient": {"n": 10_000, "p": 1_000, "signals": 1_000},
    "n = 500, p = 20": {"n": 500, "p": 20, "signals": 5},
    "n = 20,000, p = 2,000": {"n": 20_000, "p": 2_000},
    "n = 1,000,000, p = 50": {"n": 1_000_000, "p": 50},
}
SCALING = [(10_000, 250), (10_000, 500), (10_000, 1_000), (10_000, 2_000), (40_000, 500), (160_000, 500)]
MEMORY = [(10_000, 1_000), (20_000, 2_000), (1_000_000, 50)]


def run(bench: Bench) -> Iterator[Table]:
    for family in FAMILIES:
        yield Table(
            f"Time of the {family} path",
            "The speed-up is over the faster peer. The error is the timed path's largest, in full-model "
            f"standard errors, against a run with `tol={REFERENCE_TOL:g}`; the default `tol` is 0.001.",
            _comparisons(bench, family),
        )
    yield Table(
        "Scaling with n and p",
        "Each time is followed by its ratio to n p² + p³, in picoseconds.",
        (_scaling(n, p) for n, p in SCALING),
    )
    yield Table(
        "Peak memory beyond the input",
        "In megabytes, beside the size of X and of one p-by-p matrix.",
        (_memory(n, p) for n, p in MEMORY),
    )


def _comparisons(bench: Bench, family: str) -> Iterator[dict[str, Any]]:
    for name, settings in PROBLEMS.items():
        X, y, _ = regression(family, **settings)
        yield {"Problem": name, **_compare(bench, X, y, family)}
    if family == "binomial" and (spam := bench.data("spambase")) is not None:
        y = (spam.pop("type") == "spam").to_numpy(float)
        X = np.asfortranarray(spam, dtype=float)
        yield {"Problem": "spambase (n = 4,601, p = 57)", **_compare(bench, X, y, family)}


def _compare(bench: Bench, X: np.ndarray, y: np.ndarray, family: str) -> dict[str, Any]:
    ours = best_time(lambda: bisector.glm_path(X, y, family))
    # adelie does not standardise, as glmnet does, so it is given standardised columns, untimed.
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    peers = {
        "adelie": bench.peer("adelie", "path", X=standard, y=y, family=family),
        "glmnet": bench.peer("glmnet", "path", X=X, y=y, family=family, threaded=False),
    }
    return {
        "bisector": seconds(ours.seconds),
        **{name: seconds(peer.seconds) for name, peer in peers.items()},
        "Speed-up": min(peer.seconds for peer in peers.values()) / ours.seconds,
        "Steps": len(ours.result.order),
        "Error": f"{_error(ours.result, X, y, family):.1e}",
    }


def _error(path: Any, X: np.ndarray, y: np.ndarray, family: str) -> float:
    exact = bisector.glm_path(X, y, family, tol=REFERENCE_TOL)
    gaps = np.column_stack([path.intercept - exact.intercept, path.coef - exact.coef])
    design = np.column_stack([np.ones(len(X)), X])
    score = design @ np.r_[exact.intercept[0], exact.coef_at(0)]
    if family == "binomial":
        design *= np.sqrt(expit(score) * expit(-score))[:, None]
    elif family == "poisson":
        design *= np.exp(score / 2)[:, None]
    errors = np.sqrt(exact.dispersion[0] * np.diag(np.linalg.inv(design.T @ design)))
    return float(np.abs(gaps / errors).max())


def _default_call(family: str, n: int, p: int) -> Callable[[], Any]:
    X, y, _ = regression(family, n, p)
    return functools.partial(bisector.glm_path, X, y, family)


def _scaling(n: int, p: int) -> dict[str, Any]:
    row: dict[str, Any] = {"n": n, "p": p}
    for family in FAMILIES:
        time = best_time(_default_call(family, n, p), runs=3, budget=1.0).seconds
        row[family] = f"{seconds(time)} ({1e12 * time / (n * p**2 + p**3):.0f})"
    return row


def _memory(n: int, p: int) -> dict[str, Any]:
    added = {family: peak_memory(_default_call, family, n, p).added for family in FAMILIES}
    return {"n": n, "p": p, "X": 8e-6 * n * p, "p by p": 8e-6 * p * p, **added}

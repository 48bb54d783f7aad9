"""Forward paths: their speed, and what sharing groups between responses gains or loses."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri

from bench.harness.page import Table, seconds
from bench.harness.session import Bench
from bench.harness.timing import best_time
from bench.workloads import regression
from bisector import lars_path

RESPONSES, REPLICATES = 5, 200
# The model, the errors' standard deviation and correlation, and whether the responses share their groups.
CASES = [
    ("I", 0.2, 0.0, True),
    ("I", 0.2, 0.5, True),
    ("I", 1.0, 0.0, True),
    ("I", 1.0, 0.5, True),
    ("III", 2.0, 0.0, True),
    ("I", 1.0, 0.0, False),
]
# Rows, groups, columns per group, and the true groups.
MODELS = {"I": (50, 15, 2, [0, 2, 4]), "III": (100, 16, 3, [2, 5])}


def run(bench: Bench) -> Iterator[Table]:
    yield Table(
        "The whole lasso path",
        "Against scikit-learn's `lars_path`, with a Gram matrix where n > p. Both times include the Gram "
        "matrix, and only bisector's includes checking and standardising the data. The difference is the "
        "largest between the last coefficients.",
        (_lasso(bench, n, p) for n, p in [(10_000, 1_000), (500, 5_000), (200, 20_000)]),
    )
    yield Table(
        "MRRGV with 200 groups of 5 columns and 20 responses",
        "Against adelie's multi-response group lasso at its defaults. These are different estimators: "
        "MRRGV's path is exact and ends at a least-squares fit, and adelie solves a grid of penalties, "
        "which it may end early. Ten groups matter.",
        (_grouped(bench, n) for n in [10_000, 500]),
    )
    yield Table(
        "MRRGV against group LARS on each response",
        f"The designs are models I and III of Yuan and Lin (2006), with {RESPONSES} responses, standard "
        f"normal true coefficients, shrunken estimates chosen by Cp, and {REPLICATES} replicates. Model I "
        "has 50 rows and 15 three-level factors, of which 3 matter; model III has 100 rows and 16 cubics, "
        "of which 2 matter. Neighbouring responses' errors have correlation rho. In the last case no group "
        "matters to two responses. Model error is the mean squared error of the fitted mean at new rows, "
        "without the intercept. Figures are means per response, and a pair is for each response alone / "
        "MRRGV in the 2-norm.",
        (_simulation(*case) for case in CASES),
    )


def _lasso(bench: Bench, n: int, p: int) -> dict[str, Any]:
    X, y, _ = regression("gaussian", n, p)
    ours = best_time(lambda: lars_path(X, y, method="lasso").coef)
    peer = bench.peer("lars", "lasso", X=X, y=y, gram=n > p)
    return {
        "n": n,
        "p": p,
        "bisector": seconds(ours.seconds),
        "Steps": len(ours.result) - 1,
        "scikit-learn": seconds(peer.seconds),
        "Its steps": peer.result["steps"],
        "Difference": float(np.abs(ours.result[-1] - peer.result["last"]).max()),
        "Speed-up": peer.seconds / ours.seconds,
    }


def _grouped(bench: Bench, n: int) -> dict[str, Any]:
    rng, groups = np.random.default_rng(0), np.arange(1000) // 5
    X = regression("gaussian", n, 1000)[0]
    signal = X @ (rng.standard_normal((1000, 20)) * np.isin(groups, rng.choice(200, 10, False))[:, None])
    Y = signal * np.sqrt(2) / signal.std() + rng.standard_normal(signal.shape)
    ours = best_time(lambda: lars_path(X, Y, groups=groups))
    peer = bench.peer("adelie", "path", X=X, y=Y, family="multigaussian", groups=list(range(0, 1000, 5)))
    return {
        "n": n,
        "bisector": seconds(ours.seconds),
        "Steps": ours.result.n_steps,
        "adelie": seconds(peer.seconds),
        "Its penalties": peer.result["models"],
        "Its last model's groups": peer.result["largest"] // 100,
        "Speed-up": peer.seconds / ours.seconds,
    }


def _chain(size: int, correlation: float) -> np.ndarray:
    return correlation ** np.abs(np.subtract.outer(np.arange(size), np.arange(size)))


def _predictors(model: str, n: int, rng: np.random.Generator) -> np.ndarray:
    count = MODELS[model][1]
    normals = rng.standard_normal((n, count))
    if model == "III":
        values = (normals + rng.standard_normal((n, 1))) / np.sqrt(2)
        return (values[:, :, None] ** np.arange(1, 4)).reshape(n, -1)
    values = normals @ np.linalg.cholesky(_chain(count, 0.5)).T
    return np.stack([values < ndtri(1 / 3), values > ndtri(2 / 3)], axis=2).reshape(n, -1).astype(float)


def _estimate(X: np.ndarray, Y: np.ndarray, groups: np.ndarray, norm: float = 2) -> np.ndarray:
    return lars_path(X, Y, groups=groups, norm=norm, n_threads=1).select("cp", refit=False).coef


def _simulation(model: str, sd: float, rho: float, shared: bool) -> dict[str, Any]:
    (n, count, width, true_groups), rng = MODELS[model], np.random.default_rng(0)
    groups, covariance = np.arange(count).repeat(width), np.cov(_predictors(model, 200_000, rng).T)
    matters = np.zeros((count, RESPONSES), bool)
    for response in range(RESPONSES):
        matters[true_groups if shared else slice(response, None, RESPONSES), response] = True
    scores = []
    for _ in range(REPLICATES):
        X, truth = _predictors(model, n, rng), rng.standard_normal((len(groups), RESPONSES)) * matters[groups]
        Y = (
            X @ truth
            + sd * rng.standard_normal((n, RESPONSES)) @ np.linalg.cholesky(_chain(RESPONSES, rho)).T
        )
        alone = np.column_stack([_estimate(X, y, groups) for y in Y.T])
        estimates = np.array([alone, *(_estimate(X, Y, groups, norm) for norm in (1, 2, np.inf))])
        errors = estimates - truth
        excluded = ~estimates.reshape(4, count, width, RESPONSES).any(axis=2)
        parts = [errors * (covariance @ errors), excluded & ~matters, excluded & matters]
        scores.append([part.sum(axis=(1, 2)) / RESPONSES for part in parts])
    error, rightly, wrongly = np.mean(scores, axis=0)
    return {
        "Model, sd, rho": f"{model}, {sd:g}, {rho:g}" + ", disjoint groups" * (not shared),
        "Model error, each alone": error[0],
        "MRRGV, 1-norm": error[1],
        "2-norm": error[2],
        "inf-norm": error[3],
        "2-norm wins": f"{np.mean([errors[2] < errors[0] for errors, *_ in scores]):.1%}",
        "Correctly excluded groups": f"{rightly[0]:.1f} / {rightly[2]:.1f}",
        "Wrongly excluded groups": f"{wrongly[0]:.2f} / {wrongly[2]:.2f}",
    }

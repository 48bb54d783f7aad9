"""The other families' whole paths, against the default lasso paths of adelie and glmnet."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import bisector
from bench.harness.page import Table, seconds
from bench.harness.session import Bench
from bench.harness.timing import best_time
from bench.suites.glm import REFERENCE_TOL
from bench.workloads import regression
from bisector import families

ROWS, COEFFICIENTS = 10_000, 1_000
GLMNET_LIMIT = 10.0  # seconds

LOGISTIC = families.Custom(
    loss=lambda y, eta: math.log1p(math.exp(-abs(eta))) + max(eta, 0.0) - y * eta,
    gradient=lambda y, eta: (1.0 if eta > 0 else math.exp(-abs(eta))) / (1 + math.exp(-abs(eta))) - y,
    mean=lambda eta: 1 / (1 + math.exp(-eta)),
    information=lambda eta: math.exp(-abs(eta)) / (1 + math.exp(-abs(eta))) ** 2,
)


@dataclass(frozen=True)
class Case:
    family: str | families.Family
    response: str
    glmnet: str | None  # R code
    adelie: str | None = None
    width: int = 1
    options: dict[str, str] = field(default_factory=dict)  # for glmnet


CASES = {
    "probit": Case("probit", "binary", "binomial('probit')", "probit"),
    "cloglog": Case("cloglog", "binary", "binomial('cloglog')"),
    "quasi-binomial": Case("quasi_binomial", "binary", "'binomial'", "binomial"),
    "quasi-Poisson": Case("quasi_poisson", "counts", "'poisson'", "poisson"),
    "negative binomial, shape estimated": Case("negative_binomial", "counts", "MASS::negative.binomial(2)"),
    "gamma": Case("gamma", "gamma", "Gamma('log')"),
    "gamma, inverse link": Case(families.Gamma("inverse"), "inverse gamma", "Gamma()"),
    "inverse Gaussian": Case("inverse_gaussian", "wald", "inverse.gaussian('log')"),
    "Tweedie": Case("tweedie", "claims", None),
    "Cox": Case("cox", "survival", "'cox'", "cox", options={"cox.ties": "efron"}),
    "multinomial, 4 classes": Case("multinomial", "classes", "'multinomial'", "multinomial", 4),
    "multinomial, 10 classes": Case("multinomial", "classes", "'multinomial'", "multinomial", 10),
    "normal, 4 responses": Case("gaussian", "responses", "'mgaussian'", "multigaussian", 4),
}


def run(bench: Bench) -> Iterator[Table]:
    yield Table(
        f"Time of each family's path, with {ROWS:,} rows and {COEFFICIENTS:,} coefficients",
        f"The speed-up is over the faster peer. glmnet is stopped after {GLMNET_LIMIT:g} s, and is told the "
        "negative binomial's shape. Both peers run a quasi-likelihood as the plain family, whose lasso path "
        "is the same. The error is in full-model standard errors, against a run with "
        f"`tol={REFERENCE_TOL:g}`.",
        ({"Family": name, **_compare(bench, case)} for name, case in CASES.items()),
    )
    yield Table(
        "A logistic family written in Python and compiled by numba",
        "The time of the whole path, after the family has been compiled once.",
        (_custom(n, p) for n, p in [(ROWS, COEFFICIENTS), (100_000, 50), (500, 20)]),
    )


def problem(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and the true coefficients are those of the Poisson workload."""
    X, _, beta = regression("poisson", ROWS, COEFFICIENTS // case.width)
    rng, score = np.random.default_rng(1), X @ beta
    mean, scores = np.exp(score), X @ (beta[:, None] * rng.standard_normal((len(beta), case.width)))
    times, censoring = rng.exponential(1 / mean), rng.exponential(3, ROWS)
    responses = {
        "binary": 1.0 * (rng.normal(score) > 0.3),
        "counts": 1.0 * rng.poisson(rng.gamma(2, mean / 2)),
        "gamma": rng.gamma(2, mean / 2),
        "inverse gamma": rng.gamma(2, 0.5 / (score + 4)),
        "wald": rng.wald(mean, 4),
        "claims": rng.gamma(rng.poisson(2 * np.sqrt(mean)), np.sqrt(mean) / 2),
        "survival": np.column_stack([np.ceil(365 * np.minimum(times, censoring)), times < censoring]),
        "classes": np.eye(case.width)[(2 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)],
        "responses": rng.normal(2 * scores),
    }
    return X, responses[case.response]


def _compare(bench: Bench, case: Case) -> dict[str, Any]:
    X, y = problem(case)
    ours = best_time(lambda: bisector.glm_path(X, y, case.family))
    row: dict[str, Any] = {"bisector": seconds(ours.seconds), "adelie": "", "glmnet": "", "Speed-up": ""}
    rivals = []
    if case.adelie:
        peer = bench.peer("adelie", "path", X=(X - X.mean(axis=0)) / X.std(axis=0), y=y, family=case.adelie)
        row["adelie"] = seconds(peer.seconds)
        rivals.append((peer.seconds, ""))
    if case.glmnet:
        inputs = {"X": X, "y": y, "family": case.glmnet, "limit": GLMNET_LIMIT, **case.options}
        peer = bench.peer("glmnet", "family_path", threaded=False, **inputs)
        over = "over " * (not peer.result["finished"])
        row["glmnet"] = over + seconds(peer.seconds)
        rivals.append((peer.seconds, over))
    if rivals:
        least, over = min(rivals)
        row["Speed-up"] = f"{over}{least / ours.seconds:.1f}"
    return row | {"Error": f"{error(ours.result, X, y, case):.1e}"}


def error(path: Any, X: np.ndarray, y: np.ndarray, case: Case) -> float:
    exact = bisector.glm_path(X, y, case.family, tol=REFERENCE_TOL)
    full = exact.select(size=exact.n_steps)
    errors = np.sqrt(full.covariance.diagonal()).reshape(-1, *full.coef.shape[1:])
    gaps = np.concatenate([(path.intercept - exact.intercept)[:, None], path.coef - exact.coef], axis=1)
    return float(np.abs(gaps[:, -len(errors) :] / errors).max())


def _custom(n: int, p: int) -> dict[str, Any]:
    X, y, _ = regression("binomial", n, p, signals=min(30, p // 4))
    LOGISTIC.kernel()
    built_in = best_time(lambda: bisector.glm_path(X, y, "binomial")).seconds
    custom = best_time(lambda: bisector.glm_path(X, y, LOGISTIC)).seconds
    return {
        "n": n,
        "p": p,
        "Built in": seconds(built_in),
        "numba": seconds(custom),
        "Ratio": custom / built_in,
    }

"""The default estimators against abess, the cross-validated lasso and backward stepwise."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

import bisector
from bench.harness.page import Table, seconds
from bench.harness.session import Bench
from bench.harness.timing import best_time
from bench.harness.training_sets import fit_each
from bench.workloads import QUALITY, regression, twins

FAMILIES = ["gaussian", "binomial", "poisson"]
SEEDS = {"gaussian": 30, "binomial": 10, "poisson": 10}
ABESS_LIMIT = 5.0  # seconds
COUNTS = ["nvisits", "ovisits", "novisits", "emergency", "hospital"]
# The file, its response, the family, and columns that are not predictors.
FILES = [
    ("eyedata", "trim32", "gaussian", []),
    ("colon", "tissue", "binomial", []),
    ("spambase", "type", "binomial", []),
    ("saheart", "chd", "binomial", []),
    ("nmes1988", "visits", "poisson", COUNTS),
    ("prostate", "lpsa", "gaussian", ["split"]),
    ("house_prices", "price", "gaussian", []),
    ("birthwt", "low", "binomial", ["bwt"]),
    ("biochemists", "art", "poisson", []),
    ("slump", "strength", "gaussian", ["slump", "flow"]),
]


@dataclass(frozen=True)
class Problem:
    """Rows, and which of them each training set has."""

    name: str
    family: str
    X: np.ndarray
    y: np.ndarray
    training: np.ndarray


def run(bench: Bench) -> Iterator[Table]:
    yield Table(
        "Support and risk on synthetic problems",
        "Each cell is the mean support F1, then the mean excess risk: the deviance of the fitted means "
        "against the true ones on new rows. There are 30 seeds for a normal response and 10 for the others. "
        "A problem is n, p, the signals and the neighbours' correlation. Stepwise needs p < n.",
        (_synthetic_row(bench, family, settings) for family in FAMILIES for settings in QUALITY),
    )
    yield Table(
        "Held-out deviance on real data",
        "The mean deviance (and columns used) over 30 splits of 75/25, or 10 for spambase. The last column "
        "is the standard error of the difference between bisector and abess.",
        (_real_row(bench, problem) for problem in real_problems(bench)),
    )
    yield Table("Near-duplicate columns", "On `workloads.twins`, over 100 seeds.", _twins())
    yield Table(
        "Time of a default estimator",
        "The whole `fit`, beside the bare path and the peers' defaults. "
        f"abess is stopped after {ABESS_LIMIT:g} s.",
        _times(bench),
    )


def _estimate(X: np.ndarray, y: np.ndarray, family: str) -> np.ndarray:
    model = (
        bisector.BisectorClassifier() if family == "binomial" else bisector.BisectorRegressor(family)
    ).fit(X, y)
    return np.append(model.intercept_, model.coef_)


def peer_fits(bench: Bench, problem: Problem) -> dict[str, np.ndarray]:
    adapters = {"abess": "abess", "CV lasso": "lasso" if problem.family == "gaussian" else "glmnet"}
    if problem.X.shape[1] < problem.training[:, 0].sum():
        adapters["stepwise"] = "stepwise"
    inputs = {"X": problem.X, "y": problem.y, "training": problem.training, "family": problem.family}
    return {
        name: np.array(bench.peer(adapter, "select", threaded=False, **inputs).result["fits"])
        for name, adapter in adapters.items()
    }


def our_fits(problem: Problem) -> np.ndarray:
    return fit_each(lambda X, y: _estimate(X, y, problem.family), problem.X, problem.y, problem.training)[0]()


def synthetic_problem(family: str, settings: tuple) -> tuple[Problem, np.ndarray]:
    X, y, truths = zip(
        *(regression(family, *settings, seed=seed) for seed in range(SEEDS[family])), strict=True
    )
    training = np.repeat(np.eye(SEEDS[family]), settings[0], axis=0)
    return Problem(
        f"{family}: {', '.join(map(str, settings[:4]))}", family, np.vstack(X), np.hstack(y), training
    ), np.array(truths)


def support_and_risk(
    fits: np.ndarray, truths: np.ndarray, family: str, settings: tuple
) -> tuple[float, float]:
    chosen, true = fits[:, 1:] != 0, truths != 0
    f1 = 2 * (chosen & true).sum(axis=1) / (chosen.sum(axis=1) + true.sum(axis=1))
    X, model = regression(family, 5000, *settings[1:], seed=1000)[0], bisector.families.resolve(family)
    means = model.mean(X @ truths.T - 0.5 * (family == "binomial"))
    risks = [
        model.deviance(mean, fit[0] + X @ fit[1:], np.full(len(X), 1 / len(X)))
        for mean, fit in zip(means.T, fits, strict=True)
    ]
    return float(f1.mean()), float(np.mean(risks))


def _synthetic_row(bench: Bench, family: str, settings: tuple) -> dict[str, Any]:
    problem, truths = synthetic_problem(family, settings)
    fits = {"bisector": our_fits(problem), **peer_fits(bench, problem)}
    scores = {name: support_and_risk(fit, truths, family, settings) for name, fit in fits.items()}
    cells = {name: f"{f1:.3f}, {risk:.3g}" for name, (f1, risk) in scores.items()}
    return {
        "Problem": problem.name,
        **cells,
        "Risk / better of abess and lasso": scores["bisector"][1]
        / min(scores["abess"][1], scores["CV lasso"][1]),
    }


def real_problems(bench: Bench) -> Iterator[Problem]:
    X, y = load_diabetes(return_X_y=True)
    pairs = [
        X[:, i] * X[:, j]
        for i, j in itertools.combinations_with_replacement(range(10), 2)
        if (i, j) != (1, 1)
    ]
    yield _split("diabetes, with interactions", "gaussian", np.column_stack([X, *pairs]), y)
    yield _split("breast cancer", "binomial", *load_breast_cancer(return_X_y=True))
    for name, response, family, others in FILES:
        if (frame := bench.data(name)) is not None:
            y = pd.get_dummies(frame[[response]], drop_first=True).to_numpy(float)[:, 0]
            X = pd.get_dummies(frame.drop(columns=[response, *others]), drop_first=True).to_numpy(float)
            yield _split(name, family, np.log(X) if name == "colon" else X, y)


def _split(name: str, family: str, X: np.ndarray, y: np.ndarray) -> Problem:
    splitter = (StratifiedShuffleSplit if family == "binomial" else ShuffleSplit)(
        10 if name == "spambase" else 30, test_size=0.25, random_state=0
    )
    training = np.array([np.isin(np.arange(len(y)), rows) for rows, _ in splitter.split(X, y)], float).T
    y = (y - y.mean()) / y.std() if family == "gaussian" else y.astype(float)
    return Problem(name, family, (X - X.mean(axis=0)) / X.std(axis=0), y, training)


def held_out_deviances(fits: np.ndarray, problem: Problem) -> np.ndarray:
    family, shares = (
        bisector.families.resolve(problem.family),
        (1 - problem.training) / (1 - problem.training).sum(axis=0),
    )
    return np.array(
        [
            family.deviance(problem.y, fit[0] + problem.X @ fit[1:], share)
            for fit, share in zip(fits, shares.T, strict=True)
        ]
    )


def _real_row(bench: Bench, problem: Problem) -> dict[str, Any]:
    fits = {"bisector": our_fits(problem), **peer_fits(bench, problem)}
    losses = {name: held_out_deviances(fit, problem) for name, fit in fits.items()}
    cells = {
        name: f"{losses[name].mean():.3f} ({np.count_nonzero(fit[:, 1:]) / len(fit):.1f})"
        for name, fit in fits.items()
    }
    gaps = losses["bisector"] - losses["abess"]
    return {
        "Data": problem.name,
        **cells,
        "bisector / lasso": f"{losses['bisector'].mean() / losses['CV lasso'].mean():.3f}",
        "Noise": f"{gaps.std(ddof=1) / np.sqrt(len(gaps)):.3f}",
    }


def _twins() -> Iterator[dict[str, Any]]:
    kept = np.bincount(
        [np.count_nonzero(_estimate(*twins(seed=seed), "gaussian")[1:3]) for seed in range(100)], minlength=3
    )
    yield {"Loses both": kept[0], "Keeps one": kept[1], "Keeps both": kept[2]}


def _times(bench: Bench) -> Iterator[dict[str, Any]]:
    for (n, p), family in itertools.product([(10_000, 1_000), (500, 50_000)], FAMILIES):
        yield {"Problem": f"{family}: n = {n:,}, p = {p:,}", **_time(bench, family, n, p)}


def _time(bench: Bench, family: str, n: int, p: int) -> dict[str, Any]:
    X, y, _ = regression(family, n, p)
    fit, path = (
        best_time(lambda: _estimate(X, y, family)).seconds,
        best_time(lambda: bisector.glm_path(X, y, family)).seconds,
    )
    row = {"fit": seconds(fit), "Bare path": seconds(path), "fit / path": fit / path}
    if p < n:
        name, peer = "abess", bench.peer("abess", "limited", X=X, y=y, family=family, limit=ABESS_LIMIT)
    else:
        name, peer = "adelie's path", bench.peer("adelie", "path", X=X, y=y, family=family)
    over = "over " * (not peer.result.get("finished", True))
    return row | {
        "Peer": f"{name}, {over}{seconds(peer.seconds)}",
        "Speed-up": f"{over}{peer.seconds / fit:.1f}",
    }

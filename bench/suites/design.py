"""Approximate D-optimal designs for the Rasch Poisson counts model, against AlgDesign."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench.harness.memory import peak_memory
from bench.harness.page import Table, seconds
from bench.harness.session import Bench
from bench.harness.timing import best_time
from bench.workloads import rasch_beta
from bisector.design import Design, RaschModel, rasch_poisson

ORDER = 2
COEFFICIENTS = {"symmetric": 0.0, "perturbed": 0.2}


def run(bench: Bench) -> Iterator[Table]:
    yield Table(
        "Optimal design for 12 rules with pairwise interactions",
        "4,096 candidates and 79 parameters. bisector is asked for an efficiency of 0.9999, and AlgDesign's "
        "approximate `optFederov` runs at its defaults. Both bounds are Kiefer-Wolfowitz bounds, recomputed "
        "from the returned weights. Each perturbed coefficient is changed at random by up to 20%.",
        (_comparison(bench, name) for name in COEFFICIENTS),
    )
    yield Table(
        "Optimal design for 20 rules with pairwise interactions",
        "1,048,576 candidates and 211 parameters, to an efficiency of 0.999. The memory is the peak of the "
        "whole process.",
        (_large(name) for name in COEFFICIENTS),
    )


def _beta(k: int, coefficients: str) -> np.ndarray:
    beta = rasch_beta(k, ORDER)
    return beta * (1 + COEFFICIENTS[coefficients] * np.random.default_rng(0).uniform(-1, 1, len(beta)))


def _call(k: int, coefficients: str, efficiency: float) -> Callable[[], Design]:
    return functools.partial(rasch_poisson, k, ORDER, _beta(k, coefficients), efficiency)


def _bound(G: np.ndarray, rows: Any, weights: Any) -> str:
    information = G[rows].T * (np.asarray(weights) / np.sum(weights)) @ G[rows]
    return f"{G.shape[1] / (G.T * np.linalg.solve(information, G.T)).sum(axis=0).max():.5f}"


def _comparison(bench: Bench, coefficients: str) -> dict[str, Any]:
    ours = best_time(_call(12, coefficients, 0.9999))
    model = RaschModel(12, ORDER, _beta(12, coefficients))
    regressors, levels = model.rows(model.points(np.arange(2**12)))
    G = regressors * np.exp(levels / 2)[:, None]
    peer = bench.peer("algdesign", "approximate", G=G, threaded=False)
    return {
        "Coefficients": coefficients,
        "bisector": seconds(ours.seconds),
        "bisector's bound": _bound(G, model.masks(ours.result.points), ours.result.weights),
        "AlgDesign": seconds(peer.seconds),
        "AlgDesign's bound": _bound(G, **peer.result),
        "Speed-up": peer.seconds / ours.seconds,
    }


def _large(coefficients: str) -> dict[str, Any]:
    timed = best_time(_call(20, coefficients, 0.999))
    return {
        "Coefficients": coefficients,
        "Time": seconds(timed.seconds),
        "Bound": f"{timed.result.efficiency_bound:.5f}",
        "Support points": len(timed.result.weights),
        "Memory (MB)": peak_memory(_call, 20, coefficients, 0.999).peak,
    }

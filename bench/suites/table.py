"""The path of a contingency table and selection by BIC, against R's step and one fit by scikit-learn."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import bisector
from bench import workloads
from bench.harness.memory import peak_memory
from bench.harness.page import Table, seconds
from bench.harness.session import Bench
from bench.harness.timing import best_time

SURVEY = (2, 2, 2, 3, 3, 4, 4, 5)
DEFAULTS: dict[str, Callable[[], np.ndarray]] = {
    "2 x 2 x 2 x 3 x 3 x 4 x 4 x 5, n = 2,500": lambda: workloads.survey(SURVEY, 2_500),
    "the same, n = 300": lambda: workloads.survey(SURVEY, 300),
    "5 x 5 x 5 x 5, n = 1,000": lambda: workloads.survey((5,) * 4, 1_000),
    "10 binary factors, n = 2,000": lambda: workloads.table(10, 2_000),
    "20 binary factors, n = 1,000,000": lambda: workloads.table(20, 1_000_000),
}


def run(bench: Bench) -> Iterator[Table]:
    yield Table(
        "Tables against R's step",
        "Both start from all three-way interactions. BIC is G² plus log n times the number of parameters.",
        _against_step(bench),
    )
    yield Table(
        "Binary tables against one Poisson fit",
        "n = 100,000. bisector follows the whole path from all three-way interactions, and selects. "
        "scikit-learn's Newton-Cholesky solver fits only that starting model, to a design matrix that it is "
        "given. Memory is the peak of bisector's whole process, in megabytes.",
        (_against_one_fit(bench, factors) for factors in (12, 16)),
    )
    yield Table(
        "Sparse tables with the defaults",
        "The time is that of the path and selection by BIC.",
        ({"Table": name, **_with_defaults(make())} for name, make in DEFAULTS.items()),
    )


def _select(counts: Any, max_order: int | None) -> tuple[bisector.TablePath, bisector.TableModel]:
    path = bisector.table_path(counts, max_order=max_order)
    return path, path.select("bic")


def _against_step(bench: Bench) -> Iterator[dict[str, Any]]:
    for name in ["reinis", "rochdale"]:
        if (cells := bench.data(name)) is None:
            continue
        ours = best_time(functools.partial(_select, cells, 3))
        path, model = ours.result
        peer = bench.peer("step", "log_linear", counts=path.counts, order=3, threaded=False)
        yield {
            "Data": name,
            "bisector": seconds(ours.seconds),
            "step": seconds(peer.seconds),
            "Speed-up": peer.seconds / ours.seconds,
            "BIC, bisector": f"{model.criterion.value:.1f}",
            "BIC, step": f"{peer.result['bic']:.1f}",
        }


def _binary_call(factors: int) -> Callable[[], Any]:
    return functools.partial(_select, workloads.table(factors, 100_000), 3)


def _against_one_fit(bench: Bench, factors: int) -> dict[str, Any]:
    ours = best_time(_binary_call(factors))
    path = ours.result[0]
    peer = bench.peer("newton_cholesky", "binary_table", counts=path.counts, order=3)
    return {
        "Factors": factors,
        "Cells": path.counts.size,
        "Parameters": path.n_parameters[0],
        "bisector": seconds(ours.seconds),
        "scikit-learn": seconds(peer.seconds),
        "Ratio": ours.seconds / peer.seconds,
        "Memory": peak_memory(_binary_call, factors).peak,
        "Starting G², bisector": f"{path.model(0).deviance:,.1f}",
        "Starting G², scikit-learn": f"{peer.result['deviance']:,.1f}",
    }


def _with_defaults(counts: np.ndarray) -> dict[str, Any]:
    ours = best_time(functools.partial(_select, counts, None), runs=3, budget=1.0)
    path = ours.result[0]
    return {
        "Empty cells": f"{np.mean(counts == 0):.0%}",
        "Highest order": path.max_order,
        "Parameters": path.n_parameters[0],
        "Pseudo-count": path.pseudo_count,
        "Time": seconds(ours.seconds),
    }

"""Gaussian graphs: the default estimator and the complete path, against three graphical lassos."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import bisector
from bench.harness.memory import peak_memory
from bench.harness.page import Table, seconds
from bench.harness.session import Bench
from bench.harness.timing import Timed, best_time
from bench.workloads import dense_graph, graph, hub_graph

PEERS = {"glassopath": "glasso", "huge": "huge", "GraphicalLassoCV": "graphical_lasso"}
# Beyond this many variables only huge, the fastest peer there, is run: the others take minutes.
MOST_FOR_ALL_PEERS = 300
HARDER = {
    "random, n = 200, d = 100": (graph, 200, 100),
    "random, n = 60, d = 100": (graph, 60, 100),
    "hubs, n = 1,000, d = 100": (hub_graph, 1000, 100),
    "hubs, n = 200, d = 100": (hub_graph, 200, 100),
    "dense, n = 1,000, d = 50": (dense_graph, 1000, 50),
}


def run(bench: Bench) -> Iterator[Table]:
    yield Table(
        "Selecting a sparse graph",
        "Edge F1, and the time with selection, on random graphs of mean degree 3 with n = 1,000. "
        "bisector is the default `BisectorGraph`. glassopath (100 penalties) and huge (its default 10) "
        "select by EBIC. "
        f"The speed-up is over the fastest peer; beyond d = {MOST_FOR_ALL_PEERS}, only huge is run.",
        ({"d": d, **_recovery(bench, *graph(1000, d))} for d in [50, 100, 200, 500, 1000]),
    )
    yield Table(
        "Harder graphs",
        "As above, on one sample each. A hub has 19 neighbours, and the dense graph a quarter of all edges.",
        ({"Graph": name, **_recovery(bench, *make(n, d))} for name, (make, n, d) in HARDER.items()),
    )
    yield Table(
        "Edge F1 over ten seeds",
        "The default `BisectorGraph` on the random graphs above. With few rows, single samples vary widely.",
        (_over_seeds(n, d) for n, d in [(1000, 50), (1000, 100), (1000, 200), (1000, 500), (200, 100)]),
    )
    yield Table(
        "Held-out likelihood of graphs",
        "The mean log-likelihood of a held-out quarter of the rows, standardised, where higher is better; "
        "then the number of edges and the time. One random split.",
        _held_out(bench),
    )
    yield Table(
        "Time and memory of graph paths",
        "With n = 1,000 and the default `tol`. Memory is the whole process at its peak. The first table "
        "has the time of GraphicalLassoCV on the same data.",
        (
            _cost(*case)
            for case in [("complete", 50), ("complete", 100), ("screened", 500), ("estimator", 1000)]
        ),
    )


def _precisions(bench: Bench, X: np.ndarray) -> dict[str, Timed]:
    """Each method's time and estimate. X is standardised."""
    fits = {"bisector": best_time(lambda: bisector.BisectorGraph().fit(X).precision_)}
    for name, adapter in PEERS.items():
        if name == "huge" or X.shape[1] <= MOST_FOR_ALL_PEERS:
            # glasso is serial Fortran, and GraphicalLassoCV's coordinate descent is serial too.
            timed = bench.peer(adapter, "graph", X=X, threaded=name == "huge")
            fits[name] = Timed(timed.seconds, np.array(timed.result["precision"]))
    return fits


def _edges(precision: np.ndarray) -> np.ndarray:
    return np.triu(precision != 0, 1)


def _f1(precision: np.ndarray, truth: np.ndarray) -> float:
    found = _edges(precision)
    return float(2 * np.sum(found & truth) / (found.sum() + truth.sum() / 2))


def _over_seeds(n: int, d: int) -> dict[str, Any]:
    samples = (graph(n, d, seed) for seed in range(10))
    scores = [_f1(bisector.BisectorGraph().fit(X).precision_, truth) for X, truth in samples]
    return {"n": n, "d": d, "Mean": float(np.mean(scores)), "Least": min(scores), "Greatest": max(scores)}


def _recovery(bench: Bench, X: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    fits = _precisions(bench, X)
    row: dict[str, Any] = {}
    for name, fit in fits.items():
        row[name] = f"{_f1(fit.result, truth):.2f}, {seconds(fit.seconds)}"
    ours = fits.pop("bisector").seconds
    return {**row, "Speed-up": min(fit.seconds for fit in fits.values()) / ours}


def _held_out(bench: Bench) -> Iterator[dict[str, Any]]:
    for name in ["bfi", "stock_returns"]:
        if (frame := bench.data(name)) is None:
            continue
        train, test = np.split(
            np.random.default_rng(0).permutation(frame.to_numpy(float)), [len(frame) * 3 // 4]
        )
        train, test = ((part - train.mean(axis=0)) / train.std(axis=0) for part in (train, test))
        row = {"Data": f"{name} (n = {len(frame):,}, d = {frame.shape[1]})"}
        for method, fit in _precisions(bench, train).items():
            K = fit.result
            score = (np.linalg.slogdet(K / (2 * np.pi))[1] - np.sum(test @ K * test) / len(test)) / 2
            row[method] = f"{score:.2f}, {_edges(K).sum():,} edges, {seconds(fit.seconds)}"
        yield row


def _call(kind: str, d: int) -> Callable[[], Any]:
    X = graph(1000, d)[0]
    if kind == "estimator":
        return functools.partial(bisector.BisectorGraph().fit, X)
    return functools.partial(bisector.graph_path, X, screen=False if kind == "complete" else "auto")


def _cost(kind: str, d: int) -> dict[str, Any]:
    timed = best_time(_call(kind, d), budget=5.0)
    calls = {"complete": "graph_path(X, screen=False)", "screened": "graph_path(X)"}
    return {
        "Call": f"`{calls.get(kind, 'BisectorGraph().fit(X)')}`",
        "d": d,
        "Steps": getattr(timed.result, "path_", timed.result).n_steps,
        "Time": seconds(timed.seconds),
        "Megabytes": peak_memory(_call, kind, d).peak,
    }

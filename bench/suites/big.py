"""Sparse matrices, frames of factors, and more rows than a worker can hold."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bisector
from bench.harness.memory import peak_memory, peak_so_far
from bench.harness.page import Table, seconds
from bench.harness.session import Bench
from bench.harness.timing import best_time
from bench.workloads import claims, regression, sparse_regression

SPARSE_SHAPE = (200_000, 2_000)
CHUNKED_SHAPE, CHUNK_ROWS, WORKERS = (1_250_000, 500), 50_000, 2


def run(bench: Bench) -> Iterator[Table]:
    yield Table(
        "A sparse matrix",
        "The whole path for n = 200,000 and p = 2,000 at 1% density, against the default lasso paths. The "
        "speed-up is over the faster peer. The peak is that of the whole process, input included.",
        (_sparse(bench, family) for family in ["gaussian", "binomial", "poisson"]),
    )
    yield Table(
        "A frame of factors",
        "A Poisson model of 200,000 rows with eight factors (one of 40 levels), six numeric columns and an "
        "exposure. bisector goes from the frame to `select().summary()`. statsmodels fits the full model "
        "once, from a matrix that is coded already. The gap is the largest between their full fits.",
        _factors(bench),
    )
    yield Table(
        "A 5 GB array, through Dask",
        f"n = 1,250,000 and p = 500, in files that the system has cached. {WORKERS} local workers with one "
        "thread each map a chunk of 200 MB for each task. The gap is the largest between the two paths, in "
        "full-model standard errors; the default `tol` is 0.001.",
        _chunked(*CHUNKED_SHAPE),
    )


def _sparse_call(family: str) -> Callable[[], Any]:
    return functools.partial(bisector.glm_path, *sparse_regression(family, *SPARSE_SHAPE), family)


def _sparse(bench: Bench, family: str) -> dict[str, Any]:
    X, y = sparse_regression(family, *SPARSE_SHAPE)
    ours = best_time(lambda: bisector.glm_path(X, y, family), budget=4.0)
    inputs = {"values": X.data, "rows": X.indices, "starts": X.indptr, "y": y, "family": family}
    peers = {
        "adelie": bench.peer("adelie", "sparse_path", **inputs),
        "glmnet": bench.peer("glmnet", "sparse_path", threaded=False, **inputs),
    }
    return {
        "Family": family,
        "bisector": seconds(ours.seconds),
        **{name: seconds(peer.seconds) for name, peer in peers.items()},
        "Speed-up": min(peer.seconds for peer in peers.values()) / ours.seconds,
        "Steps": len(ours.result.order),
        "Peak (MB)": peak_memory(_sparse_call, family).peak,
    }


def _factors(bench: Bench) -> Iterator[dict[str, Any]]:
    frame = claims()
    y, offset = frame.pop("claims").to_numpy(), np.log(frame.pop("exposure").to_numpy())
    coded = pd.get_dummies(frame, prefix_sep="[", drop_first=True, dtype=float)
    peer = bench.peer(
        "statsmodels", "poisson", X=np.column_stack([np.ones(len(y)), coded]), y=y, offset=offset
    )
    theirs = dict(zip(coded.columns, peer.result["coefficients"][1:], strict=True))

    def report(formula: str | None) -> tuple[Any, str]:
        path = bisector.glm_path(frame, y, "poisson", formula=formula, offset=offset)
        return path, path.select().summary()

    for name, formula in [("the frame's columns", None), ("a formula", " + ".join(frame.columns))]:
        ours = best_time(functools.partial(report, formula))
        path = ours.result[0]
        expected = [theirs[column.replace("[T.", "[").rstrip("]")] for column in path.column_names]
        yield {
            "Terms from": name,
            "bisector": seconds(ours.seconds),
            "statsmodels": seconds(peer.seconds),
            "Share of its time": ours.seconds / peer.seconds,
            "Gap": f"{np.abs(path.coef_at(0) - expected).max():.1e}",
        }


def _chunked(n: int, p: int) -> Iterator[dict[str, Any]]:
    import dask.array as da
    from distributed import Client, LocalCluster

    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        X, y, beta = regression("binomial", n, p)
        chunks = [
            _saved(X[first : first + CHUNK_ROWS], Path(folder) / f"{first}.npy")
            for first in range(0, n, CHUNK_ROWS)
        ]
        responses = {"gaussian": X @ beta + np.random.default_rng(1).standard_normal(n), "binomial": y}
        for family, y in responses.items():
            remote, local = (
                best_time(functools.partial(bisector.glm_path, held, y, family), runs=1)
                for held in (da.concatenate(chunks), X)
            )
            yield {
                "Family": family,
                "Dask": seconds(remote.seconds),
                "In memory": seconds(local.seconds),
                "Worker's peak (MB)": max(client.run(peak_so_far).values()),
                "Gap": f"{_gap(remote.result, local.result):.1e}",
            }


def _saved(chunk: np.ndarray, file: Path) -> Any:
    import dask
    import dask.array as da

    np.save(file, np.asfortranarray(chunk))
    return da.from_delayed(dask.delayed(np.load)(file, mmap_mode="r"), chunk.shape, chunk.dtype)


def _gap(path: Any, other: Any) -> float:
    errors = np.sqrt(other.select(size=len(other.order)).covariance.diagonal())
    return float(
        np.abs(np.column_stack([path.intercept - other.intercept, path.coef - other.coef]) / errors).max()
    )

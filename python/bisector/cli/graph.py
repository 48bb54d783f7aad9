"""bisector graph: which variables depend on each other, given all the rest."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bisector.cli.names import match_column
from bisector.cli.output import Result, write_csv
from bisector.cli.reader import read_data, refuse_labels, refuse_missing
from bisector.cli.selecting import add_selection_arguments, sections
from bisector.models.graph import GraphModel, GraphPath, Graphs, select_graph
from bisector.paths.schedule import ORDER_TOL


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--n-samples", type=int, metavar="N", help="FILE is a covariance matrix of N rows")
    for option, text in [("--keep", "an edge that every graph has"), ("--forbid", "an edge that none has")]:
        parser.add_argument(option, nargs=2, action="append", default=[], metavar=("A", "B"), help=text)
    parser.add_argument("--mle", action="store_true", help="do not shrink the chosen graph's estimate")
    parser.add_argument("--ridge", type=float, metavar="A", help="the path's shrinkage; 0 is as published")
    parser.add_argument("--screen", type=int, metavar="K", help="start from K edges, or from all if K is 0")
    parser.add_argument(
        "--tol", type=float, default=ORDER_TOL, help="in standard errors (default: %(default)s)"
    )
    parser.add_argument("--stability", type=int, metavar="N", help="count each edge in N half-samples")
    parser.add_argument("--output", type=Path, metavar="FILE.csv", help="also write the edges")
    add_selection_arguments(parser, Graphs.criteria())


def run(arguments: argparse.Namespace) -> Result:
    if arguments.n_samples is not None and (arguments.stability is not None or arguments.criterion == "cv"):
        raise ValueError("--stability and --criterion cv need the rows of the data, not a covariance matrix")
    frame = read_data(arguments, needed=[name for edge in arguments.keep + arguments.forbid for name in edge])
    refuse_labels(frame, "correct it, or leave the column out with --ignore")
    if not arguments.drop_missing:
        refuse_missing(frame)
    path, model = _select(frame, arguments)
    edges = _edges(model, frame, arguments)
    if arguments.output:
        write_csv(edges, arguments.output)
    if arguments.save:
        model.save(arguments.save)
    problem = {"Variables": len(path.labels), "Rows used": int(path.n_samples)}
    *before, chosen = sections(problem, path, model, "edges")
    return Result("Gaussian graph", [*before, replace(chosen, table=edges)])


def _select(frame: pd.DataFrame, arguments: argparse.Namespace) -> tuple[GraphPath, GraphModel]:
    start: dict[str, Any] = {
        role: [[match_column(name, frame, f"--{role}") for name in edge] for edge in getattr(arguments, role)]
        for role in ["keep", "forbid"]
    }
    start["ridge"] = "auto" if arguments.ridge is None else arguments.ridge
    start["screen"] = "auto" if arguments.screen is None else arguments.screen or False
    data = {"X" if arguments.n_samples is None else "covariance": frame, "n_samples": arguments.n_samples}
    start["tol"], data["missing"] = arguments.tol, "drop"
    choice = {"criterion": arguments.criterion, "size": arguments.size, "refit": arguments.mle or "ridge"}
    return select_graph(start, data, arguments.threads, arguments.progress, **choice)


def _edges(model: GraphModel, frame: pd.DataFrame, arguments: argparse.Namespace) -> pd.DataFrame:
    edges = model.to_frame()
    if arguments.stability is None:
        return edges
    counted = model.stability(
        frame, arguments.stability, missing="drop", n_threads=arguments.threads, progress=arguments.progress
    )
    return edges.merge(counted[["source", "target", "frequency"]], how="left")

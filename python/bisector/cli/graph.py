"""bisector graph: which variables depend on each other, given all the rest."""

from __future__ import annotations

import argparse
from pathlib import Path

import pandas as pd

from bisector.cli.names import match_column
from bisector.cli.output import add_save_argument, write_csv
from bisector.cli.reader import add_data_arguments, read_data, refuse_labels, refuse_missing
from bisector.cli.result import Result, Section
from bisector.foundations.runtime import Runtime, running
from bisector.models.graph import GraphModel, GraphPath
from bisector.models.graph.nested import CRITERIA, ORDER_TOL
from bisector.models.graph.recipe import select_graph
from bisector.models.graph.sample import read_sample
from bisector.models.graph.start import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--n-samples", type=int, metavar="N", help="FILE is a covariance matrix of N rows")
    parser.add_argument("--drop-missing", action="store_true", help="leave out rows with missing values")
    for option, text in [("--keep", "an edge that every graph has"), ("--forbid", "an edge that none has")]:
        parser.add_argument(option, nargs=2, action="append", default=[], metavar=("A", "B"), help=text)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--criterion", type=str.lower, choices=CRITERIA, default="auto", help="(default: auto)"
    )
    choice.add_argument("--size", type=int, metavar="K", help="take the graph with K candidate edges")
    parser.add_argument("--mle", action="store_true", help="do not shrink the chosen graph's estimate")
    parser.add_argument("--ridge", type=float, metavar="A", help="the path's shrinkage; 0 is as published")
    parser.add_argument("--screen", type=int, metavar="K", help="start from K edges, or from all if K is 0")
    parser.add_argument(
        "--tol", type=float, default=ORDER_TOL, help="in standard errors (default: %(default)s)"
    )
    parser.add_argument("--stability", type=int, metavar="N", help="count each edge in N half-samples")
    parser.add_argument("--output", type=Path, metavar="FILE.csv", help="also write the edges")
    add_save_argument(parser)
    add_data_arguments(parser)


def run(arguments: argparse.Namespace) -> Result:
    if arguments.n_samples is not None and (arguments.stability is not None or arguments.criterion == "cv"):
        raise ValueError("--stability and --criterion cv need the rows of the data, not a covariance matrix")
    frame = read_data(arguments, needed=[name for edge in arguments.keep + arguments.forbid for name in edge])
    refuse_labels(frame, "correct it, or leave the column out with --ignore")
    if not arguments.drop_missing:
        refuse_missing(frame)
    with running(arguments.threads, arguments.progress) as runtime:
        path, model = _select(frame, arguments, runtime)
    edges = _edges(model, frame, arguments)
    if arguments.output:
        write_csv(edges, arguments.output)
    if arguments.save:
        model.save(arguments.save)
    facts = {
        "Criterion": model.criterion.title,
        "Criterion value": model.criterion.value,
        "Step": model.step,
        "Edges": len(edges),
        "Deviance": model.deviance,
        "Degrees of freedom": model.degrees_of_freedom,
        "Log-likelihood": model.log_likelihood,
    }
    figures = {
        "The criterion along the path": model.criterion.plot,
        "The network": model.plot,
        "The partial correlations": model.plot_heatmap,
    }
    sections = [
        Section("Problem", {"Variables": len(path.labels), "Rows used": int(path.n_samples)}, path.notes),
        Section("Path", table=path.to_frame(), figures={"The edges along the path": path.plot}),
        Section("Selected model", facts, model.notes[len(path.notes) :], edges, figures),
    ]
    return Result("Gaussian graph", sections)


def _select(
    frame: pd.DataFrame, arguments: argparse.Namespace, runtime: Runtime
) -> tuple[GraphPath, GraphModel]:
    X, covariance = (frame, None) if arguments.n_samples is None else (None, frame)
    sample = read_sample(X, covariance, arguments.n_samples, "drop", False, runtime)
    keep, forbid = (
        [[match_column(name, frame, f"--{role}") for name in edge] for edge in getattr(arguments, role)]
        for role in ["keep", "forbid"]
    )
    ridge = "auto" if arguments.ridge is None else arguments.ridge
    screen = "auto" if arguments.screen is None else arguments.screen or False
    settings = Settings.read(sample.labels, keep, forbid, ridge, screen, arguments.tol)
    return select_graph(
        sample, settings, runtime, arguments.criterion, not arguments.mle, size=arguments.size
    )


def _edges(model: GraphModel, frame: pd.DataFrame, arguments: argparse.Namespace) -> pd.DataFrame:
    edges = model.to_frame()
    if arguments.stability is None:
        return edges
    counted = model.stability(
        frame, arguments.stability, missing="drop", n_threads=arguments.threads, progress=arguments.progress
    )
    return edges.merge(counted[["source", "target", "frequency"]], how="left")

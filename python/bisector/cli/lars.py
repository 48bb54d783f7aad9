"""bisector lars: the forward path of a linear regression, and the model selected from it."""

from __future__ import annotations

import argparse
from typing import Any

import pandas as pd

import bisector
from bisector.cli.glm import add_weight_arguments
from bisector.cli.names import match_column, match_columns
from bisector.cli.output import Result
from bisector.cli.reader import read_data, refuse_identifiers, refuse_labels, refuse_missing
from bisector.cli.selecting import add_selection_arguments, path_options, sections, select
from bisector.models.forward.nested import ForwardModels
from bisector.models.forward.path import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--response", action="append", required=True, metavar="A,B", help="one or more columns to explain"
    )
    parser.add_argument("--method", choices=METHODS, default="lar", help="(default: lar)")
    parser.add_argument(
        "--group", action="append", default=[], metavar="A,B", help="columns that enter together; may repeat"
    )
    parser.add_argument(
        "--norm", choices=["1", "2", "inf"], default="2", help="combines the responses (default: 2)"
    )
    parser.add_argument("--scale-responses", action="store_true", help="for responses in different units")
    add_weight_arguments(parser)
    parser.add_argument("--max-steps", type=int, metavar="N", help="stop the path after N steps")
    parser.add_argument("--sigma2", type=float, help="the error variance, if it is known")
    parser.add_argument("--no-refit", action="store_true", help="keep the path's shrunken estimates")
    add_selection_arguments(parser, ForwardModels.criteria())


def run(arguments: argparse.Namespace) -> Result:
    frame = read_data(arguments, needed=[*arguments.response, *arguments.group, arguments.weights])
    responses = match_columns(arguments.response, frame, "--response")
    weights = [] if arguments.weights is None else [match_column(arguments.weights, frame, "--weights")]
    X = frame.drop(columns=responses + weights)
    refuse_labels(frame[responses], "for classes, use bisector glm")
    refuse_identifiers(X)
    if not arguments.drop_missing:
        refuse_missing(frame)
    path = bisector.lars_path(
        X,
        frame[responses],
        method=arguments.method,
        groups=_groups(X, arguments.group),
        norm=float(arguments.norm),
        sample_weight=frame[weights[0]] if weights else None,
        weight_kind=arguments.weight_kind,
        scale_responses=arguments.scale_responses,
        max_steps=arguments.max_steps,
        **path_options(arguments),
    )
    model = select(path, arguments, refit=not arguments.no_refit, sigma2=arguments.sigma2)
    given: dict[str, Any] = {"Responses": responses, "Method": path._title(), "Rows read": len(frame)}
    given |= {"Weights": weights[0]} if weights else {}
    return Result("Forward regression", sections(given, path, model, "coefficients"))


def _groups(X: pd.DataFrame, values: list[str]) -> list[str] | None:
    """One label per column: its own name, or the names in its group."""
    labels: dict[str, str] = {}
    for value in values:
        members = match_columns([value], X, "--group")
        if again := [name for name in members if name in labels]:
            raise ValueError(f"--group: {again[0]!r} is in two groups")
        labels |= dict.fromkeys(members, ", ".join(members))
    return [labels.get(name, name) for name in X] if labels else None

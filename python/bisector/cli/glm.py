"""bisector glm: the path of a regression, and the model selected from it."""

from __future__ import annotations

import argparse
import dataclasses
from typing import Any

import numpy as np
import pandas as pd

import bisector
from bisector.cli.names import is_mentioned, match_column, match_columns
from bisector.cli.output import Result
from bisector.cli.reader import read_data, refuse_identifiers, refuse_labels, refuse_missing
from bisector.cli.selecting import add_selection_arguments, path_options, sections, select
from bisector.data.weights import KINDS
from bisector.models.regression.nested import Regressions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model = parser.add_mutually_exclusive_group(required=True)
    model.add_argument(
        "--response", action="append", metavar="A,B", help="the columns to explain; all others are candidates"
    )
    model.add_argument("--formula", help="the response and the candidates, such as 'y ~ a * b + log(c)'")
    parser.add_argument(
        "--family",
        default="gaussian",
        help="such as gaussian (the default), binomial, poisson, multinomial or cox",
    )
    parser.add_argument("--link", help="another link of the family, such as probit or inverse")
    parser.add_argument("--power", type=float, help="of a tweedie family (default: 1.5)")
    parser.add_argument("--shape", type=float, help="of a negative_binomial family (default: estimated)")
    add_weight_arguments(parser)
    add_offset_arguments(parser)
    parser.add_argument("--keep", action="append", metavar="A,B", help="terms that stay in every model")
    parser.add_argument(
        "--tol", type=float, default=1e-3, help="accuracy in standard errors (default: 0.001)"
    )
    add_selection_arguments(parser, Regressions.criteria())


def add_weight_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weights", metavar="NAME", help="a column of weights, trials or exposures")
    parser.add_argument(
        "--weight-kind",
        type=str.lower,
        choices=KINDS,
        default="auto",
        help="what the weights mean; frequency repeats rows (default: auto, which goes by the family)",
    )


def add_offset_arguments(parser: argparse.ArgumentParser) -> None:
    shift = parser.add_mutually_exclusive_group()
    shift.add_argument("--offset", metavar="NAME", help="a column added to the linear predictor")
    shift.add_argument("--exposure", metavar="NAME", help="a column whose logarithm is the offset")


def run(arguments: argparse.Namespace) -> Result:
    family = _family(arguments)
    roles = {role: getattr(arguments, role) for role in ["weights", "offset", "exposure"]}
    frame = read_data(
        arguments, needed=[*(arguments.response or []), *roles.values(), *(arguments.keep or [])]
    )
    names = {role: match_column(name, frame, f"--{role}") for role, name in roles.items() if name is not None}
    responses = match_columns(arguments.response, frame, "--response")
    if family.traits.is_normal:
        refuse_labels(frame[responses], "for classes, give --family binomial or --family multinomial")
    path = bisector.glm_path(
        **_problem(frame, responses, names, arguments),
        family=family,
        weight_kind=arguments.weight_kind,
        tol=arguments.tol,
        **path_options(arguments),
    )
    given = {"Formula": arguments.formula} if arguments.formula else {"Response": ", ".join(responses)}
    given |= {role.capitalize(): name for role, name in names.items()}
    given |= {"Family": family.name, "Rows read": len(frame)}
    return Result("Bisector regression", sections(given, path, select(path, arguments), "coefficients"))


def _family(arguments: argparse.Namespace) -> bisector.families.Family:
    family: Any = bisector.families.resolve(arguments.family)
    settings = {
        name: value for name in ["link", "power", "shape"] if (value := getattr(arguments, name)) is not None
    }
    if foreign := sorted(set(settings) - {field.name for field in dataclasses.fields(family)}):
        raise ValueError(f"--{foreign[0]} does not apply to the {family.name} family")
    return dataclasses.replace(family, **settings)


def _problem(
    frame: pd.DataFrame, responses: list[str], names: dict[str, str], arguments: argparse.Namespace
) -> dict[str, Any]:
    """The data arguments of `glm_path`. `names` has the column of each other role that was given."""
    columns = {role: frame[name] for role, name in names.items()}
    X = frame.drop(columns=[*responses, *names.values()])
    if arguments.formula:
        # So that a dot does not stand for a column that has another job.
        unnamed = [name for name in names.values() if not is_mentioned(name, arguments.formula)]
        model = {
            "X": frame.drop(columns=unnamed),
            "formula": arguments.formula,
            "keep": _formula_terms(arguments.keep),
        }
    else:
        refuse_identifiers(X)
        y = frame[responses[0] if len(responses) == 1 else responses]
        model = {"X": X, "y": y, "keep": match_columns(arguments.keep, X, "--keep")}
    if not arguments.formula and not arguments.drop_missing:
        refuse_missing(frame)
    offset = offset_column(frame, arguments)
    return {**model, "sample_weight": columns.get("weights"), "offset": offset}


def _formula_terms(values: list[str] | None) -> list[str]:
    """A term such as bs(x, df=4) has commas of its own, so a value with brackets is one term."""
    return [
        term.strip() for value in values or [] for term in ([value] if "(" in value else value.split(","))
    ]


def offset_column(frame: pd.DataFrame, arguments: argparse.Namespace) -> pd.Series | None:
    if arguments.offset is not None:
        return frame[match_column(arguments.offset, frame, "--offset")]
    if arguments.exposure is None:
        return None
    exposure = frame[match_column(arguments.exposure, frame, "--exposure")]
    if exposure.dtype.kind not in "iuf":
        raise ValueError(f"--exposure: column {exposure.name!r} holds labels, not numbers")
    if len(rows := np.flatnonzero(exposure < 0)):
        value = exposure.iloc[rows[0]]
        raise ValueError(
            f"--exposure must not be negative, but {exposure.name!r} is {value} in data row {rows[0] + 1}"
        )
    with np.errstate(divide="ignore"):
        return np.log(exposure)

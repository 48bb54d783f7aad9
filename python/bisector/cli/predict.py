"""bisector predict: a saved model's predictions for new rows."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bisector
from bisector.cli.glm import add_offset_arguments, offset_column
from bisector.cli.names import listed, match_column, match_columns, numbers
from bisector.cli.output import Result, as_csv, write_csv
from bisector.cli.reader import add_data_arguments, read_data, refuse_cells, refuse_labels, refuse_missing
from bisector.foundations.report import Section

_FLAGS = {"false": False, "true": True}
_ANY_TEXT: list[Any] = []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, metavar="MODEL.json", help="a model from --save, or from save() in Python"
    )
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--kind", choices=["mean", "link", "class"], default="mean", help="(default: mean)")
    kind.add_argument(
        "--times", type=numbers, metavar="T1,T2", help="a Cox model's survival past these times"
    )
    add_offset_arguments(parser)
    parser.add_argument(
        "--trust", action="store_true", help="run the model's formula even if it has unknown Python code"
    )
    parser.add_argument("--output", type=Path, metavar="FILE.csv", help="(default: standard output)")
    add_data_arguments(parser, columns_help="copy these columns, such as an identifier, to the output")


def run(arguments: argparse.Namespace) -> Result:
    model = bisector.load(arguments.model, trust=arguments.trust)
    if isinstance(model, bisector.GlmModel):
        frame, predicted = _from_regression(model, arguments)
    elif arguments.kind != "mean" or arguments.times or arguments.offset or arguments.exposure:
        raise ValueError("--kind, --times, --offset and --exposure are for regression models only")
    elif isinstance(model, bisector.TableModel):
        frame, X = _read(dict(zip(model._table.names, model._table.levels, strict=True)), arguments)
        predicted = pd.DataFrame({"fitted": model.predict(X)})
    elif isinstance(model, bisector.GraphModel):
        frame, X = _read(dict.fromkeys(model.labels), arguments)
        predicted = _by_label(model.predict(X), "mean", model.labels)
    else:
        raise ValueError(
            f"{arguments.model} holds only the parameters of a potential, so it cannot predict rows"
        )
    table = pd.concat([frame[match_columns(arguments.columns, frame, "--columns")], predicted], axis=1)

    if arguments.output:
        write_csv(table, arguments.output)
    text = f"Wrote {len(table):,} predictions." if arguments.output else as_csv(table)
    kind = "survival" if arguments.times else arguments.kind
    return Result("Predictions", [Section("Predictions", {"Kind": kind}, table=table)], text)


def _from_regression(
    model: bisector.GlmModel, arguments: argparse.Namespace
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if model.has_offset and not (arguments.offset or arguments.exposure):
        raise ValueError("the model was fitted with an offset; give --offset or --exposure")
    if hasattr(model.coding, "variables"):
        inputs = set(model.inputs)
        used = [variable for variable in model.coding.variables if variable.name in inputs]
        frame, X = _read({v.name: _ANY_TEXT if v.is_text else v.levels for v in used}, arguments)
    else:  # An array's columns are named x0, x1 and so on.
        frame, X = _read(dict.fromkeys(model.column_names[column] for column in model.inputs), arguments)
        X = X.reindex(columns=model.column_names, fill_value=0.0)
    offset = offset_column(frame, arguments)
    if arguments.times:
        survival = model.predict_survival(X, arguments.times, offset)
        return frame, _by_label(survival, "survival", [f"{time:.15g}" for time in arguments.times])
    return frame, _named(model.predict(X, offset, arguments.kind), model, arguments.kind)


def _read(levels: dict[Any, list | None], arguments: argparse.Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns read, and the model's own among them. `levels` has None for a numeric column."""
    names = [str(name) for name in levels]
    factors = [str(name) for name in levels if levels[name] is not None]
    needed = [*names, arguments.offset, arguments.exposure]
    # A model that uses no column still needs the number of rows.
    frame = read_data(arguments, needed, factors, copy_columns=any(needed) or bool(arguments.columns))
    found = {name: match_column(str(name), frame, "the model") for name in levels}
    refuse_missing(frame[list(found.values())], remedy="fill it in, or remove the row")
    columns = {name: _as_fitted(frame[found[name]], levels[name]) for name in levels}
    return frame, pd.DataFrame(columns, frame.index)


def _as_fitted(column: pd.Series, levels: list | None) -> pd.Series:
    """A model may have levels that are not text, such as 3 or True, and takes a flag as a number."""
    if levels is _ANY_TEXT:
        return column
    if levels is None and (
        column.dtype != "category" or not set(map(_spelling, column.unique())) <= {*_FLAGS}
    ):
        refuse_labels(column.to_frame(), "the model was fitted on numbers there")
        return column
    if levels is None:
        return column.map(lambda label: _FLAGS[_spelling(label)]).astype(bool)
    alike = {_spelling(level): level for level in levels}
    exact = {str(level): level for level in levels}
    found = {label: exact.get(str(label), alike.get(_spelling(label))) for label in column.cat.categories}
    unseen = column.isin([label for label, level in found.items() if level is None])
    refuse_cells(column, unseen, f"a level that the fit never saw; it saw {listed(list(exact))}")
    return column.map(found).astype("category")


def _spelling(label: Any) -> str:
    """Programs differ in writing a flag as TRUE, True or true, and a whole number as 6 or 6.0."""
    text = str(label)
    return text.lower() if text.lower() in _FLAGS else re.sub(r"^(-?\d+)\.0$", r"\1", text)


def _named(values: np.ndarray, model: bisector.GlmModel, kind: str) -> pd.DataFrame:
    if values.ndim == 1:
        return pd.DataFrame(
            {f"mean[{model.classes[1]}]" if model.classes and kind == "mean" else kind: values}
        )
    return _by_label(values, kind, model.classes or range(values.shape[1]))


def _by_label(values: np.ndarray, kind: str, labels: Iterable[Any]) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"{kind}[{label}]" for label in labels])

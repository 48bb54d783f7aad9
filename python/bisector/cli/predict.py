"""bisector predict: a saved regression model's predictions for new rows."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import bisector
from bisector.cli.glm import add_offset_arguments, offset_column
from bisector.cli.names import match_columns
from bisector.cli.output import as_csv, write_csv
from bisector.cli.reader import add_data_arguments, read_data, refuse_missing
from bisector.cli.result import Result, Section


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.json", help="a model from bisector glm --save")
    parser.add_argument("--kind", choices=["mean", "link", "class"], default="mean", help="(default: mean)")
    add_offset_arguments(parser)
    parser.add_argument("--output", type=Path, metavar="FILE.csv", help="(default: standard output)")
    add_data_arguments(parser, columns_help="copy these columns, such as an identifier, to the output")


def run(arguments: argparse.Namespace) -> Result:
    model = bisector.load(arguments.model)
    if not isinstance(model, bisector.GlmModel):
        raise ValueError(f"{arguments.model} is not a regression model, so it does not predict rows")
    variables = getattr(model.coding, "variables", None)
    if variables is None:
        raise ValueError("the model was fitted on an array, so its columns have no names to find in the file")
    shift = arguments.offset or arguments.exposure
    if model.has_offset and shift is None:
        raise ValueError("the model was fitted with an offset; give --offset or --exposure")

    names = [str(variable.name) for variable in variables]
    factors = [str(variable.name) for variable in variables if variable.levels is not None]
    frame = read_data(arguments, [*names, shift], factors, only_needed=True)
    found = match_columns(names, frame, "the model")
    refuse_missing(frame[found], remedy="fill it in, or remove the row")
    X = pd.DataFrame({v.name: _as_fitted(frame[n], v.levels) for v, n in zip(variables, found, strict=True)})
    predicted = _named(
        model.predict(X, offset_column(frame, arguments), arguments.kind), model, arguments.kind
    )
    table = pd.concat([frame[match_columns(arguments.columns, frame, "--columns")], predicted], axis=1)

    if arguments.output:
        write_csv(table, arguments.output)
    text = f"Wrote {len(table):,} predictions." if arguments.output else as_csv(table)
    return Result("Predictions", [Section("Predictions", {"Kind": arguments.kind}, table=table)], text)


def _as_fitted(column: pd.Series, levels: list | None) -> pd.Series:
    """A model fitted in Python may have levels that are not text, such as 3 or True."""
    if levels is None:
        return column
    by_text = {str(level): level for level in levels}
    return column.cat.rename_categories(lambda label: by_text.get(label, label))


def _named(values: np.ndarray, model: bisector.GlmModel, kind: str) -> pd.DataFrame:
    if values.ndim == 1:
        return pd.DataFrame(
            {f"mean[{model.classes[1]}]" if model.classes and kind == "mean" else kind: values}
        )
    labels = model.classes or range(values.shape[1])
    return pd.DataFrame(values, columns=[f"{kind}[{label}]" for label in labels])

"""bisector table: the log-linear model of a contingency table."""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np
import pandas as pd

from bisector.cli.names import listed, match_column, match_columns
from bisector.cli.output import Result
from bisector.cli.reader import read_data, refuse_identifiers, refuse_missing
from bisector.cli.selecting import add_selection_arguments, path_options, sections, select
from bisector.foundations.report import Section
from bisector.models.table import TableModel, table_path
from bisector.models.table.inputs import count_column
from bisector.models.table.nested import Tables

MOST_CELLS_SHOWN = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--count", metavar="NAME", help="the column of counts (default: one named count or freq, if any)")
    option("--max-order", type=int, metavar="K", help="the most factors in an interaction")
    option("--by", choices=["term", "parameter"], default="term", help="what leaves at each step")
    option("--keep", action="append", default=[], metavar="A:B", help="a term that stays in every model")
    option(
        "--structural-zero",
        action="append",
        default=[],
        metavar="A=x,B=y",
        help="the cells with these levels cannot occur",
    )
    option("--pseudo-count", type=float, metavar="C", help="added to each cell (default: only if needed)")
    option("--prune", action="store_true", help="then also select among the lower interactions")
    option("--tol", type=float, default=1e-3, help="accuracy in standard errors (default: 0.001)")
    add_selection_arguments(parser, Tables.criteria())


def run(arguments: argparse.Namespace) -> Result:
    frame, count = _read(arguments)
    factors = frame.drop(columns=[] if count is None else [count])
    if count is None:
        refuse_identifiers(factors)
    if not arguments.drop_missing:
        refuse_missing(frame)
    path = table_path(
        frame,
        count=count,
        max_order=arguments.max_order,
        by=arguments.by,
        keep=[term for text in arguments.keep for term in _terms(text, factors)],
        structural_zeros=[_cells(text, factors) for text in arguments.structural_zero],
        pseudo_count="auto" if arguments.pseudo_count is None else arguments.pseudo_count,
        tol=arguments.tol,
        **path_options(arguments),
    )
    model = select(path, arguments, prune=arguments.prune)
    problem = {
        "Factors": list(path.factors),
        "Levels": list(path.counts.shape),
        "Counts": "one per row" if count is None else count,
        "Total": round(path.counts.sum()) if path.counts.sum() % 1 == 0 else path.counts.sum(),
        "Highest order": path.max_order,
        "Pseudo-count": path.pseudo_count,
    }
    parts = [*sections(problem, path, model, "interactions"), _cells_section(model)]
    return Result("Log-linear model selection", parts)


def _read(arguments: argparse.Namespace) -> tuple[pd.DataFrame, str | None]:
    """The columns to use, and which of them has the counts."""
    if arguments.count:
        frame = read_data(arguments, needed=[arguments.count])
        return frame, match_column(arguments.count, frame, "--count")
    # The reader would apply --columns before a column of counts is recognised, and so lose it.
    frame = read_data(argparse.Namespace(**vars(arguments) | {"columns": None}), arguments.columns or [])
    count = count_column(frame)
    chosen = {count, *(match_columns(arguments.columns, frame, "--columns") or frame)}
    return frame[[name for name in frame if name in chosen]], count


def _cells_section(model: TableModel) -> Section:
    cells = model.fitted.assign(residual=model.residuals["pearson"].to_numpy())
    notes = [f"A cell is named by its {listed(cells.index.names)}. The residuals are Pearson's."]
    if len(cells) > MOST_CELLS_SHOWN:
        notes.append(f"These are the {MOST_CELLS_SHOWN} of the {len(cells):,} cells with the largest ones.")
        cells = cells.iloc[np.argsort(-cells["residual"].abs().to_numpy(), kind="stable")[:MOST_CELLS_SHOWN]]
    cells.insert(0, "cell", cells.index.tolist())  # A factor may have the name of another column.
    return Section("Cells", notes=notes, table=cells.reset_index(drop=True))


def _terms(text: str, factors: pd.DataFrame) -> list[tuple[str, ...]]:
    if text in factors:
        return [(text,)]
    terms = [term.split(":") for term in text.split(",")]
    return [tuple(match_column(name, factors, "--keep") for name in term) for term in terms]


def _cells(text: str, factors: pd.DataFrame) -> dict[str, Any]:
    rule = {}
    for part in text.split(","):
        name, equals, level = part.partition("=")
        if not equals:
            raise ValueError(f"--structural-zero takes FACTOR=LEVEL, joined by commas, not {text!r}")
        name = match_column(name, factors, "--structural-zero")
        levels = {str(value).removesuffix(".0"): value for value in factors[name].dropna().unique().tolist()}
        if level.strip() not in levels:
            raise ValueError(
                f"--structural-zero: {name!r} has no level {level!r}, only {listed(list(levels))}"
            )
        rule[name] = levels[level.strip()]
    return rule

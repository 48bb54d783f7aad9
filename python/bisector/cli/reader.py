"""A command's data file, as a pandas frame of numeric and categorical columns."""

from __future__ import annotations

import argparse
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from bisector.cli.column_types import Cells, Column, as_copy, as_labels, from_text, from_typed
from bisector.cli.names import Names, is_among, is_mentioned, listed, match_columns
from bisector.cli.terminal import tell
from bisector.foundations.runtime import Runtime

_COLUMNS_HELP = "use only these columns, and those that other options name"
# What programs call a column of row names, once they have read it as data.
_ROW_NAMES = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1|row[._]?names|__index_level_\d+__")
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_ASK_ABOUT_NA = "which is unclear; give --na NA if it means missing, or --na= if it is a label"


def add_data_arguments(parser: argparse.ArgumentParser, columns_help: str = _COLUMNS_HELP) -> None:
    """Add FILE and the options that `read_data` follows."""
    parser.add_argument("file", type=Path, metavar="FILE", help="a CSV, TSV, Parquet or Feather file")
    add_reading_arguments(parser, columns_help)


def add_reading_arguments(parser: argparse.ArgumentParser, columns_help: str = _COLUMNS_HELP) -> None:
    group = parser.add_argument_group("reading the file")
    for option, text in [
        ("--columns", columns_help),
        ("--ignore", "leave these columns out"),
        ("--factor", "read these columns as labels, even if they hold numbers"),
    ]:
        group.add_argument(option, action="append", metavar="A,B", help=text)
    group.add_argument("--na", action="append", default=[], metavar="TEXT", help="a cell that means missing")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',' (default: detected)")
    group.add_argument("--skip", type=int, metavar="N", help="lines above the header (default: detected)")
    group.add_argument("--encoding", default="utf-8", metavar="NAME", help="of the text (default: utf-8)")


def read_data(
    arguments: argparse.Namespace,
    needed: Names = (),
    factors: Sequence[str] = (),
    copy_columns: bool = False,
) -> pd.DataFrame:
    """Read the file, and say on stderr what it held. Missing values are NaN.

    `needed` has the names given to the command's own options, which `--columns` then need not repeat.
    `factors` has columns that are labels whatever they hold, such as the factors of a saved model.
    With `copy_columns`, only the needed columns are used, and `--columns` names others that are only copied.
    """
    threads = Runtime.quiet(arguments.threads).threads
    pa.set_cpu_count(threads)
    factors, columns = [*factors, *(arguments.factor or [])], arguments.columns or []
    cells = _read_cells(arguments, as_text=factors + columns if copy_columns else factors)
    table, formula = cells.table, getattr(arguments, "formula", None) or "."  # A dot is every column.
    named = [*needed, *(name for name in table.column_names if is_mentioned(name, formula))]
    names = _chosen(cells, arguments, needed if columns or copy_columns else None, named + factors)
    _refuse_totals(table[next((name for name in table.column_names if name not in cells.row_names), 0)])
    labels = match_columns(factors, table.column_names, "--factor")
    uses_all = is_mentioned(".", formula) and not copy_columns
    used = [name for name in names if uses_all or is_among(name, named)]  # No other is ever refused.

    def convert(name: str) -> Column:
        if cells.decimal is None or table[name].type != pa.string():
            return from_typed(name, table[name], cells.missing, name in labels)
        if name in labels:
            return as_labels(table[name], cells.missing)
        if name in used:
            return from_text(name, table[name], cells.decimal, cells.missing)
        return as_copy(table[name], cells.decimal, arguments.na)

    with ThreadPoolExecutor(threads) as pool:
        frame = pd.DataFrame(dict(zip(names, pool.map(convert, names), strict=True)), copy=False)
    if cells.na_is_unclear and not copy_columns:  # A saved model knows whether NA is one of its levels.
        for name in frame.select_dtypes("category").filter(used):
            refuse_cells(frame[name], frame[name] == "NA", _ASK_ABOUT_NA)
    _describe(frame)
    return frame


def refuse_identifiers(frame: pd.DataFrame) -> None:
    """As a factor, a column of names or dates would fit every row exactly."""
    for name, column in frame.select_dtypes("category").items():
        if (levels := len(column.cat.categories)) > max(10, 0.9 * column.count()):
            raise ValueError(
                f"column {name!r} has {levels:,} different labels in {len(frame):,} rows, such as "
                f"{column.cat.categories[0]!r}, so it cannot be a factor; leave it out with --ignore"
            )


def refuse_labels(frame: pd.DataFrame, remedy: str) -> None:
    for _, column in frame.select_dtypes("category").items():
        labels = column.cat.categories
        words = column.isin(labels[pd.to_numeric(labels, errors="coerce").isna()])
        refuse_cells(column, words, f"which is not a number; {remedy}")


def refuse_cells(column: pd.Series, wrong: pd.Series, reason: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(f"column {column.name!r} has {column.iloc[row]!r} in data row {row + 1}, {reason}")


def refuse_missing(
    frame: pd.DataFrame, remedy: str = "leave such rows out with --drop-missing, or the column with --ignore"
) -> None:
    for name, column in frame.items():
        usable = np.isfinite(column.to_numpy()) if column.dtype.kind == "f" else column.notna().to_numpy()
        if not usable.all():
            row = int(usable.argmin())
            if pd.isna(column.iloc[row]):
                raise ValueError(f"column {name!r} has no value in data row {row + 1}; {remedy}")
            raise ValueError(f"column {name!r} is infinite in data row {row + 1}; correct it")


def _read_cells(arguments: argparse.Namespace, as_text: Sequence[str]) -> Cells:
    file, suffix = arguments.file.absolute(), arguments.file.suffix.lower()  # Arrow would expand a tilde.
    if not file.is_file():
        raise ValueError(f"{arguments.file} {'is not a regular file' if file.exists() else 'does not exist'}")
    if suffix in {".xlsx", ".xls", ".ods"}:
        raise ValueError(f"{arguments.file} is a workbook; save its sheet as CSV")
    if (arguments.skip or 0) < 0:
        raise ValueError("--skip cannot be negative")
    if suffix in {".parquet", ".pq", ".feather", ".arrow"}:
        from pyarrow.parquet import ParquetFile

        with pa.OSFile(str(file)) as raw:
            table = ParquetFile(raw).read() if ".p" in suffix else pa.ipc.open_file(raw).read_all()
        cells = Cells(table, (table.schema.pandas_metadata or {}).get("index_columns", []), arguments.na)
    else:
        from bisector.cli.delimited import read_delimited  # CleverCSV is slow to import.

        cells = read_delimited(file, arguments, as_text)
    if repeated := [name for name, count in Counter(cells.table.column_names).items() if count > 1]:
        raise ValueError(f"more than one column is named {repeated[0]!r}")
    if not cells.table.num_rows or not cells.table.num_columns:
        raise ValueError("the file has no rows of data")
    return cells


def _refuse_totals(first_column: pa.ChunkedArray) -> None:
    last = first_column[-1].as_py()
    if _TOTAL.fullmatch(str(last).strip()) and first_column.to_pylist().count(last) == 1:
        raise ValueError(f"the last row starts with {last!r}, so it seems to be a sum; remove it")


def _chosen(cells: Cells, arguments: argparse.Namespace, only: Names | None, named: Names) -> list[str]:
    """`only` and --columns, or else every column. An index is data only to a user who has `named` it."""
    names = cells.table.column_names
    if only is not None:
        chosen = {*match_columns(filter(None, only), names, arguments.file.name)}
        chosen |= {*match_columns(arguments.columns, names, "--columns")}
    else:
        index = [name for name in names if name in cells.row_names or _ROW_NAMES.fullmatch(name)]
        if index := [name for name in index if not is_among(name, named)]:
            tell(f"Left out the index, which labels the rows, as no option names it: {listed(index)}")
        chosen = {*names} - {*index}
    chosen -= {*match_columns(arguments.ignore, names, "--ignore")}
    if not chosen:
        raise ValueError("no columns are left to use")
    return [name for name in names if name in chosen]


def _describe(frame: pd.DataFrame) -> None:
    levels = {name: len(column.cat.categories) for name, column in frame.select_dtypes("category").items()}
    kinds = {
        "numeric": [name for name in frame if name not in levels],
        "labels": [f"{name} ({count:,} levels)" for name, count in levels.items()],
        "missing": [f"{name} ({count:,})" for name, count in frame.isna().sum().items() if count] or ["none"],
    }
    tell(f"Read {len(frame):,} rows and {frame.shape[1]:,} columns.")
    for kind, names in kinds.items():
        if names:
            tell(f"  {kind + ':':<8} {listed(names)}")
    for name in levels:
        labels = frame[name].cat.categories.astype(str)
        loose = labels.str.normalize("NFKC").str.casefold().str.rstrip(".")
        if len(alike := labels[loose.duplicated(keep=False)]):
            tell(f"  In {name}, these labels look alike, but are kept apart: {listed(list(alike))}")

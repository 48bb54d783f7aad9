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
import pyarrow.compute as pc

from bisector._runtime import Runtime
from bisector.cli.column_types import Column, as_copy, as_labels, from_text, from_typed
from bisector.cli.names import listed, match_columns, may_match
from bisector.cli.terminal import tell

_COLUMNS_HELP = "use only these columns, and those that other options name"


def add_data_arguments(parser: argparse.ArgumentParser, columns_help: str = _COLUMNS_HELP) -> None:
    """Add FILE and the options that `read_data` follows."""
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a CSV, TSV or Parquet file with named columns"
    )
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
    group.add_argument(
        "--encoding", default="utf-8", metavar="NAME", help="the text encoding (default: utf-8)"
    )


def read_data(
    arguments: argparse.Namespace,
    needed: Sequence[str | None] = (),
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
    factors = [*factors, *(arguments.factor or [])]
    copied = (copy_columns and arguments.columns) or []
    table, decimal = _read_table(arguments, [*factors, *copied])
    used = table.column_names
    if arguments.columns or copy_columns:
        used = match_columns(filter(None, needed), used, arguments.file.name)
    names = _chosen(table.column_names, used, arguments)
    labels = set(match_columns(factors, table.column_names, "--factor"))

    def convert(name: str) -> Column:
        if decimal is None or table[name].type != pa.string():
            return from_typed(name, table[name], arguments.na, name in labels)
        if name in labels:
            return as_labels(table[name], arguments.na)
        if copy_columns and name not in used:
            return as_copy(table[name], decimal, arguments.na)
        return from_text(name, table[name], decimal, arguments.na)

    with ThreadPoolExecutor(threads) as pool:
        frame = pd.DataFrame(dict(zip(names, pool.map(convert, names), strict=True)), copy=False)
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


def _read_table(arguments: argparse.Namespace, as_text: Sequence[str]) -> tuple[pa.Table, str | None]:
    """The cells, and the decimal mark of a text file."""
    file = arguments.file.absolute()  # Arrow would expand a leading tilde.
    if not file.is_file():
        raise ValueError(f"{arguments.file} {'is not a regular file' if file.exists() else 'does not exist'}")
    if file.suffix.lower() in {".xlsx", ".xls", ".ods"}:
        raise ValueError(f"{arguments.file} is a workbook; save its sheet as CSV")
    if (arguments.skip or 0) < 0:
        raise ValueError("--skip cannot be negative")
    if file.suffix.lower() in {".parquet", ".pq"}:
        table, decimal = _read_parquet(file), None
    else:
        from bisector.cli.delimited import read_delimited  # CleverCSV is slow to import.

        def needs_text(name: str) -> bool:
            return bool(arguments.na or arguments.decimal) or may_match(name, as_text)

        table, layout = read_delimited(file, arguments.encoding, arguments.skip, needs_text)
        if layout.lines_above:
            tell(f"Took line {layout.lines_above + 1} as the header.")
        table, decimal = _named(_without_blank_rows(table)), arguments.decimal or layout.decimal
    if repeated := [name for name, count in Counter(table.column_names).items() if count > 1]:
        raise ValueError(f"more than one column is named {repeated[0]!r}")
    if not table.num_rows or not table.num_columns:
        raise ValueError("the file has no rows of data")
    _refuse_totals(table.column(0))
    return table, decimal


def _refuse_totals(first_column: pa.ChunkedArray) -> None:
    last = first_column[-1].as_py()
    if (
        re.fullmatch(r"(grand )?totals?:?", str(last).strip().lower())
        and pc.index(first_column, last).as_py() == len(first_column) - 1
    ):
        raise ValueError(
            f"the last row starts with {last!r}, so it seems to be a sum and not data; remove it"
        )


def _read_parquet(file: Path) -> pa.Table:
    import pyarrow.parquet

    with pa.memory_map(str(file)) as stream:
        table = pyarrow.parquet.ParquetFile(stream).read()
    return table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])


def _is_blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim_whitespace(cells), "") if cells.type == pa.string() else cells.is_null()


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = _is_blank(table.column(0))
    for cells in table.columns[1:]:
        if not pc.any(blank).as_py():
            return table
        blank = pc.and_(blank, _is_blank(cells))
    return table.filter(pc.invert(blank))


def _named(table: pa.Table) -> pa.Table:
    """Drop the nameless columns that spreadsheets, R and pandas add, and name any others by position."""
    kept = {}
    for i, (name, cells) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if not name and pc.all(_is_blank(cells)).as_py():
            continue
        if not name and i == 0 and len(pc.unique(cells)) == len(cells):
            tell("Left out the first column, which has no name and labels the rows.")
            continue
        kept[i] = name or f"column{i + 1}"
    return table.select(list(kept)).rename_columns(list(kept.values()))


def _chosen(names: list[str], used: list[str], arguments: argparse.Namespace) -> list[str]:
    chosen = {*used, *match_columns(arguments.columns, names, "--columns")}
    chosen -= set(match_columns(arguments.ignore, names, "--ignore"))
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

"""What the commands that select a model share: their options, and the sections of their results."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bisector.cli.reader import add_data_arguments
from bisector.foundations.report import Section
from bisector.selection.model import SelectedModel


def add_selection_arguments(parser: argparse.ArgumentParser, criteria: Sequence[str]) -> None:
    option, choice = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    choice("--criterion", type=str.lower, choices=criteria, default="auto", help="(default: auto)")
    choice("--size", type=int, metavar="N", help="take the model with N candidate terms")
    option("--drop-missing", action="store_true", help="leave out rows with missing values")
    option("--save", type=Path, metavar="MODEL.json", help="save the model, for bisector predict")
    add_data_arguments(parser)


def path_options(arguments: argparse.Namespace) -> dict[str, Any]:
    missing = "drop" if arguments.drop_missing else "error"
    return {"missing": missing, "n_threads": arguments.threads, "progress": arguments.progress}


def select(path: Any, arguments: argparse.Namespace, **options: Any) -> Any:
    model = path.select(arguments.criterion, size=arguments.size, progress=arguments.progress, **options)
    if arguments.save:
        model.save(arguments.save)
    return model


def sections(problem: dict[str, Any], path: Any, model: SelectedModel, what: str) -> list[Section]:
    """The problem, the path of `what`, and the model. Each note is given once."""
    chosen = model.section()
    return [
        Section("Problem", problem, path.notes),
        Section("Path", table=path.to_frame(), figures={f"The {what} along the path": path.plot}),
        replace(chosen, title="Selected model", notes=[n for n in chosen.notes if n not in path.notes]),
    ]

"""bisector design: the run sheet of a D-optimal experiment."""

from __future__ import annotations

import argparse
from pathlib import Path

import pandas as pd

from bisector.cli.names import listed, numbers
from bisector.cli.output import Result, as_csv, write_csv
from bisector.cli.reader import add_reading_arguments, read_data, refuse_labels, refuse_missing
from bisector.cli.terminal import tell
from bisector.design import Design, RaschModel, d_optimal, rasch_poisson
from bisector.foundations.report import Section


def add_arguments(parser: argparse.ArgumentParser) -> None:
    space = parser.add_mutually_exclusive_group(required=True)
    space.add_argument("--rules", metavar="K|A,B", help="the number of binary rules, or their names")
    space.add_argument(
        "--candidates", dest="file", type=Path, metavar="FILE", help="a table with a row per possible run"
    )
    parser.add_argument(
        "--beta",
        type=numbers,
        required=True,
        metavar="B0,B1",
        help="the guessed coefficients, intercept first; write --beta=-1,2 if that is negative",
    )
    parser.add_argument("--runs", type=int, required=True, metavar="N", help="the size of the experiment")
    parser.add_argument("--order", type=int, help="with --rules: the most rules in a term (default: 1)")
    parser.add_argument("--family", default="poisson", help="with --candidates (default: poisson)")
    parser.add_argument(
        "--efficiency", type=float, default=0.9999, help="to prove before rounding (default: 0.9999)"
    )
    parser.add_argument("--counts", action="store_true", help="write a row per point, and not per run")
    parser.add_argument("--seed", type=int, default=0, help="for the order of the runs (default: 0)")
    parser.add_argument("--output", type=Path, metavar="FILE.csv", help="(default: standard output)")
    add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> Result:
    design = _on_rules(arguments) if arguments.file is None else _on_candidates(arguments)
    if arguments.counts:
        sheet = design.exact(arguments.runs, n_threads=arguments.threads).reset_index(drop=True)
    else:
        sheet = design.run_sheet(arguments.runs, seed=arguments.seed, n_threads=arguments.threads)
    bound = sheet.attrs["efficiency_bound"]
    facts = {"Parameters": design.n_parameters, "Runs": arguments.runs, "Efficiency bound": bound}
    sections = [Section("Design", facts)]
    if arguments.json or arguments.report:
        problem = Section("Problem", {"Family": arguments.family}, table=_guess(design, arguments))
        sections = [problem, *sections, Section("Run sheet", table=sheet)]
    if arguments.output:
        write_csv(sheet, arguments.output)
        return Result("D-optimal design", sections)
    tell(f"{arguments.runs:,} runs for {design.n_parameters:,} parameters; efficiency bound {bound:.6g}")
    return Result("D-optimal design", sections, as_csv(sheet))


def _guess(design: Design, arguments: argparse.Namespace) -> pd.DataFrame:
    """A design is optimal only for these coefficients, so its record must state them."""
    if isinstance(design.model, RaschModel):
        terms, values = [":".join(term) for term in design.model.terms[1:]], design.model.beta
    else:
        terms, values = list(design.points), arguments.beta
    return pd.DataFrame({"coefficient": ["(intercept)", *terms], "guess": values})


def _on_rules(arguments: argparse.Namespace) -> Design:
    if arguments.family != "poisson":
        raise ValueError("--rules is for Poisson counts; for another --family, list the runs in --candidates")
    names = None if arguments.rules.isdecimal() else [name.strip() for name in arguments.rules.split(",")]
    k = int(arguments.rules) if names is None else len(names)
    order, beta = 1 if arguments.order is None else arguments.order, arguments.beta
    if len(beta) == order + 1:
        beta = [beta[len(term)] for term in RaschModel(k, order).terms]
    return rasch_poisson(
        k,
        order,
        beta,
        arguments.efficiency,
        names=names,
        n_threads=arguments.threads,
        progress=arguments.progress,
    )


def _on_candidates(arguments: argparse.Namespace) -> Design:
    if arguments.order is not None:
        raise ValueError("--order is for --rules; with --candidates, give each interaction its own column")
    candidates = read_data(arguments)
    refuse_labels(candidates, "correct it, code a factor as columns of 0 and 1, or give --ignore")
    refuse_missing(candidates, remedy="fill it in, or remove the row")
    slopes = [f"{name} {value:g}" for name, value in zip(candidates, arguments.beta[1:], strict=False)]
    tell(f"Took --beta as the intercept, then in the file's order: {listed(slopes)}.")
    return d_optimal(
        candidates,
        arguments.beta,
        arguments.family,
        efficiency=arguments.efficiency,
        n_threads=arguments.threads,
        progress=arguments.progress,
    )

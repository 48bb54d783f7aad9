"""Run benchmark suites, and regenerate their tables in docs/benchmarks.md."""

import argparse
import importlib
import os
from pathlib import Path

from bench.harness import environments
from bench.suites import SUITES

# The arguments that a suite's `run` takes.
OPTIONS = {"sweep": ["frames", "seed", "frame", "function"]}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--install-peers", action="store_true", help="create the peers' environments")
    parser.add_argument("--only", metavar="WORD", help="print the tables with WORD in the title; write none")
    for option, default, text in [
        ("python", environments.PYTHON, "the peers' Python"),
        ("rscript", environments.RSCRIPT, "the peers' Rscript"),
        ("data", None, "a folder of real data sets"),
    ]:
        variable = f"BENCH_{option.upper()}"
        value = os.environ.get(variable, default)
        parser.add_argument(f"--{option}", type=Path, default=value, help=f"{text} (or set {variable})")
    sweep = parser.add_argument_group("the sweep", "With any of these, its tables are only printed.")
    sweep.add_argument("--frames", type=int, metavar="N", help="how many frames (default: 300)")
    sweep.add_argument("--seed", type=int, help="of the choice of frames (default: 0)")
    sweep.add_argument("--frame", action="append", metavar="PACKAGE/ITEM", help="this frame; can be repeated")
    sweep.add_argument("--function", action="append", metavar="NAME", help="such as graph_path; likewise")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is named {', '.join(sorted(unknown))}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    if arguments.install_peers:
        environments.install_peers()
        return
    # These can pin OpenBLAS to slow kernels. It reads them on loading, so NumPy is imported only below.
    for variable in ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]:
        os.environ.pop(variable, None)
    from bench.harness import page
    from bench.harness.session import Bench

    for suite in arguments.suites or SUITES:
        bench = Bench(arguments.python, arguments.rscript, arguments.data)
        given = {name: getattr(arguments, name) for name in OPTIONS.get(suite, [])}
        options = {name: value for name, value in given.items() if value is not None}
        tables = importlib.import_module(f"bench.suites.{suite}").run(bench, **options)
        word = (arguments.only or "").lower()
        parts = [page.markdown(table) for table in tables if word in table.title.lower()]
        if not arguments.only and not options:
            text = "\n\n".join([*parts, page.provenance(suite, bench)])
            page.replace_part(environments.ROOT / "docs" / "benchmarks.md", suite, text)


if __name__ == "__main__":
    main()

"""The command line.

A command is a module here with `add_arguments(parser)` and `run(arguments)`, which returns a `Result`.
Every command gets `arguments.threads` and `arguments.progress`, and has its result printed and reported.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from bisector.cli.terminal import tell

COMMANDS = {
    "glm": "select the terms of a regression",
    "table": "select a log-linear model for a contingency table",
    "predict": "predict new rows from a saved model",
    "graph": "select the edges of a Gaussian graph",
    "lars": "select terms by least angle regression, the lasso or their grouped forms",
    "design": "plan an experiment, and write its run sheet as CSV",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        tell(f"bisector: error: {message} (see {self.prog} --help)")
        raise SystemExit(2)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"bisector: warning: {message}")
            _run(_parse(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python flushes stdout again on exit, which would fail aloud.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, TypeError, OSError, MemoryError, ArithmeticError, RuntimeError) as error:
        tell(f"bisector: error: {_describe(error)}")
        return 1
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines()) or type(error).__name__


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="bisector", description="Model selection by bisector regression.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in argv[:1]:  # Importing only the chosen command keeps the start quick.
            module = importlib.import_module(f"bisector.cli.{name}")
            module.add_arguments(command)
            _add_common_arguments(command)
            command.set_defaults(run=module.run, progress=sys.stderr.isatty())
    arguments = parser.parse_args(argv)
    if arguments.version:
        from importlib.metadata import version

        print(f"bisector {version('bisector')}")
        parser.exit()
    if arguments.command is None:
        parser.error(f"choose a command: {', '.join(COMMANDS)}")
    return arguments


def _add_common_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("every command")
    group.add_argument("--json", action="store_true", help="print the result as JSON")
    group.add_argument("--report", type=Path, metavar="FILE.html", help="also write a page with the plots")
    group.add_argument(
        "--threads", type=_count, metavar="N", help="use at most N threads (default: all allowed)"
    )


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 to 1024, not {text!r}")
    return int(text)


def _run(arguments: argparse.Namespace) -> None:
    from bisector.cli import output, report
    from bisector.foundations.runtime import running

    output.check_destinations(arguments)
    with running(arguments.threads, None):  # This explains a failed allocation, in reading the file too.
        result = arguments.run(arguments)
    if arguments.report:
        report.write_report(result, arguments.report)
    text = output.as_json(result) if arguments.json else output.as_text(result)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)

"""Runs one job of a Python adapter, in the peers' environment: worker ADAPTER JOB FOLDER THREADS."""

import importlib
import json
import sys
from importlib.metadata import packages_distributions, version
from pathlib import Path

import numpy as np

from bench.harness.timing import best_time


def main(adapter: str, job: str, folder: Path, threads: int) -> None:
    request = json.loads((folder / "request.json").read_text())
    inputs = request["values"]
    for name, shape in request["arrays"].items():
        inputs[name] = np.fromfile(folder / name).reshape(shape, order="F")
    module = importlib.import_module(f"bench.peers.{adapter}")
    fit, report = getattr(module, job)(threads=threads, **inputs)
    timed = best_time(fit)
    package = packages_distributions()[module.PACKAGE][0]
    answer = {
        "seconds": timed.seconds,
        "result": report(timed.result),
        "version": f"{package} {version(package)}",
    }
    (folder / "answer.json").write_text(json.dumps(answer, default=lambda array: array.tolist()))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))

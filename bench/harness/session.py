"""What a suite's `run` is given: the peers and the real data sets."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from bench.harness.environments import ROOT
from bench.harness.timing import BUDGET_SECONDS, MOST_RUNS, Timed

THREAD_VARIABLES = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"]


@dataclass
class Bench:
    python: Path
    rscript: Path
    data_folder: Path | None
    versions: set[str] = field(default_factory=set)
    absent: set[str] = field(default_factory=set)

    def data(self, name: str) -> pd.DataFrame | None:
        """The data set NAME.csv, or None if it is absent, which the page then says."""
        if self.data_folder and (file := self.data_folder / f"{name}.csv").exists():
            return pd.read_csv(file, keep_default_na=False, na_values=["", "NA"])
        self.absent.add(name)
        return None

    def arrays(self, name: str) -> Any:
        """As `data`, for NAME.npz."""
        if self.data_folder and (file := self.data_folder / f"{name}.npz").exists():
            return np.load(file)
        self.absent.add(name)
        return None

    def peer(self, adapter: str, job: str, /, *, threaded: bool = True, **inputs: Any) -> Timed:
        """Time a job of bench/peers/ADAPTER.py or .R, on one thread and on all, and keep the faster.

        Arrays arrive as float64 in column-major order, and other inputs as JSON. `threaded=False` saves
        the second run for a peer that uses neither threads nor BLAS. The result is what the job reports.
        """
        with tempfile.TemporaryDirectory() as folder:
            _write_request(Path(folder), inputs)
            counts = sorted({1, cpu_count()}) if threaded else [1]
            answers = [self._run(adapter, job, Path(folder), threads) for threads in counts]
        best = min(answers, key=lambda answer: answer["seconds"])
        self.versions.add(best["version"])
        return Timed(best["seconds"], best["result"])

    def _run(self, adapter: str, job: str, folder: Path, threads: int) -> dict[str, Any]:
        script = ROOT / "bench" / "peers" / f"{adapter}.R"
        command: list[str | Path]
        if script.exists():
            command = [self.rscript, ROOT / "bench" / "harness" / "worker.R", script, job, folder]
        else:
            command = [self.python, "-m", "bench.harness.worker", adapter, job, folder, str(threads)]
        environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads)) | {"PYTHONPATH": str(ROOT)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{adapter} failed at {job}:\n{done.stderr}")
        return json.loads((folder / "answer.json").read_text())


def _write_request(folder: Path, inputs: dict[str, Any]) -> None:
    arrays = {name: value for name, value in inputs.items() if isinstance(value, np.ndarray)}
    for name, array in arrays.items():
        np.asfortranarray(array, dtype=float).T.tofile(folder / name)
    request = {
        "arrays": {name: array.shape for name, array in arrays.items()},
        "values": {name: value for name, value in inputs.items() if name not in arrays},
        "runs": MOST_RUNS,
        "budget": BUDGET_SECONDS,
    }
    (folder / "request.json").write_text(json.dumps(request))

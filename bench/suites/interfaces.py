"""Every feature through each of its interfaces, and what starting up and reading a file cost."""

from __future__ import annotations

import compileall
import functools
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import bisector
from bench import workloads
from bench.harness.page import Table, seconds
from bench.harness.session import Bench
from bench.harness.timing import best_time

SEED = 9  # No other suite uses it.
SIZES = ((200, 10), (10_000, 50), (100_000, 50))  # small, usual, and ten times the usual
LONG = (1_000_000, 50)
Call = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class Feature:
    """`command` has {file} for the data and {folder} for the scratch folder."""

    data: Callable[[int, int], pd.DataFrame]
    function: Call
    estimator: Call | None = None
    command: str | None = None
    sizes: tuple[tuple[int, int], ...] = SIZES


def _frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")


def _regression(family: str, n: int, p: int) -> pd.DataFrame:
    X, y, _ = workloads.regression(family, n, p, signals=p // 5, seed=SEED)
    return _frame(X).assign(y=y)


_normal = functools.partial(_regression, "gaussian")


def _classes(n: int, p: int) -> pd.DataFrame:
    data = _normal(n, p)
    return data.assign(y=np.digitize(data["y"], [-1, 1]))


def _survival(n: int, p: int) -> pd.DataFrame:
    data = _normal(n, p)
    time = np.exp(data.pop("y"))
    return data.assign(time=time, event=1.0 * (np.random.default_rng(SEED).random(n) < 0.7))


def _answers(n: int, p: int) -> pd.DataFrame:
    return _frame(1 * (workloads.regression("gaussian", n, p, signals=1, seed=SEED)[0] > 0))


def _glm(family: str, data: Callable[[int, int], pd.DataFrame], y: str | list[str] = "y") -> Feature:
    def estimate(frame: pd.DataFrame) -> Any:
        classifies = family in {"binomial", "multinomial"}
        estimator = bisector.BisectorClassifier() if classifies else bisector.BisectorRegressor(family)
        return estimator.fit(frame.drop(columns=y), frame[y])

    return Feature(
        data,
        lambda frame: bisector.glm_path(frame.drop(columns=y), frame[y], family).select(),
        estimate,
        f"glm {{file}} --response {','.join(np.atleast_1d(y))} --family {family}",
    )


def _formula(frame: pd.DataFrame) -> Any:
    return bisector.glm_path(frame, formula="y ~ .").select()


def _gram(frame: pd.DataFrame) -> Any:
    products = frame.to_numpy().T @ frame.to_numpy()
    return bisector.gram_path(products[:-1, :-1], products[:-1, -1], products[-1, -1], len(frame)).select()


def _potential(frame: pd.DataFrame) -> Any:
    """A Poisson regression, written as a user would."""
    X, y = frame.drop(columns="y").assign(ones=1.0).to_numpy(), frame["y"].to_numpy()

    def potential(theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        mean = np.exp(X @ theta)
        return mean.sum(), X.T @ mean, (X.T * mean) @ X

    start = np.zeros(X.shape[1])
    return bisector.potential_path(
        potential, X.T @ y, start, keep=[len(start) - 1], n_samples=len(y)
    ).select()


def _by_folds(family: str) -> Feature:
    return Feature(
        functools.partial(_regression, family),
        lambda frame: bisector.glm_path(frame, "y", family).select("cv"),
        lambda frame: bisector.BisectorRegressor(family, criterion="cv").fit(
            frame.drop(columns="y"), frame["y"]
        ),
        f"glm {{file}} --response y --family {family} --criterion cv",
    )


def _rules(k: int) -> Feature:
    """Its rows are the 2**k combinations, and its frame only holds the coefficients."""
    beta = workloads.rasch_beta(k, 1) * np.random.default_rng(SEED).uniform(0.8, 1.2, k + 1)
    return Feature(
        lambda n, p: _frame(beta),
        lambda _: bisector.design.rasch_poisson(k, 1, beta, 0.9999).run_sheet(40),
        command=f"design --rules {k} --runs 40 --beta={','.join(map(str, beta))}",
        sizes=((2**k, k),),
    )


def _features(folder: Path) -> dict[str, Feature]:
    def new_rows(n: int, p: int) -> pd.DataFrame:
        data = _normal(n, p)
        bisector.glm_path(data, "y").select().save(folder / "model.json")
        return data

    guess, responses = np.r_[0.0, np.full(10, 0.1)], ["y", "x0"]
    return {
        "normal": _glm("gaussian", _normal),
        "logistic": _glm("binomial", functools.partial(_regression, "binomial")),
        "Poisson": _glm("poisson", functools.partial(_regression, "poisson")),
        "multinomial, 3 classes": _glm("multinomial", _classes),
        "Cox": _glm("cox", _survival, ["time", "event"]),
        "normal, cross-validated": _by_folds("gaussian"),
        "Poisson, cross-validated": _by_folds("poisson"),
        "own potential": Feature(
            functools.partial(_regression, "poisson"),
            _potential,
            sizes=((200, 10), (1_000, 50), (10_000, 50)),
        ),
        "formula": Feature(
            _normal,
            _formula,
            lambda frame: bisector.BisectorRegressor(formula="~ .").fit(frame.drop(columns="y"), frame["y"]),
            "glm {file} --formula y~.",
        ),
        "Gram matrix": Feature(_normal, _gram),
        "forward path": Feature(
            _normal,
            lambda frame: bisector.lars_path(frame.drop(columns="y"), frame["y"]).select(),
            lambda frame: bisector.GroupLars().fit(frame.drop(columns="y"), frame["y"]),
            "lars {file} --response y",
        ),
        "MRRGV, 2 responses": Feature(
            _normal,
            lambda frame: bisector.lars_path(frame.drop(columns=responses), frame[responses]).select(),
            lambda frame: bisector.GroupLars().fit(frame.drop(columns=responses), frame[responses]),
            "lars {file} --response y,x0",
        ),
        "graph": Feature(
            lambda n, p: _frame(workloads.graph(n, p, SEED)[0]),
            lambda frame: bisector.graph_path(frame).select(),
            lambda frame: bisector.BisectorGraph().fit(frame),
            "graph {file}",
        ),
        "graph, cross-validated": Feature(
            lambda n, p: _frame(workloads.graph(n, p, SEED)[0]),
            lambda frame: bisector.graph_path(frame).select("cv"),
            lambda frame: bisector.BisectorGraph(criterion="cv").fit(frame),
            "graph {file} --criterion cv",
        ),
        "table": Feature(
            _answers,
            lambda frame: bisector.table_path(frame, max_order=3).select(),
            command="table {file} --max-order 3",
            sizes=((200, 4), (10_000, 10), (100_000, 10)),
        ),
        "design, 40 runs": Feature(
            lambda n, p: _frame(np.random.default_rng(SEED).uniform(-1, 1, (n, p))),
            lambda frame: bisector.design.d_optimal(frame, guess, "poisson", efficiency=0.9999).run_sheet(40),
            command=f"design --candidates {{file}} --runs 40 --beta {','.join(map(str, guess))}",
            sizes=((200, 10), (10_000, 10), (100_000, 10)),
        ),
        **{f"design for {k} rules, 40 runs": _rules(k) for k in (6, 13, 17)},
        "geometry": Feature(
            _normal, lambda frame: bisector.geometry.explain(frame.drop(columns="y"), frame["y"]).anova()
        ),
        "principal axes": Feature(_normal, bisector.geometry.principal_axes),
        "canonical correlations": Feature(
            _normal,
            lambda frame: bisector.geometry.canonical_correlations(frame.iloc[:, ::2], frame.iloc[:, 1::2]),
        ),
        "load and predict": Feature(
            new_rows,
            lambda frame: bisector.load(folder / "model.json").predict(frame),
            command="predict {folder}/model.json {file}",
        ),
    }


def run(_: Bench) -> Iterator[Table]:
    compileall.compile_dir(Path(bisector.__file__).parent, quiet=1)  # As pip does; a checkout may lack it.
    yield Table(
        "Start-up",
        "The least of five new processes. The first line is timed after numpy and scipy.linalg are imported.",
        _start_up(),
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield Table(
            "Each feature through each interface",
            "One run each, with the defaults: a path and a selection. A function and an estimator are given "
            "a frame, and their defaults differ. A command's time includes starting Python and reading CSV.",
            (row for item in _features(folder).items() for row in _rows(*item, folder)),
        )
        yield Table(
            f"bisector glm on {LONG[0]:,} rows and {LONG[1]} columns",
            "The better of two runs. The script starts Python, reads the file with Arrow, fits and selects.",
            _long_file(folder),
        )


def _once(call: Callable[..., Any], *arguments: Any) -> float:
    return best_time(functools.partial(call, *arguments), runs=1).seconds


def _python(*arguments: str) -> str:
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{done.stderr}")
    return done.stdout


def _process_seconds(runs: int, *arguments: str) -> float:
    return best_time(functools.partial(_python, *arguments), runs, budget=math.inf).seconds


def _start_up() -> Iterator[dict[str, Any]]:
    code = "from time import perf_counter as now; import numpy, scipy.linalg\n"
    code += "start = now(); import bisector; print(now() - start)"
    yield {"Step": "`import bisector`", "Time": seconds(min(float(_python("-c", code)) for _ in range(5)))}
    for step, arguments in {
        "Python, importing numpy and scipy.linalg": ["-c", "import numpy, scipy.linalg"],
        "Python, importing pandas and pyarrow": ["-c", "import pandas, pyarrow.csv"],
        "`bisector --help`": ["-m", "bisector", "--help"],
    }.items():
        yield {"Step": step, "Time": seconds(_process_seconds(5, *arguments))}


def _write(frame: pd.DataFrame, file: Path) -> None:
    write = pyarrow.csv.write_csv if file.suffix == ".csv" else pyarrow.parquet.write_table
    write(pa.Table.from_pandas(frame, preserve_index=False), file)


def _rows(name: str, feature: Feature, folder: Path) -> Iterator[dict[str, Any]]:
    calls = {"Function": feature.function, "Estimator": feature.estimator}
    for size in feature.sizes:
        frame = feature.data(*size).round(6)
        if size == feature.sizes[0]:  # A first call imports modules.
            for call in filter(None, calls.values()):
                call(frame)
        row: dict[str, Any] = {"Feature": name, "Rows": size[0], "Columns": size[1]}
        row |= {interface: call and seconds(_once(call, frame)) for interface, call in calls.items()}
        if feature.command:
            _write(frame, folder / "data.csv")
            words = [word.format(file=folder / "data.csv", folder=folder) for word in feature.command.split()]
            row["Command"] = seconds(_process_seconds(1, "-m", "bisector", *words))
        yield row


def _long_file(folder: Path) -> Iterator[dict[str, Any]]:
    frame = _normal(*LONG).round(6)
    for kind, reader in {"csv": "read_csv", "parquet": "read_table"}.items():
        file = folder / f"long.{kind}"
        _write(frame, file)
        script = (
            f"import sys, bisector, pyarrow.{kind}\n"
            f"bisector.glm_path(pyarrow.{kind}.{reader}(sys.argv[1]).to_pandas(), 'y').select()"
        )
        parts = _process_seconds(2, "-c", script, str(file))
        command = _process_seconds(2, "-m", "bisector", "glm", str(file), "--response", "y")
        yield {
            "File": f"{kind}, {file.stat().st_size / 1e6:,.0f} MB",
            "Script": seconds(parts),
            "Command": seconds(command),
            "Ratio": command / parts,
        }
        file.unlink()

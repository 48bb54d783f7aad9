"""An approximate design, and what can be made of it."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bisector.design.exact import exact_counts
from bisector.design.model import Model, whiten, whole_number
from bisector.design.support import reduced_weights
from bisector.foundations.runtime import Progress, Runtime, running
from bisector.foundations.saving import pickled

if TYPE_CHECKING:
    import pandas as pd

MOST_EFFICIENCY = 1 - 1e-12
MOST_RUNS, MOST_SHEET_ROWS = 10**12, 10**7


@pickled("design.Design")
@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """Points, and the share of the runs that each one gets.

    Attributes
    ----------
    points : ndarray or DataFrame
        One row per support point: rows of the candidates, or for a Rasch model a 0 or 1 per rule.
    weights : ndarray
        Positive, with sum 1.
    log_det : float
        The log determinant of the information matrix per run.
    efficiency_bound : float
        A lower bound on the D-efficiency against the best design on all the candidates.
    n_parameters : int
    model
        The model at its guessed coefficients.
    """

    points: Any
    weights: np.ndarray
    log_det: float
    efficiency_bound: float
    n_parameters: int
    model: Model
    # Further points for an exact design to use, where there are few enough to search.
    _others: Any = field(default=None)

    def information(self) -> np.ndarray:
        """The information matrix per run, with the intercept first."""
        return self.model.information(self.points, self.weights)

    def efficiency(self, points: Any, weights: ArrayLike | None = None) -> float:
        """The D-efficiency of your own design, relative to this one. At 0.5 yours needs twice the runs.

        Parameters
        ----------
        points : array or DataFrame
            One row per point, with columns like those of `self.points`.
        weights : array, optional
            Shares or numbers of runs. By default each row is one run.
        """
        return self._relative(self.model.log_det(points, weights))

    def reduce(self) -> Design:
        """An equally good design on as few of these points as Carathéodory's theorem guarantees."""
        vectors = whiten(*self.model.rows(self.points), self.weights)
        weights = reduced_weights(vectors, self.weights)
        kept = np.flatnonzero(weights)
        points, weights = self.points.take(kept, axis=0), weights[kept] / weights.sum()
        log_det = self.model.log_det(points, weights)
        bound = min(1.0, self.efficiency_bound * self._relative(log_det))
        return replace(self, points=points, weights=weights, log_det=log_det, efficiency_bound=bound)

    def exact(self, runs: int, *, exchange: bool = True, n_threads: int | None = None) -> pd.DataFrame:
        """Turn the weights into whole numbers of runs.

        Parameters
        ----------
        runs : int
            Their total, which must be at least the number of parameters.
        exchange : bool
            Whether an exchange search improves on the efficient rounding of Pukelsheim and Rieder. With
            fewer runs than support points there is no such rounding, and the search is always used.
        n_threads : int, optional

        Returns
        -------
        DataFrame
            The points, and their number of runs in the last column, "runs". `attrs["efficiency_bound"]`
            is a lower bound on its D-efficiency against the best approximate design.
        """
        import pandas as pd

        if whole_number(runs, "runs", 0, MOST_RUNS) < self.n_parameters:
            raise ValueError(f"{runs} runs are too few to estimate {self.n_parameters} parameters")
        points = self.points
        if self._others is not None:
            points = (np.concatenate if isinstance(points, np.ndarray) else pd.concat)([points, self._others])
        weights = np.pad(self.weights, (0, len(points) - len(self.weights)))
        vectors = whiten(*self.model.rows(points), weights)
        counts = exact_counts(vectors, weights, int(runs), exchange, Runtime.quiet(n_threads))
        points, counts = points.take(np.flatnonzero(counts), axis=0), counts[counts > 0]
        frame = self.model.settings(points)
        frame.attrs["efficiency_bound"] = min(1.0, self.efficiency_bound * self.efficiency(points, counts))
        return _with_column(frame, "runs", counts)

    def run_sheet(self, runs: int, *, seed: int | None = 0, n_threads: int | None = None) -> pd.DataFrame:
        """The design of `exact`, with one row per run, in a random order. The index counts from 1."""
        import pandas as pd

        generator = np.random.default_rng(None if seed is None else whole_number(seed, "seed", 0, 2**64))
        exact = self.exact(whole_number(runs, "runs", 0, MOST_SHEET_ROWS), n_threads=n_threads)
        order = generator.permutation(np.repeat(np.arange(len(exact)), exact.iloc[:, -1]))
        return exact.iloc[order, :-1].set_axis(pd.RangeIndex(1, runs + 1, name=_free_name(exact, "run")))

    def to_frame(self) -> pd.DataFrame:
        """The points, and their weights in the last column, "weight"."""
        return _with_column(self.model.settings(self.points), "weight", self.weights)

    def __repr__(self) -> str:
        return (
            f"Design on {len(self.weights):,} points for {self.n_parameters} parameters: log det "
            f"{self.log_det:.8g}, efficiency at least {np.floor(self.efficiency_bound * 1e6) / 1e6:g}\n"
            + self.to_frame().to_string(max_rows=20, index=False)
        )

    def _relative(self, log_det: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp((log_det - self.log_det) / self.n_parameters))


def _free_name(frame: pd.DataFrame, name: str) -> str:
    return _free_name(frame, name + "_") if name in frame.columns else name


def _with_column(frame: pd.DataFrame, name: str, values: np.ndarray) -> pd.DataFrame:
    return frame.assign(**{_free_name(frame, name): values})


def run_solver(
    solve: Callable[[float, Runtime], Any], efficiency: float, n_threads: int | None, progress: Progress
) -> Any:
    """Call one of the core's solvers for a public function."""
    if not isinstance(efficiency, Real) or not 0 < efficiency <= MOST_EFFICIENCY:
        raise ValueError(f"efficiency must be above 0 and at most 1 - 1e-12, not {efficiency!r}")
    with running(n_threads, progress) as runtime:
        solution = solve(float(efficiency), runtime)
    if solution.efficiency_bound < efficiency:
        message = f"progress ended at an efficiency bound of {solution.efficiency_bound}, below {efficiency}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return solution


def unused_candidates(support: np.ndarray, candidates: int, parameters: int) -> np.ndarray | None:
    """The positions outside the support, if an exchange search can afford to try them all."""
    if candidates * parameters > 500_000 or len(support) == candidates:
        return None
    return np.setdiff1d(np.arange(candidates), support)

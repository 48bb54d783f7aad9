"""Designs for a generalised linear model, on any list of candidates."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector._runtime import Progress
from bisector._validation import as_frame, check_values
from bisector.design._design import Design, run_solver, unused_candidates
from bisector.design._model import (
    MOST_PARAMETERS,
    Model,
    core,
    first_dependent,
    number_list,
    point_matrix,
    standardised,
)

if TYPE_CHECKING:
    import pandas as pd

TAIL = 300.0  # Not far past this linear predictor, a family's information may overflow or underflow.


@dataclass(frozen=True, eq=False)
class GlmModel(Model):
    """`guess` is a fitted model or a vector of coefficients. `columns` are those of a frame of candidates."""

    guess: Any
    family: Any
    fit_intercept: bool
    columns: list[Any] | None

    def rows(self, points: Any) -> tuple[np.ndarray, np.ndarray]:
        table = self._table(points)
        fitted = not isinstance(self.guess, np.ndarray)
        regressors = self.guess.columns(table) if fitted else point_matrix(table)
        if self.fit_intercept:
            regressors = np.column_stack([np.ones(len(regressors)), regressors])
        if not fitted and regressors.shape[1] != len(self.guess):
            needed = "the intercept, then one per column" if self.fit_intercept else "one per column"
            raise ValueError(f"there are {len(self.guess)} coefficients, not {regressors.shape[1]}: {needed}")
        predictor = self.guess.linear_predictor(table) if fitted else regressors @ self.guess
        return regressors, _log_information(self.family, np.asarray(predictor))

    def settings(self, points: Any) -> pd.DataFrame:
        import pandas as pd

        table = self._table(points)
        if isinstance(table, pd.DataFrame):
            return table.copy()
        return pd.DataFrame(table, columns=[f"x{j + 1}" for j in range(table.shape[1])])

    def _table(self, points: Any) -> Any:
        import pandas as pd

        points = _as_points(points)
        if isinstance(points, np.ndarray):
            table = points[:, None] if points.ndim == 1 else points
            return table if self.columns is None else pd.DataFrame(table, columns=self.columns)
        if self.columns is None:
            return points.to_numpy()
        if missing := [name for name in self.columns if name not in points.columns]:
            raise ValueError(f"the points lack the candidates' columns {missing}")
        return points[self.columns]


def d_optimal(
    candidates: Any,
    guess: Any,
    family: Any = None,
    *,
    fit_intercept: bool = True,
    efficiency: float = 0.999999,
    n_threads: int | None = None,
    progress: Progress = None,
) -> Design:
    """The locally D-optimal design for a generalised linear model.

    Parameters
    ----------
    candidates : array or DataFrame
        One row per possible run. A vector is one covariate.
    guess : array, or a selected regression model
        The coefficients, with the intercept first and then one per column of `candidates`. Or the result
        of `glm_path(...).select()`: the candidates are then coded as its data were, and the design is for
        its selected terms.
    family : str or family object
        By default the fitted model's, or "poisson" for coefficients.
    fit_intercept : bool
        Whether the experiment is to estimate an intercept too.
    efficiency : float
        The search stops when the Kiefer-Wolfowitz bound proves this D-efficiency.
    n_threads : int, optional
    progress : bool or function of (done, total), optional

    Returns
    -------
    Design
        Its `points` are rows of `candidates`, in their order. Its information is for a dispersion of 1.
    """
    from bisector import families

    candidates = _as_points(candidates)
    columns = None if isinstance(candidates, np.ndarray) else list(candidates.columns)
    if hasattr(guess, "linear_predictor"):
        family = guess.family if family is None else family
    else:
        guess = number_list("guess", guess)
    model = GlmModel(guess, families.resolve("poisson" if family is None else family), fit_intercept, columns)
    regressors, levels = model.rows(candidates)
    usable, p = np.flatnonzero(levels > -np.inf), regressors.shape[1]
    if not 1 <= p <= MOST_PARAMETERS:
        raise ValueError(f"the model must have from 1 to {MOST_PARAMETERS:,} parameters, not {p:,}")
    scaled, units = standardised(regressors[usable], levels[usable])
    _refuse_singular(scaled, model)
    solve = functools.partial(core.solve_listed, scaled, levels[usable])
    found = run_solver(solve, efficiency, n_threads, progress)
    order, others = np.argsort(found.points), unused_candidates(found.points, len(usable), p)
    return Design(
        candidates.take(usable[found.points][order], axis=0),
        found.weights[order],
        found.log_determinant + units,
        found.efficiency_bound,
        p,
        model,
        None if others is None else candidates.take(usable[others], axis=0),
    )


def _as_points(points: Any) -> Any:
    """An array or a pandas frame."""
    import pandas as pd

    frame = as_frame(pd.DataFrame(points) if isinstance(points, pd.Series | dict) else points)
    return np.asarray(points) if frame is None else frame


def _refuse_singular(scaled: np.ndarray, model: GlmModel) -> None:
    p, count = scaled.shape
    if count < p:
        raise ValueError(f"the candidates are singular: {count} informative points, for {p} parameters")
    if (dependent := first_dependent(scaled)) is not None:
        column = dependent - model.fit_intercept
        if not isinstance(model.guess, np.ndarray):
            name = model.guess.training_data()[2][column]
        else:
            name = column if model.columns is None else model.columns[column]
        raise ValueError(
            f"the candidates are singular: column {name!r} is constant on them, or follows from earlier ones"
        )


def _log_information(family: Any, predictor: np.ndarray) -> np.ndarray:
    """A tail that is exponential, as under the log and logit links, is continued as a straight line."""
    with np.errstate(all="ignore"):
        levels = np.log(family.information(predictor))
        for edge in (-TAIL, TAIL):
            if (beyond := predictor / edge > 1).any():
                near, middle, far = np.log(family.information(edge * np.array([1 / 3, 2 / 3, 1])))
                if abs(near - 2 * middle + far) < 1e-9:
                    levels[beyond] = far + 3 * (far - middle) * (predictor[beyond] / edge - 1)
    valid = np.isfinite(predictor) & (levels < np.inf)
    check_values("the linear predictor", predictor, valid, "must give the family a finite information")
    return levels

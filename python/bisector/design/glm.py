"""Designs for a generalised linear model, on any list of candidates."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector import families
from bisector.data.dataset import as_offset
from bisector.design.design import Design, run_solver, unused_candidates
from bisector.design.model import (
    MOST_PARAMETERS,
    Model,
    core,
    first_dependent,
    number_list,
    point_matrix,
    standardised,
)
from bisector.foundations.labels import in_coefficient_order
from bisector.foundations.runtime import Progress
from bisector.foundations.saving import pickled
from bisector.foundations.validation import as_frame, as_pandas, check_values
from bisector.models.regression.model import GlmModel

if TYPE_CHECKING:
    import pandas as pd

TAIL = 300.0  # Not far past this linear predictor, a family's information may overflow or underflow.


@pickled("design.GlmGuess")
@dataclass(frozen=True, eq=False)
class GlmGuess(Model):
    """The arguments of `d_optimal`. `columns` are those of the candidates, if they are a frame."""

    guess: GlmModel | np.ndarray
    family: families.Family
    fit_intercept: bool
    offset: float | str | None
    columns: list[Any] | None

    def rows(self, points: Any) -> tuple[np.ndarray, np.ndarray]:
        table, offset = self._table(points), self.offset
        if isinstance(offset, str):
            table, offset = table.drop(columns=offset), table[offset]
        if isinstance(self.guess, GlmModel):
            regressors, predictor = self.guess.columns(table), self.guess.linear_predictor(table, offset)
        else:
            regressors = point_matrix(table)
            if (count := regressors.shape[1] + self.fit_intercept) != len(self.guess):
                needed = "the intercept, then one per column" if self.fit_intercept else "one per column"
                raise ValueError(f"there are {len(self.guess)} coefficients, not {count}: {needed}")
            predictor = regressors @ self.guess[self.fit_intercept :] + self.fit_intercept * self.guess[0]
            predictor += as_offset(0 if offset is None else offset, len(table))
        if self.fit_intercept:
            regressors = np.column_stack([np.ones(len(regressors)), regressors])
        return regressors, _log_information(self.family, predictor)

    def column_name(self, position: int) -> Any:
        if isinstance(self.guess, GlmModel):
            return self.guess.column_names[self.guess.support[position]]
        return position if self.columns is None else [c for c in self.columns if c != self.offset][position]

    def settings(self, points: Any) -> pd.DataFrame:
        import pandas as pd

        table = self._table(points)
        if isinstance(table, pd.DataFrame):
            return table.copy()
        return pd.DataFrame(table, columns=[f"x{j}" for j in range(table.shape[1])])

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
    fit_intercept: bool | None = None,
    offset: float | str | None = None,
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
        The coefficients, with the intercept first and then one per column of `candidates`; a Series or dict
        is matched to a frame's columns by name. Or the result of `glm_path(...).select()`: the candidates are
        then coded as its data were, and the design is for its selected terms.
    family : str or family object
        By default the fitted model's, or "poisson" for coefficients.
    fit_intercept : bool, optional
        Whether the experiment is to estimate an intercept too. By default it is, unless the fitted model
        has none.
    offset : float or str, optional
        Added to the linear predictor: a number, or the name of a column of `candidates`. A model that was
        fitted with an offset needs one.
    efficiency : float
        The search stops when the Kiefer-Wolfowitz bound proves this D-efficiency.
    n_threads : int, optional
    progress : bool or function of (done, total), optional

    Returns
    -------
    Design
        Its `points` are rows of `candidates`, in their order. Its information is for a dispersion of 1.
    """
    candidates = _as_points(candidates)
    model = _glm_guess(candidates, guess, family, fit_intercept, offset)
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


def _glm_guess(candidates: Any, guess: Any, family: Any, fit_intercept: bool | None, offset: Any) -> GlmGuess:
    columns = None if isinstance(candidates, np.ndarray) else list(candidates.columns)
    if np.ndim(offset) or (isinstance(offset, str) and offset not in (columns or [])):
        raise ValueError("offset must be a number, or the name of a column of the candidates")
    usual_family: str | families.Family
    if not isinstance(guess, GlmModel):
        usual_family, usual_intercept = "poisson", True
    elif guess.coef.ndim == 1:
        usual_family, usual_intercept = guess.family, guess.has_intercept
    else:
        raise ValueError("designs are for models with one linear predictor, and this one has several")
    family = families.resolve(usual_family if family is None else family)
    intercept = bool(usual_intercept if fit_intercept is None else fit_intercept)
    if not isinstance(guess, GlmModel):
        names = [name for name in columns or [] if not isinstance(offset, str) or name != offset]
        guess = number_list("guess", in_coefficient_order("guess", guess, names, intercept))
    return GlmGuess(guess, family, intercept, offset, columns)


def _as_points(points: Any) -> Any:
    """An array or a pandas frame."""
    import pandas as pd

    points = as_pandas(points)
    frame = as_frame(pd.DataFrame(points) if isinstance(points, pd.Series | dict) else points)
    return np.asarray(points) if frame is None else frame


def _refuse_singular(scaled: np.ndarray, model: GlmGuess) -> None:
    p, count = scaled.shape
    if count < p:
        raise ValueError(f"the candidates are singular: {count} informative points, for {p} parameters")
    if (dependent := first_dependent(scaled)) is not None:
        name = model.column_name(dependent - model.fit_intercept)
        raise ValueError(
            f"the candidates are singular: column {name!r} is constant on them, or follows from earlier ones"
        )


def _log_information(family: Any, predictor: np.ndarray) -> np.ndarray:
    """A tail that is exponential, as under the log and logit links, is continued as a straight line."""
    with np.errstate(all="ignore"):
        levels = np.log(family.variance.information(predictor))
        for edge in (-TAIL, TAIL):
            if (beyond := predictor / edge > 1).any():
                near, middle, far = np.log(family.variance.information(edge * np.array([1 / 3, 2 / 3, 1])))
                if abs(near - 2 * middle + far) < 1e-9:
                    levels[beyond] = far + 3 * (far - middle) * (predictor[beyond] / edge - 1)
    valid = np.isfinite(predictor) & (levels < np.inf)
    check_values("the linear predictor", predictor, valid, "must give the family a finite information")
    return levels

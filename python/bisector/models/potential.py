"""The bisector path of a user's own exponential family."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector import _core
from bisector.data.dataset import kept_terms
from bisector.data.rank import rank_revealing_factor
from bisector.data.terms import Terms
from bisector.families.base import check_positive
from bisector.foundations import plotting
from bisector.foundations.labels import in_name_order
from bisector.foundations.runtime import Progress, Runtime, running
from bisector.foundations.saving import pickled, saved
from bisector.foundations.validation import (
    Floats,
    Ints,
    as_floats,
    check_finite,
    check_step,
    check_tol,
    listed,
)
from bisector.paths.base import BisectorPath
from bisector.paths.schedule import NoMaximumError, Schedule, trace_model
from bisector.selection.criterion import Criterion
from bisector.selection.model import SelectedModel
from bisector.selection.nested import NestedModels, Request
from bisector.selection.selectable import Selectable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Potential = Callable[[Floats], tuple[float, Any, Any]]


def potential_path(
    potential: Potential,
    statistic: Any,
    start: Any,
    *,
    groups: Sequence[Any] | None = None,
    keep: Any = None,
    tol: float = 1e-3,
    names: Sequence[Any] | None = None,
    n_samples: float | None = None,
    n_threads: int | None = None,
    progress: Progress = None,
) -> PotentialPath:
    """The bisector path of the model whose log-likelihood is ``statistic @ theta - potential(theta)``.

    Parameters
    ----------
    potential : function of theta
        Strictly convex, and summed over the observations. It returns its value, gradient and Hessian.
        Outside its domain the value is infinite or NaN, and the other two are ignored. It is never called
        from two threads at once.
    statistic : array of shape (d,)
        The sufficient statistic.
    start : array of shape (d,)
        Any theta inside the domain.
    groups : sequence, optional
        One label per coordinate. Coordinates with the same label leave together.
    keep : names or positions, optional
        Coordinates that are never shrunk. The model must still have an MLE when all the others are 0.
    tol : float
        Every estimate on the path is within `tol` full-model standard errors of the exact path.
    names : sequence, optional
        Of the coordinates, which are otherwise numbered. A Series or a dict above is matched to them.
    n_samples : float, optional
        The number of observations, which every criterion but AIC needs.
    n_threads : int, optional
    progress : bool or function of (done, total), optional

    Returns
    -------
    PotentialPath
    """
    theta = as_floats("start", start if names is None else in_name_order("start", start, names))
    statistic = statistic if names is None else in_name_order("statistic", statistic, names)
    problem = _Likelihood(potential, as_floats("statistic", statistic).copy())
    labels = list(range(theta.size) if names is None else names)
    if theta.ndim != 1 or not 0 < len(labels) == len(theta) or problem.statistic.shape != theta.shape:
        raise ValueError("statistic, start and names must be vectors with one entry per coordinate")
    check_finite("statistic", problem.statistic)
    check_finite("start", theta)
    check_positive("n_samples", n_samples)
    problem.check_derivatives(theta, labels)
    singles = Terms(labels, [str(label) for label in labels], np.arange(len(labels)))
    terms = singles if groups is None else singles.grouped(in_name_order("groups", groups, labels))
    kept = kept_terms(keep, singles, terms)
    candidates = np.setdiff1d(terms.present(), kept)
    schedule = Schedule(terms.columns(kept), terms.split(terms.columns(candidates), candidates))
    with running(n_threads, progress) as runtime:
        try:
            trace = trace_model(
                problem.model(), theta, schedule, check_tol(tol), runtime, kept_at_every_step=True
            )
        except NoMaximumError as error:
            cause = _cause(error.direction, problem.evaluate(theta)[2], labels, runtime)
            raise ValueError(
                f"the likelihood has no single maximum: {cause}; add a ridge to the potential"
            ) from None
    order = [terms.labels[term] for term in candidates[trace.order]]
    return PotentialPath(order, [], [], float(tol), trace, labels, n_samples, terms, problem)


def _cause(direction: Floats, hessian: Floats, labels: list[Any], runtime: Runtime) -> str:
    """Why there is no maximum, from the direction that the fit ran off in and the Hessian at its start."""
    speeds = np.abs(direction)
    if escaping := [labels[place] for place in np.flatnonzero(speeds > 1e-2 * speeds.max())]:
        return f"it keeps rising along {listed(escaping)}"
    redundant = [labels[place] for place in rank_revealing_factor(hessian, runtime).dependent]
    where = f" at {listed(redundant)}, given the earlier coordinates" if redundant else ""
    return f"the Hessian is not positive definite{where}"


@pickled("potential")
@dataclass(frozen=True)
class _Likelihood:
    potential: Potential
    statistic: Floats

    def evaluate(self, theta: Floats) -> tuple[float, Floats, Floats]:
        with np.errstate(all="ignore"):  # trial points may be far out
            result = self.potential(np.array(theta))
        if not isinstance(result, Sequence) or len(result) != 3:
            raise TypeError("the potential must return its value, its gradient and its Hessian")
        value, size = float(result[0]), len(theta)
        if np.isfinite(value):
            gradient, hessian = as_floats("the gradient", result[1]), as_floats("the Hessian", result[2])
            if gradient.shape != (size,) or hessian.shape != (size, size):
                shapes = f"{gradient.shape} and {hessian.shape}"
                raise ValueError(
                    f"theta has {size} coordinates, but the gradient and Hessian have shapes {shapes}"
                )
            if np.isfinite(gradient).all() and np.isfinite(hessian).all():
                return value, gradient, hessian
        return np.inf, np.zeros(0), np.zeros((0, 0))

    def model(self) -> _core.Model:
        return _core.potential_model(self.evaluate, self.statistic)

    def misfit(self, theta: Floats) -> float:
        return 2 * (self.evaluate(theta)[0] - float(self.statistic @ theta))

    def check_derivatives(self, theta: Floats, labels: list[Any]) -> None:
        """By differences along one direction. A wrong Hessian would silently give a wrong path."""
        value, gradient, hessian = self.evaluate(theta)
        if value == np.inf:
            raise ValueError("the potential and its derivatives must be finite at start")
        if flat := [labels[place] for place in np.flatnonzero(hessian.diagonal() <= 0)]:
            raise ValueError(
                "the potential must be strictly convex, but its Hessian's diagonal is not positive "
                f"at {listed(flat)}"
            )
        units = 1 / np.sqrt(hessian.diagonal())
        direction = units * np.random.default_rng(0).uniform(0.5, 1, len(theta)) / np.sqrt(len(theta))
        slope, turn, wrong = gradient @ direction, units * (hessian @ direction), set()
        for step in 10.0 ** np.arange(-1, -7, -1):  # some step is short enough, and not lost in rounding
            low, high = self.evaluate(theta - step * direction), self.evaluate(theta + step * direction)
            if max(low[0], high[0]) == np.inf:
                continue
            if abs((high[0] - low[0]) / (2 * step) - slope) > 1e-3 * (1 + abs(slope)):
                wrong.add("gradient")
            elif np.abs(units * (high[1] - low[1]) / (2 * step) - turn).max() > 1e-3 * np.abs(turn).max():
                wrong.add("Hessian")
            else:
                return
        if wrong:
            raise ValueError(f"the potential's {min(wrong)} does not match its finite differences at start")


@saved("potential model")
@dataclass(frozen=True, repr=False, eq=False)
class PotentialModel(SelectedModel):
    """One model of a potential's path.

    Attributes
    ----------
    terms : list
        The terms in the model, the kept ones included.
    theta : ndarray
        All coordinates, 0 for those left out. `names` names them.
    support : ndarray of int
        The coordinates in the model, which `covariance` is of.
    deviance : float
        Twice the log-likelihood that is lost against the full model.
    log_likelihood : float
        Up to a constant.
    criterion : Criterion
    notes : list of str
    """

    terms: list[Any]
    names: list[Any]
    theta: Floats
    support: Ints
    covariance: Floats
    deviance: float
    log_likelihood: float
    criterion: Criterion
    notes: Sequence[str] = ()
    _index = "parameter"

    @property
    def n_parameters(self) -> int:
        return len(self.support)

    def _name(self) -> str:
        return "Model of a potential"

    def _facts(self) -> dict[str, Any]:
        return {"Parameters": self.n_parameters, "Deviance": self.deviance}

    def _columns_at(self, level: float) -> dict[str, Any]:
        names, errors = [self.names[place] for place in self.support], np.sqrt(self.covariance.diagonal())
        return {"parameter": names, "estimate": self.theta[self.support], "std_error": errors}


class _PotentialModels(NestedModels):
    refits = (True, False)

    def __init__(self, request: Request, path: PotentialPath) -> None:
        super().__init__(request, Runtime(1), path.n_terms, path.n_steps)
        self.path, self.problem, self.n = path, path._problem, path.n_samples or np.inf

    @property
    def parameters(self) -> Ints:
        return self.path.n_parameters

    def _theta(self, step: int) -> Floats:
        theta = self.path.theta[step]
        if self.request.refit:
            theta = _core.minimise(
                self.problem.model(), theta, self.path._trace.free(step), self.runtime
            ).theta
        return theta.copy()

    def misfit(self, step: int) -> float:
        return self.problem.misfit(self._theta(step))

    def finish(self, criterion: Criterion, notes: list[str]) -> PotentialModel:
        path, problem, theta = self.path, self.problem, self._theta(criterion.step)
        support, misfit = np.sort(path._trace.free(criterion.step)), problem.misfit(theta)
        return PotentialModel(
            [path._terms.labels[term] for term in np.unique(path._terms.of_column[support])],
            path.names,
            theta,
            support,
            np.asarray(np.linalg.inv(problem.evaluate(theta)[2][np.ix_(support, support)]), float),
            max(0.0, misfit - problem.misfit(path.theta[0])),
            -misfit / 2,
            criterion,
            notes,
        )


@pickled("potential path")
@dataclass(frozen=True, repr=False, eq=False)
class PotentialPath(BisectorPath, Selectable[PotentialModel]):
    """The path of a potential. It can be pickled if the potential can.

    Attributes
    ----------
    theta : ndarray of shape (steps + 1, d)
    names : list
    n_samples : float or None
    """

    names: list[Any]
    n_samples: float | None
    _terms: Terms
    _problem: _Likelihood
    _kind = _PotentialModels

    @cached_property
    def theta(self) -> Floats:
        return np.concatenate([thetas for _, thetas in self._trace.blocks()])

    def theta_at(self, step: float) -> Floats:
        """The estimate at a step. A fraction, such as 2.5, is that share of the next step's radius."""
        return self._trace.estimate(
            self._problem.model(), check_step(step, self.n_steps), self.tol, Runtime(1)
        )

    def _models(self, request: Request) -> NestedModels:
        return _PotentialModels(request, self)

    def _title(self) -> str:
        return f"Bisector path of a potential with {len(self.names):,} coordinates"

    def plot(self, ax: Axes | None = None) -> Axes:
        """The candidates along the path, in standard errors of the full model, which is at the right."""
        shown = self._trace.stages[0].layout.coordinates
        lifetimes = (self.theta[:, shown] != 0).sum(axis=0)
        shown = shown[np.argsort(-lifetimes, kind="stable")]
        errors = np.sqrt(np.linalg.inv(self._problem.evaluate(self.theta[0])[2]).diagonal())
        return plotting.plot_paths(
            self._remaining_radius(),
            (self.theta / errors)[:, shown],
            [str(self.names[place]) for place in shown],
            range(len(shown)),
            plotting.RADIUS_LABEL,
            "estimate, in full-model standard errors",
            ax,
        )

"""The bisector path of a regression."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector import families
from bisector.data.aliasing import aliased_names
from bisector.data.dataset import Dataset, make_dataset
from bisector.data.standardised import Units
from bisector.families import Family
from bisector.foundations import plotting
from bisector.foundations.limits import check_memory
from bisector.foundations.runtime import Progress, Runtime, running
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, check_amount, check_screen, check_step, check_tol
from bisector.models.regression.averaging.model import GlmAverage, average_of
from bisector.models.regression.averaging.prior import read_prior
from bisector.models.regression.likelihood import Likelihood
from bisector.models.regression.model import GlmModel
from bisector.models.regression.nested import Regressions
from bisector.models.regression.pilot import solve_path
from bisector.models.regression.refits import Refits
from bisector.models.regression.start import Options, Solution, make_likelihood
from bisector.paths.base import BisectorPath
from bisector.selection.nested import Request
from bisector.selection.selectable import Selectable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def glm_path(
    X: Any,
    y: Any = None,
    family: str | Family = "gaussian",
    *,
    formula: str | None = None,
    groups: Sequence[Any] | None = None,
    keep: Any = None,
    sample_weight: Any = None,
    weight_kind: str = "auto",
    offset: Any = None,
    fit_intercept: bool = True,
    ridge: float | str = "auto",
    screen: int | str | bool = "auto",
    tol: float = 1e-3,
    prior: Any = None,
    missing: str = "error",
    n_threads: int | None = None,
    progress: Progress = None,
) -> GlmPath:
    """The bisector path of a generalized linear model, from the full fit down to the kept terms alone.

    Parameters
    ----------
    X : array, memory map, SciPy sparse matrix, Dask array, or pandas or polars frame
        A frame's text and categorical columns are factors, and each is one term.
    y : array or column name, optional
        The response, unless the formula has it.
    family : str or Family
        See `bisector.families`.
    formula : str, optional
        Such as ``"y ~ a * b + bs(x, df=4)"``. A term leaves after those that contain it.
    groups : sequence, optional
        One label per column of X. Columns with the same label leave together.
    keep : names or positions, optional
        Terms that are never shrunk or dropped.
    sample_weight : array or column name, optional
        For a binomial proportion they are the trials, and for a Poisson rate the exposures.
    weight_kind : {"auto", "frequency", "precision", "sampling"}
        Frequency weights repeat rows. Precision weights divide a row's variance. Sampling weights have no
        unit, and give sandwich errors. "auto" is precision if the family has an estimated dispersion. In
        other families it is frequency for whole numbers, trials and exposures, and otherwise sampling.
    offset : array or column name, optional
        Added to the linear predictor.
    fit_intercept : bool
    ridge : float, "auto" or "evidence"
        "evidence" chooses the ridge by marginal likelihood. "auto" does so only if the MLE does not exist,
        or is so extreme that its path cannot be followed. `notes` then says so.
    screen : int, "auto" or False
        How many candidate terms a lasso screen leaves. "auto" screens only if the full model is not
        identified, or has over 5,000 parameters.
    tol : float
        Every coefficient on the path is within `tol` full-model standard errors of the exact path.
    prior : sequence, Series or dict, optional
        For `average`: each term's weight, which multiplies its prior odds. A weight of 0 leaves it out.
    missing : {"error", "drop"}
        What to do about rows with a missing value.
    n_threads : int, optional
        By default, as many as threadpoolctl and joblib allow.
    progress : bool or function of (done, total), optional

    Returns
    -------
    GlmPath
    """
    options = checked_options(ridge, screen, tol)
    data = make_dataset(
        X,
        y,
        families.resolve(family),
        formula=formula,
        groups=groups,
        keep=keep,
        sample_weight=sample_weight,
        weight_kind=weight_kind,
        offset=offset,
        fit_intercept=fit_intercept,
        missing=missing,
    )
    return path_of(data, replace(options, prior=read_prior(prior, data.terms)), n_threads, progress)


def checked_options(ridge: float | str, screen: int | str | bool, tol: float) -> Options:
    check_amount("ridge", ridge)
    check_screen(screen)
    return Options(ridge, screen, check_tol(tol))


def path_of(data: Dataset, options: Options, n_threads: int | None, progress: Progress) -> GlmPath:
    with running(n_threads, progress) as runtime:
        refits = solve_path(make_likelihood(data, replace(runtime, progress=None)), options, runtime)
    likelihood, solution = refits.likelihood, refits.solution
    data = likelihood.data  # whose family now has its estimated dispersion or shape
    labels, names = data.terms.labels, data.coding.column_names
    return GlmPath(
        order=[labels[term] for term in solution.order.tolist()],
        screened_out=[labels[term] for term in solution.screened_out.tolist()],
        notes=data.notes + solution.notes,
        tol=options.tol,
        _trace=solution.trace,
        family=data.reported(data.family),
        column_names=names,
        aliased=aliased_names(data, solution.terms),
        separated=solution.separated,
        ridge=solution.penalty.ridge if solution.penalty else 0.0,
        n_samples=data.n_samples,
        n_missing=data.n_missing,
        _solution=replace(solution, dispersions=data.weight_unit * solution.dispersions),
        _units=likelihood.units,
        _source=_Source(data, data.fingerprint(), options, n_threads, likelihood),
    )


@pickled("regression source")
@dataclass
class _Source:
    """What refits need. The likelihood is kept for its Gram matrix, and rebuilt after pickling."""

    data: Dataset
    fingerprint: Floats
    options: Options
    n_threads: int | None
    _likelihood: Likelihood | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_likelihood": None}

    def likelihood(self, n_threads: int | None = None) -> Likelihood:
        self.data.check_unchanged(self.fingerprint)
        runtime = Runtime.quiet(self.n_threads if n_threads is None else n_threads)
        if self._likelihood is None or self._likelihood.runtime != runtime:
            self._likelihood = make_likelihood(self.data, runtime)
        return self._likelihood


@pickled("regression path")
@dataclass(frozen=True, repr=False, eq=False)
class GlmPath(BisectorPath, Selectable[GlmModel]):
    """The path of a regression, in the user's units. It refers to the data, for refits.

    Besides `order`, `radius`, `screened_out` and `notes`, it has:

    Attributes
    ----------
    coef : ndarray of shape (steps + 1, p)
    intercept, dispersion : ndarray of shape (steps + 1,)
    column_names : list of str
        The p coded columns.
    aliased : list of str
        The columns that are constant, or a combination of earlier ones. Their coefficient is 0.
    separated : list of str
        The columns that denied the full model an MLE, if that is why it has a ridge.
    ridge : float
    n_samples : float
        The number of rows; or the sum of frequency weights, trials or exposures.
    n_missing : int
        The rows left out by ``missing="drop"``.
    """

    family: Family
    column_names: list[str]
    aliased: list[str]
    separated: list[str]
    ridge: float
    n_samples: float
    n_missing: int
    _solution: Solution
    _units: Units
    _source: _Source | None = None
    _kind = Regressions

    @cached_property
    def coef(self) -> Floats:
        size = (self.n_steps + 1) * len(self.column_names) * self._units.predictors
        check_memory(2 * size, "the dense coefficients", "use coef_at(step)")
        return np.concatenate([self._units.coefficients(thetas)[1] for thetas in self._solution.thetas()])

    @cached_property
    def intercept(self) -> Floats:
        return np.concatenate([self._units.coefficients(thetas)[0] for thetas in self._solution.thetas()])

    @property
    def dispersion(self) -> Floats:
        return self._solution.dispersions

    def coef_at(self, step: float) -> Floats:
        """The coefficients at a step. A fraction, such as 2.5, is that share of the next step's radius."""
        return self._at(step)[1]

    def intercept_at(self, step: float) -> Any:
        """The intercept that goes with `coef_at(step)`."""
        return self._at(step)[0][()]

    def _at(self, step: float) -> tuple[Floats, Floats]:
        place, solution = check_step(step, self.n_steps), self._solution
        if place == int(place):
            return self._units.coefficients(solution.theta(int(place)))
        likelihood = self._with_data().likelihood()
        theta = likelihood.between_steps(solution.trace, solution.factors, solution.penalty, place, self.tol)
        return self._units.coefficients(theta)

    def _with_data(self) -> _Source:
        if self._source is None:
            raise ValueError("this needs the training data, which this copy of the path does not have")
        return self._source

    def without_data(self) -> GlmPath:
        """A copy that is small to pickle. It has every step's estimate, but cannot select."""
        return replace(self, _source=None)

    def average(
        self,
        prior: Any = None,
        *,
        random_state: Any = 0,
        n_threads: int | None = None,
        progress: Progress = None,
    ) -> GlmAverage:
        """A predictor that averages over models of all the terms, screened or not.

        `prior` is as in `glm_path`, and by default the path's. The same `random_state` gives the same result
        on any number of threads.
        """
        source = self._with_data()
        weights = source.options.prior if prior is None else read_prior(prior, source.data.terms)
        likelihood = source.likelihood(n_threads)
        with running(likelihood.runtime.threads, progress, "round") as runtime:
            return average_of(likelihood, weights, random_state, runtime)

    def _models(self, request: Request) -> Regressions:
        source = self._with_data()
        return Regressions(
            request, Refits(source.likelihood(request.n_threads), self._solution), source.options
        )

    def _title(self) -> str:
        return f"Bisector path of a {self.family.name} regression on {len(self.column_names):,} columns"

    def _dropped_names(self) -> list[str]:
        return [self._solution.terms.names[term] for term in self._solution.order.tolist()]

    def plot(self, ax: Axes | None = None) -> Axes:
        """The coefficients along the path, per standard deviation of their columns.

        The full model is at the right, where the last terms to leave are named.
        """
        columns = self._solution.terms.columns(self._solution.terms_at(0))
        values = np.concatenate(
            [self._units.coefficients(thetas)[1][:, columns] for thetas in self._solution.thetas()]
        )
        values = np.linalg.norm(values, axis=2) if values.ndim == 3 else values
        names = [self.column_names[column] for column in columns]
        ylabel = "coefficient per standard deviation" + (" (norm)" if self._units.predictors > 1 else "")
        x, values = self._remaining_radius(), values * self._units.spreads[columns]
        return plotting.plot_paths(x, values, names, range(len(names)), plotting.RADIUS_LABEL, ylabel, ax)

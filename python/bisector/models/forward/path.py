"""The forward path of a linear regression."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.data.aliasing import aliased_names
from bisector.data.dataset import Dataset
from bisector.data.standardised import Units
from bisector.data.terms import Terms
from bisector.foundations.limits import check_memory
from bisector.foundations.report import text_table
from bisector.foundations.runtime import Progress, Runtime, running
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, Ints, check_choice, check_step, is_count, listed
from bisector.models.forward import plots
from bisector.models.forward.knots import NORMS, Knots, Options, trace
from bisector.models.forward.least_squares import LeastSquares, in_user_units, read_data
from bisector.models.forward.model import LarsModel
from bisector.models.forward.nested import ForwardModels
from bisector.models.regression.path import GlmPath
from bisector.selection.nested import Request
from bisector.selection.selectable import Selectable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

METHODS = {"lar": "Least angle", "lasso": "Lasso", "stagewise": "Forward stagewise"}


def lars_path(
    X: Any,
    Y: Any = None,
    *,
    method: str = "lar",
    groups: Sequence[Any] | None = None,
    norm: float | str = 2,
    sample_weight: Any = None,
    weight_kind: str = "auto",
    fit_intercept: bool = True,
    formula: str | None = None,
    scale_responses: bool = False,
    max_steps: int | None = None,
    missing: str = "error",
    n_threads: int | None = None,
    progress: Progress = None,
) -> LarsPath:
    """The forward path of a linear regression, from the empty model up to a least-squares fit.

    With groups, least angle regression is group LARS; with several responses, MRSR; and with both, MRRGV.

    Parameters
    ----------
    X : array, or pandas or polars frame
        A frame's text and categorical columns are factors, and each is one group.
    Y : array or frame, a column name, or a list of names
        One response or several. A term enters for all of them at once.
    method : {"lar", "lasso", "stagewise"}
        The last two take one response and no groups. A factor's indicators then enter one by one.
    groups : sequence, optional
        One label per column of X. Columns with the same label enter together.
    norm : {2, 1, inf}
        How a term's correlations with several responses are combined. 1 favours terms that explain all the
        responses, and inf those that explain any one.
    sample_weight : array or column name, optional
    weight_kind : {"auto", "frequency", "precision", "sampling"}
        As in `glm_path`. "auto" is precision.
    fit_intercept : bool
    formula : str, optional
        As in `glm_path`, but an interaction may enter before its main effects.
    scale_responses : bool
        Weigh the responses as if each had variance 1. Use it when their units differ.
    max_steps : int, optional
        Stop after this many steps.
    missing : {"error", "drop"}
        What to do about rows with a missing value.
    n_threads : int, optional
        By default, as many as threadpoolctl and joblib allow.
    progress : bool or function of (done, total), optional

    Returns
    -------
    LarsPath
    """
    options = _options(method, norm, scale_responses, max_steps)
    given = {"formula": formula, "groups": groups, "sample_weight": sample_weight, "missing": missing}
    data = read_data(X, Y, fit_intercept=fit_intercept, weight_kind=weight_kind, **given)
    notes = data.notes
    if options.method != "lar":
        data = _ungrouped(data, options.method, groups is not None, notes)
    with running(n_threads, progress, "column") as runtime:
        problem = LeastSquares(data, options.scale_responses, replace(runtime, progress=None))
        knots = trace(problem, options, runtime)
    return LarsPath(
        method=options.method,
        norm=options.norm,
        column_names=data.coding.column_names,
        responses=data.classes,
        aliased=aliased_names(data, knots.terms),
        notes=notes + knots.notes,
        n_samples=data.n_samples,
        n_missing=data.n_missing,
        _knots=knots,
        _units=problem.units,
        _scales=problem.scales,
        _source=_Source(data, data.fingerprint(), options, n_threads),
        _weight_unit=data.weight_unit,
        _total_weight=float(data.weights.sum()),
    )


def _options(method: str, norm: Any, scale_responses: bool, max_steps: Any) -> Options:
    method = "stagewise" if method == "forward.stagewise" else method
    norm = np.inf if norm == "inf" else norm
    check_choice("method", method, METHODS)
    check_choice("norm", norm, NORMS)
    if max_steps is not None and not is_count(max_steps):
        raise ValueError(f"max_steps must be None or an integer from 1 up, not {max_steps!r}")
    return Options(method, norm, bool(scale_responses), max_steps and min(int(max_steps), 10**9))


def _ungrouped(data: Dataset, method: str, groups_given: bool, notes: list[str]) -> Dataset:
    terms, names = data.terms, data.coding.column_names
    wide = terms.sizes > 1
    if data.classes or (groups_given and wide.any()):
        what = "several responses" if data.classes else "groups"
        raise ValueError(f"the method {method!r} is not defined for {what}; use the method 'lar'")
    if not wide.any():
        return data
    split = listed([terms.names[term] for term in np.flatnonzero(wide)])
    notes.append(f"The columns of {split} enter one by one; the method 'lar' keeps them together.")
    labels = [names[i] if wide[term] else terms.labels[term] for i, term in enumerate(terms.of_column)]
    return replace(data, terms=Terms(labels, [str(label) for label in labels], np.arange(len(names))))


@pickled("forward source")
@dataclass(frozen=True)
class _Source:
    data: Dataset
    fingerprint: Floats
    options: Options
    n_threads: int | None


@pickled("forward path")
@dataclass(frozen=True, repr=False, eq=False)
class LarsPath(Selectable[LarsModel]):
    """A forward path, in the user's units. Step 0 is the empty model, and it is linear between steps.

    Attributes
    ----------
    order : list
        The terms, as they first enter.
    entered, left : list of lists
        Per step, the terms that began and that ceased to move at its start.
    coef : ndarray of shape (steps + 1, p)
    intercept : ndarray of shape (steps + 1,)
        Several responses add a last axis to both.
    correlation : ndarray of shape (steps + 1,)
        What the moving terms have in common with the residuals, for columns of length 1. For the lasso it is
        the penalty in ``rss / 2 + correlation * sum(abs(b))``.
    rss, dispersion, df, n_terms : ndarray of shape (steps + 1,)
        The residual sum of squares over all responses, its mean, the degrees of freedom, and the number of
        terms that are not zero. With `scale_responses`, squares are of the scaled responses.
    sigma2 : float or None
        The error variance from the least-squares fit, if that leaves degrees of freedom.
    responses : list or None
        Their names, if there are several.
    column_names, aliased, notes, n_samples, n_missing
        As in `GlmPath`.
    """

    method: str
    norm: float
    column_names: list[str]
    responses: list[Any] | None
    aliased: list[str]
    notes: list[str]
    n_samples: float
    n_missing: int
    _knots: Knots
    _units: Units
    _scales: Floats
    _source: _Source | None
    _weight_unit: float = 1.0
    _total_weight: float | None = None
    _kind = ForwardModels

    def _labels(self, terms: Ints) -> list[Any]:
        return [self._knots.terms.labels[term] for term in terms]

    @property
    def n_steps(self) -> int:
        return self._knots.steps

    @property
    def order(self) -> list[Any]:
        return self._labels(self._knots.order)

    @cached_property
    def entered(self) -> list[list[Any]]:
        return [*map(self._labels, self._knots.entered)]

    @cached_property
    def left(self) -> list[list[Any]]:
        return [*map(self._labels, self._knots.left)]

    @property
    def correlation(self) -> Floats:
        return self._knots.levels * self._weight_unit**0.5

    @property
    def rss(self) -> Floats:
        return self._knots.squares * self._weight_unit

    @property
    def dispersion(self) -> Floats:
        return self.rss / ((self._total_weight or self.n_samples) * self._units.width)

    @property
    def df(self) -> Floats:
        return self._knots.freedom

    @property
    def n_terms(self) -> Ints:
        return self._knots.sizes

    @property
    def sigma2(self) -> float | None:
        return self._knots.error_variance and self._knots.error_variance * self._weight_unit

    @cached_property
    def coef(self) -> Floats:
        size = (self.n_steps + 1) * len(self.column_names) * self._units.width
        check_memory(2 * size, "the dense coefficients", "use coef_at(step)")
        return np.array([self.coef_at(step) for step in range(self.n_steps + 1)])

    @cached_property
    def intercept(self) -> Floats:
        return np.array([self.intercept_at(step) for step in range(self.n_steps + 1)])

    def coef_at(self, step: float) -> Floats:
        """The coefficients at a step. A fraction, such as 2.5, is that share of the way to the next."""
        return self._at(step)[1]

    def intercept_at(self, step: float) -> Any:
        """The intercept that goes with `coef_at(step)`."""
        return self._at(step)[0][()]

    def _at(self, step: float) -> tuple[Floats, Floats]:
        columns, values = self._knots.at(check_step(step, self.n_steps))
        return in_user_units(self._units, columns, values * self._scales)

    def without_data(self) -> LarsPath:
        """A copy that is small to pickle. It has every step's estimate, but cannot select."""
        return replace(self, _source=None)

    def _models(self, request: Request) -> ForwardModels:
        source = self._source
        if source is None:
            raise ValueError("only a path that still has its training data can select")
        source.data.check_unchanged(source.fingerprint)
        runtime = Runtime.quiet(source.n_threads if request.n_threads is None else request.n_threads)
        problem = LeastSquares(source.data, source.options.scale_responses, runtime)
        return ForwardModels(request, problem, self._knots, source.options)

    def _notes_at(self, step: int) -> list[str]:
        return list(self.notes)

    def _title(self) -> str:
        if self.method != "lar":
            return f"{METHODS[self.method]} path"
        grouped = (self._knots.terms.sizes > 1).any()
        if self.responses:
            return f"{'MRRGV' if grouped else 'MRSR'} path ({self.norm:g}-norm)"
        return f"{'Group LARS' if grouped else METHODS['lar']} path"

    def _columns(self) -> dict[str, Any]:
        knots = self._knots
        moves = {"entered": knots.entered} | ({} if self.method == "lar" else {"left": knots.left})
        names = {
            heading: [listed([knots.terms.names[term] for term in terms]) for terms in steps]
            for heading, steps in moves.items()
        }
        fits = {"correlation": self.correlation, "terms": self.n_terms, "df": self.df, "rss": self.rss}
        return names | fits

    def to_frame(self) -> pd.DataFrame:
        """One row per step: the terms that entered or left at its start, and the model at its end."""
        import pandas as pd

        return pd.DataFrame(self._columns()).rename_axis("step")

    def __repr__(self) -> str:
        cells = {
            heading: [value if isinstance(value, str) else f"{value:.6g}" for value in values]
            for heading, values in {"step": range(self.n_steps + 1), **self._columns()}.items()
        }
        table = text_table(cells, 14, keep_start=True)
        title = f"{self._title()} on {len(self.column_names):,} columns, {self.n_steps:,} steps"
        return "\n".join([title, table, *self.notes])

    def plot(self, ax: Axes | None = None) -> Axes:
        """The coefficients along the path, per standard deviation of their columns.

        The least-squares fit is at the right, where the first terms to enter are named.
        """
        scales = self._scales if np.ptp(self._scales) == 0 else 1.0  # Scaled responses are drawn scaled.
        return plots.plot_path(self._knots, self.column_names, scales, self._knots.columns, ax)

    def plot_beside(self, bisector_path: GlmPath, axes: Sequence[Axes] | None = None) -> Sequence[Axes]:
        """Draw a bisector path of the same columns at the left, and this path at the right.

        The two share their vertical scale, and a column has the same colour in both.
        """
        if not isinstance(bisector_path, GlmPath):
            raise TypeError(f"expected a path from glm_path, not {type(bisector_path).__name__}")
        if bisector_path.column_names != self.column_names:
            raise ValueError("the two paths must have the same columns")
        draw = partial(plots.plot_path, self._knots, self.column_names, self._scales)
        return plots.plot_beside(draw, self._title(), bisector_path, axes)

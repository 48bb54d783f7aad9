"""A selected regression model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.data.coding import Coding
from bisector.data.dataset import Dataset, as_offset, read_rows
from bisector.families import Family
from bisector.foundations import plotting
from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, Ints, as_floats, as_pandas, check_choice, check_finite
from bisector.selection.criterion import Criterion
from bisector.selection.model import CAUTION, SelectedModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_IN_FOREST = 40


def likeliest(probabilities: Floats) -> Ints:
    """The code of each row's class, from every class's probability or the second one's."""
    return (probabilities > 0.5).astype(np.intp) if probabilities.ndim == 1 else probabilities.argmax(axis=1)


@saved("regression model")
@dataclass(frozen=True, repr=False, eq=False)
class GlmModel(SelectedModel):
    """One model of a regression path, in the user's units.

    Attributes
    ----------
    terms : list
        The terms in the model, the kept ones included.
    coef : ndarray
        One coefficient per coded column, 0 for those left out. `column_names` names them. Several classes or
        responses add a last axis, here and in `intercept`.
    intercept : float
    support : ndarray of int
        The coded columns in the model.
    covariance : ndarray
        Of the intercept, if there is one, and then the coefficients in `support`, as `to_frame` lists them.
        It is empty for an average, and for a `sparse` model with too many parameters for standard errors.
    deviance, null_deviance, log_likelihood, dispersion : float
        A quasi-likelihood's `log_likelihood` is NaN. Several responses have a dispersion each.
    residual_freedom : float
        The degrees of freedom of an estimated dispersion.
    n_samples : float
        The number of rows; or the sum of frequency weights, trials or exposures.
    n_parameters : int
        The coefficients that are free, the intercept included.
    ridge : float
        The ridge of these estimates; 0 for a maximum likelihood fit.
    criterion : Criterion
        Its values along the path, and the step that it chose.
    classes : list or None
        The labels of a response that was given by name, as they were coded 0, 1, and so on; or the names of
        several responses.
    baseline : ndarray or None
        Of a Cox model: the event times, and the cumulative hazard at a linear predictor of 0, as two rows.
    notes : list of str
    """

    family: Family
    coding: Coding
    terms: list[Any]
    coef: Floats
    intercept: Any
    support: Ints
    covariance: Floats
    has_intercept: bool
    has_offset: bool
    deviance: float
    null_deviance: float
    log_likelihood: float
    dispersion: Any
    residual_freedom: float
    n_samples: float
    n_parameters: int
    ridge: float
    criterion: Criterion
    classes: list[Any] | None
    baseline: Floats | None
    notes: list[str]
    _data: Dataset | None = field(default=None, metadata={"saved": False})
    _index = "coefficient"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_data": None}

    @property
    def column_names(self) -> list[str]:
        return self.coding.column_names

    @property
    def inputs(self) -> list[Any]:
        """The columns of X that a prediction reads: a frame's names, or an array's positions."""
        return list(dict.fromkeys(name for names in self.coding.inputs(self.support) for name in names))

    def columns(self, X: Any) -> Floats:
        """New rows, coded as at the fit: the columns in `support`."""
        coded, places = self.coding.transform_some(as_pandas(X), self.support)
        matrix = coded.columns(places)
        check_finite("X", matrix, [self.column_names[column] for column in self.support])
        return matrix

    def training_data(self) -> tuple[Floats, Floats, list[str]]:
        """The coded columns in `support`, the response, and those columns' names."""
        if self._data is None:
            raise ValueError("a model that was saved or pickled no longer has its training data")
        self._data.require_rows()
        return (
            self._data.X.columns(self.support),
            self._data.y,
            [self.column_names[column] for column in self.support],
        )

    def linear_predictor(self, X: Any, offset: Any = None) -> Floats:
        """The intercept, plus the coded columns times `coef`, plus the offset."""
        if offset is None and self.has_offset:
            raise ValueError(
                "the model was fitted with an offset: pass the new rows' own, or offset=0 for rates"
            )
        X, _, (offset,) = read_rows(X, offset=0 if offset is None else offset)
        coded, places = self.coding.transform_some(X, self.support)
        eta = coded.times(places, self.coef[self.support]) + self.intercept
        if not np.isfinite(eta).all():
            for place, column in zip(places[:, None], self.support, strict=True):
                check_finite("X", coded.columns(place), [self.column_names[column]])
        shift = as_offset(offset, len(eta), np.size(self.intercept), self.classes)
        self._check_offset(shift)
        return (eta.T + shift.T).T

    def _check_offset(self, offset: Floats) -> None:
        """The logarithm of no exposure is allowed where it makes the mean 0."""
        unexposed = np.isneginf(offset)
        if unexposed.any() and self.coef.ndim == 1 and self.family.mean(np.array([-1e3]))[0] == 0:
            offset = np.where(unexposed, 0, offset)
        check_finite("offset", offset)

    def predict(self, X: Any, offset: Any = None, kind: str = "mean") -> Any:
        """Predict for new rows.

        Parameters
        ----------
        X : array or frame
            A frame needs only the columns that the model's terms use. Columns and levels may come in any
            order.
        offset : array, number or column name, optional
            Needed if the model was fitted with one. A Series is matched to X's rows by label. Under a log
            link, -inf stands for no exposure, and gives a mean of 0.
        kind : {"mean", "link", "class"}
            The expected response, the linear predictor, or the most probable class. A binomial model's
            mean is the second class's probability, a multinomial's is every class's, and a Cox model's is
            the hazard relative to a row of average inputs.
        """
        check_choice("kind", kind, ("mean", "link", "class"))
        eta = self.linear_predictor(X, offset)
        if kind != "class":
            return eta if kind == "link" else self.family.mean(eta)
        if not self.family.traits.has_classes:
            raise ValueError(f"a {self.family.name} model has no classes")
        codes = likeliest(self.family.mean(eta))
        return codes if self.classes is None else np.asarray(self.classes)[codes]

    def predict_survival(self, X: Any, times: Any, offset: Any = None) -> Floats:
        """Of a Cox model: the probability of surviving past each time, rows by times."""
        if self.baseline is None:
            raise ValueError(f"a {self.family.name} model has no survival curve; that needs family='cox'")
        times = as_floats("times", times).ravel()
        check_finite("times", times)
        hazards = np.append(0.0, self.baseline[1])[np.searchsorted(self.baseline[0], times, side="right")]
        with np.errstate(divide="ignore"):
            return np.exp(-self.family.mean(self.linear_predictor(X, offset)[:, None] + np.log(hazards)))

    def _table(self, level: float) -> tuple[list[str], dict[str, Floats]]:
        from scipy.special import stdtr, stdtrit

        names = (["(intercept)"] if self.has_intercept else []) + [
            self.column_names[column] for column in self.support
        ]
        if self.coef.ndim == 2:
            names = [f"{name} [{label}]" for name in names for label in self.classes or []]
        estimates = np.append(self.intercept if self.has_intercept else [], self.coef[self.support])
        errors = np.sqrt(self.covariance.diagonal()) if self.covariance.size else np.nan * estimates
        known = self.family.known_dispersion is not None
        freedom = np.inf if known else self.residual_freedom
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            statistics, margin = estimates / errors, stdtrit(freedom, (1 + level) / 2) * errors
            columns = {"estimate": estimates, "std_error": errors, "z" if known else "t": statistics}
            columns |= {
                "p_value": 2 * stdtr(freedom, -np.abs(statistics)),
                "lower": estimates - margin,
                "upper": estimates + margin,
            }
            if ratio := self.family.traits.ratio_name:
                columns[ratio.replace(" ", "_")] = np.exp(estimates)
                columns |= {f"ratio_{end}": np.exp(columns[end]) for end in ("lower", "upper")}
        return names, columns

    def _name(self) -> str:
        count = "1 term" if len(self.terms) == 1 else f"{len(self.terms)} terms"
        return f"{self.family.name[:1].upper()}{self.family.name[1:]} regression with {count}"

    def _facts(self) -> dict[str, Any]:
        facts = {
            "Terms": self.terms,
            "Observations": self.n_samples,
            "Parameters": self.n_parameters,
            "Deviance": self.deviance,
            "Null deviance": self.null_deviance,
            "Log-likelihood": self.log_likelihood,
            "Dispersion": self.dispersion,
            **self.family.variance.facts(),
        }
        if self.classes and self.coef.ndim == 1:
            facts["Modelled class"] = self.classes[1]
        return facts

    def _columns_at(self, level: float) -> dict[str, Any]:
        names, columns = self._table(level)
        return {"coefficient": names, **columns}

    def _cautions(self, level: float) -> list[str]:
        return [f"Intervals are at {100 * level:g}%. {CAUTION}"]

    def _figures(self) -> dict[str, Callable[[], object]]:
        return {"The selected coefficients": self.plot}

    def plot(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """A forest plot of the coefficients, or of their ratios. Of many, the 40 clearest are drawn."""
        table = self.section(level).table
        names = table["coefficient"]
        rows = np.arange(self.has_intercept * np.size(self.intercept), len(names))
        shown = np.sort(
            rows[np.argsort(-np.abs(table["z" if "z" in table else "t"][rows]))[:_MOST_IN_FOREST]]
        )
        ax = plotting.axes(ax, (7.0, 1.3 + 0.24 * max(len(shown), 4)))
        ends = np.array([table[name][shown] for name in ("lower", "estimate", "upper")])
        as_ratios = self.family.traits.ratio_name is not None and bool((np.abs(ends) < 30).all())
        colours = np.where(ends[1] > 0, plotting.POSITIVE, plotting.NEGATIVE).tolist()
        lower, estimates, upper = np.exp(ends) if as_ratios else ends
        places = np.arange(len(shown))
        ax.hlines(places, lower, upper, colors=colours)
        ax.scatter(estimates, places, c=colours, s=18, zorder=3)
        ax.axvline(float(as_ratios), color="black", linewidth=0.6)
        if as_ratios:
            plotting.ratio_axis(ax)
        ax.set_yticks(places, [plotting.plain(names[row]) for row in shown], fontsize=9)
        ax.set_ylim(max(len(shown), 1) - 0.5, -0.5)
        if not len(shown):
            ax.text(0, 0, "The model has no terms.", ha="center", backgroundcolor="white")
        some = f"; {len(shown)} of {len(rows)} shown" if len(shown) < len(rows) else ""
        what = self.family.traits.ratio_name if as_ratios else "coefficient"
        ax.set_xlabel(f"{what}, with a {100 * level:g}% interval that ignores the selection{some}")
        return ax

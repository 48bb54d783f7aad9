"""A least-squares fit as the projection of y on the span of the predictors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg, stats

from bisector.foundations.labels import match_rows
from bisector.foundations.saving import pickled
from bisector.foundations.validation import as_floats, as_vector, as_weights, check_finite
from bisector.geometry.vectors import centred, degrees, independent, triangle, variables
from bisector.models.regression.model import GlmModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@pickled("geometry.LinearFit")
@dataclass(frozen=True, eq=False, repr=False)
class LinearFit:
    """The centred variables of a regression, as vectors. All angles are in degrees.

    Attributes
    ----------
    vectors : DataFrame
        One column per predictor, and y last, with the lengths and angles that they have in subject space.
        It is upper triangular, so y's last coordinate is its residual, and the others are its fit.
    means : ndarray
    terms : list of str
        The term of each predictor. A factor's columns share one.
    n : float
        The number of rows, or the sum of their sample weights.
    total_weight : float
        The squared length of the intercept's vector. It differs from `n` only outside the normal family.
    aliased : list of str
        The predictors that were left out, because they lie in the span of earlier ones.
    """

    vectors: pd.DataFrame
    means: np.ndarray
    terms: list[str]
    n: float
    total_weight: float
    aliased: list[str]

    @property
    def residual_df(self) -> float:
        """The dimension of the space that the residual lies in."""
        return self.n - len(self.terms) - 1

    def lengths(self) -> pd.Series:
        """Each is the variable's standard deviation times the root of n - 1."""
        return pd.Series(linalg.norm(self.vectors, axis=0), self.vectors.columns, name="length")

    def angles(self) -> pd.DataFrame:
        """Between each two variables. Their cosines are the correlations."""
        cosines = self._unit.T @ self._unit
        np.fill_diagonal(cosines, 1)
        return pd.DataFrame(degrees(cosines), self.vectors.columns, self.vectors.columns)

    def summary(self) -> pd.Series:
        """The right triangle of y, its fit and its residual, and the statistics that are its ratios."""
        p, fit, residual = len(self.terms), linalg.norm(self._fit), self._residual
        cosine = fit / np.hypot(fit, residual)
        ratio, p_value = self._f_test(fit**2, p)
        facts = {
            "fit_length": fit,
            "residual_length": residual,
            "angle": np.degrees(np.arctan2(residual, fit)),
            "r_squared": cosine**2,
            "adjusted_r_squared": 1 - (1 - cosine**2) * (self.n - 1) / self.residual_df,
            "sigma": self._sigma,
            "F": ratio,
            "p": p_value,
        }
        return pd.Series(facts)

    def coefficients(self) -> pd.DataFrame:
        """Estimates, standard errors and t tests.

        "unique_length" is y's projection on the part of a predictor that is orthogonal to all the others.
        t is that length over the residual's length per dimension.
        """
        dual = self._dual
        estimates = dual @ self._fit
        estimates = np.r_[self.means[-1] - self.means[:-1] @ estimates, estimates]
        spreads = np.r_[
            np.hypot(self.total_weight**-0.5, linalg.norm(self.means[:-1] @ dual)), linalg.norm(dual, axis=1)
        ]
        unique = estimates / spreads
        ratio, p_value = self._f_test(unique**2, 1)
        columns = {"estimate": estimates, "std_error": self._sigma * spreads, "unique_length": unique}
        columns |= {"t": np.copysign(np.sqrt(ratio), unique), "p": p_value}
        return pd.DataFrame(columns, ["Intercept", *self._predictors])

    def anova(self) -> pd.DataFrame:
        """Sequential sums of squares: the squared length of y's projection on what each term adds."""
        groups = pd.Series(self._fit**2, self.terms).groupby(level=0, sort=False)
        table = pd.DataFrame({"df": groups.size(), "sum_sq": groups.sum()})
        table["F"], table["p"] = self._f_test(table["sum_sq"].to_numpy(), table["df"].to_numpy())
        rest = pd.DataFrame({"df": self.residual_df, "sum_sq": self._residual**2}, ["Residuals"])
        table = pd.concat([table, rest])
        table.insert(1, "length", np.sqrt(table["sum_sq"]))
        table.insert(3, "mean_sq", table["sum_sq"] / table["df"])
        return table

    def correlations(self) -> pd.DataFrame:
        """Of each predictor with y. The others are projected out of it ("semipartial"), or of both."""
        unique = self.coefficients()["unique_length"].to_numpy()[1:]
        columns = {
            "simple": self._unit[:, -1] @ self._unit[:, :-1],
            "semipartial": unique / self.lengths().iloc[-1],
            "partial": np.sin(np.arctan2(unique, self._residual)),
        }
        return pd.DataFrame(columns, self._predictors)

    def collinearity(self) -> pd.DataFrame:
        """Each predictor's angle to the span of the others, and its variance inflation, which is 1 / sin².

        A suppressor adds more to R² beside the others than it explains alone, or changes its sign there.
        """
        inflation = (linalg.norm(self._dual, axis=1) * self.lengths().to_numpy()[:-1]) ** 2
        simple, semipartial, _ = self.correlations().to_numpy().T
        columns = {
            "angle": 90 - degrees(inflation**-0.5),
            "vif": inflation,
            "suppressor": (np.abs(semipartial) > np.abs(simple) + 1e-9) | (simple * semipartial < -1e-18),
        }
        return pd.DataFrame(columns, self._predictors)

    def ridge(self, penalties: ArrayLike = (0, 0.01, 0.1, 1)) -> pd.DataFrame:
        """How a ridge steadies the fit: one row per penalty and predictor.

        The penalty is added to the diagonal of the predictors' correlation matrix. That gives each of them
        a dimension of its own, which opens the "angle" to the others, and lowers the "vif" of its estimate.
        """
        penalties = as_floats("penalties", penalties).ravel()
        if not len(penalties) or not (np.isfinite(penalties) & (penalties >= 0)).all():
            raise ValueError("penalties must be one or more numbers, none negative")
        left, spreads, right = linalg.svd(self._unit[:-1, :-1])
        tables = {}
        for penalty in penalties:
            recipe = right.T * (spreads / (spreads**2 + penalty))
            inverse_diagonal = right.T**2 @ (1 / (spreads**2 + penalty))
            columns = {
                "estimate": recipe @ (self._fit @ left) / self.lengths().to_numpy()[:-1],
                "angle": 90 - degrees(((1 + penalty) * inverse_diagonal) ** -0.5),
                "vif": (recipe**2).sum(axis=1),
            }
            tables[penalty] = pd.DataFrame(columns, self._predictors)
        return pd.concat(tables, names=["penalty", "predictor"])

    def plot(self, first: str | None = None, second: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw y, its fit, its residual and two predictors, by default those with the largest t.

        Any other predictors are projected out first, so the coefficients are those of the whole model.
        """
        from bisector.geometry.diagram import draw_vectors

        strength = self.coefficients()["unique_length"].iloc[1:].abs().sort_values(ascending=False)
        named = [name for name in (first, second) if name is not None]
        pair = [*named, *(name for name in strength.index if name not in named)][:2]
        if len(set(pair) & set(self._predictors)) != 2:
            raise ValueError(f"the diagram needs two different predictors, of {list(self._predictors)}")
        others = [name for name in self._predictors if name not in pair]
        shown = [*pair, self.vectors.columns[-1]]
        return draw_vectors(
            triangle(self.vectors[others + shown].to_numpy())[-3:, -3:], shown, len(others), ax
        )

    def __repr__(self) -> str:
        facts = self.summary()
        lines = [
            f"{self.vectors.columns[-1]} is at {facts['angle']:.1f} degrees to the span of the predictors: "
            f"R² = {facts['r_squared']:.4f}, F = {facts['F']:.4g}, p = {facts['p']:.3g}",
            self.coefficients().to_string(max_rows=30, float_format="{:.4g}".format),
        ]
        if self.aliased:
            lines.append(f"Left out as aliased: {', '.join(self.aliased)}")
        return "\n".join(lines)

    @property
    def _predictors(self) -> pd.Index:
        return self.vectors.columns[:-1]

    @property
    def _unit(self) -> np.ndarray:
        return self.vectors.to_numpy() / self.lengths().to_numpy()

    @property
    def _fit(self) -> np.ndarray:
        return self.vectors.to_numpy()[:-1, -1]

    @property
    def _residual(self) -> float:
        return self.vectors.iloc[-1, -1]

    @property
    def _sigma(self) -> float:
        # The floor keeps the rounding errors of an exact fit from testing as significant.
        return max(self._residual / np.sqrt(self.residual_df), 1e-13 * linalg.norm(self._fit))

    @property
    def _dual(self) -> np.ndarray:
        """Row j is orthogonal to every predictor but the j-th."""
        return linalg.solve_triangular(self.vectors.to_numpy()[:-1, :-1], np.eye(len(self.terms)))

    def _f_test(self, squared_length: Any, dimensions: Any) -> tuple[Any, Any]:
        ratio = squared_length / (dimensions * self._sigma**2)
        return ratio, stats.f.sf(ratio, dimensions, self.residual_df)


def explain(X: Any, y: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None) -> LinearFit:
    """The geometry of the least-squares fit of y on X and an intercept.

    Parameters
    ----------
    X : array, DataFrame, or a selected regression model
        A frame may hold factors. A model, from `glm_path(...).select()`, brings its own data. If it is not
        normal, the vectors are those of its last weighted least-squares step.
    y : array or Series
        Its index, like that of the weights, is matched to X's.
    sample_weight : array, optional
        Weights count as repeated rows.
    """
    if isinstance(X, GlmModel) and y is None and sample_weight is None:
        return _explain_model(X)
    if y is None:
        raise TypeError("explain needs X and y, or a selected regression model alone")
    X, _, (y, sample_weight) = match_rows(X, y=y, sample_weight=sample_weight)
    frame, terms = variables(X, "X")
    response = as_vector("y", y, len(frame))
    check_finite("y", response)
    weights = as_weights("sample_weight", sample_weight, len(frame))
    return _project(frame, terms, response, str(getattr(y, "name", None) or "y"), weights, weights.sum())


def _project(
    frame: pd.DataFrame, terms: list[str], response: np.ndarray, name: str, weights: np.ndarray, n: float
) -> LinearFit:
    used = weights > 0
    vectors, means = centred(np.column_stack([frame, response])[used], weights[used])
    vectors = triangle(vectors * np.sqrt(weights[used])[:, None])
    kept = independent(vectors[:, :-1])
    if not kept or not vectors[:, -1].any():
        raise ValueError(f"{'y' if kept else 'every column of X'} is constant, so it has no direction")
    if n <= len(kept) + 1:
        raise ValueError(f"{n:g} rows leave no dimension for the residual of {len(kept)} predictors")
    while name in frame.columns:
        name += "_"
    table = pd.DataFrame(triangle(vectors[:, [*kept, -1]]), columns=[*frame.columns[kept], name])
    aliased = list(frame.columns.delete(kept))
    return LinearFit(
        table, means[[*kept, -1]], [terms[j] for j in kept], float(n), float(weights.sum()), aliased
    )


def _explain_model(model: GlmModel) -> LinearFit:
    """At its maximum, any GLM is the weighted least-squares fit of its working response."""
    columns, y, names = model.training_data()
    data, family = model._data, model.family
    if data is None or model.coef.ndim != 1 or not model.has_intercept or not names:
        raise ValueError("the model must have an intercept, some predictors, and one linear predictor")
    fitted = columns @ model.coef[model.support] + model.intercept
    eta = fitted if data.offset is None else fitted + data.offset
    step = 1e-5 * np.maximum(np.abs(eta), 1e-3)
    slope = (family.mean(eta + step) - family.mean(eta - step)) / (2 * step)
    working = fitted + np.divide(y - family.mean(eta), slope, out=np.zeros_like(eta), where=slope != 0)
    coded = model.coding.terms()
    terms = [str(coded.labels[term]) for term in coded.of_column[model.support]]
    weights = data.weights * family.variance.information(eta)
    fit = _project(pd.DataFrame(columns, columns=names), terms, working, "y", weights, model.n_samples)
    table = fit.coefficients()[1:]
    if fit.aliased or (abs(table["estimate"] - model.coef[model.support]) > 0.01 * table["std_error"]).any():
        raise ValueError("a model with a ridge, or with no refit, is not a projection of y; pass X and y")
    return fit

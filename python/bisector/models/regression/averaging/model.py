"""The average as its user sees it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector import _core
from bisector.data.aliasing import aliasing_notes
from bisector.foundations import plotting
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, is_count
from bisector.models.regression.averaging.blend import Blend, blend
from bisector.models.regression.averaging.prior import Prior
from bisector.models.regression.averaging.projection import Projection
from bisector.models.regression.averaging.response import Response
from bisector.models.regression.likelihood import Estimate, Fitted, Likelihood
from bisector.models.regression.model import GlmModel
from bisector.models.regression.refits import model_of
from bisector.selection.criterion import Criterion

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_WITH_ERRORS = 1000  # parameters. Beyond that a covariance costs more than the fit, and nobody reads it.
_MOST_PLOTTED = 40
_SHRUNKEN = "The estimates are those closest to the average, so they are shrunken as its are."


def average_of(
    likelihood: Likelihood, weights: Floats | None, random_state: Any, runtime: Runtime
) -> GlmAverage:
    """`weights` are the terms' in the prior. `runtime` reports the progress."""
    data, response = likelihood.data, Response(likelihood)
    prior = Prior.of(data, likelihood.matrix, np.ones(len(data.terms)) if weights is None else weights)
    found = blend(response, prior, random_state, runtime)
    source = _Source(likelihood, response, prior, found, data.fingerprint())
    whole = Criterion("average", np.array([prior.n_candidates]), np.zeros(1), 0)
    model = source.model(found.fit.table, whole, source.notes, with_errors=False)
    more: dict[str, Any] = {
        "inclusion": found.inclusion,
        "term_labels": list(data.terms.labels),
        "blend": found.weights,
    }
    return GlmAverage(**vars(model), **more, _source=source)


@dataclass
class _Source:
    likelihood: Likelihood
    response: Response
    prior: Prior
    found: Blend
    fingerprint: Floats

    @cached_property
    def projection(self) -> Projection:
        return Projection(self.response, self.prior.terms, self.found.fit, self.found.inclusion)

    @property
    def notes(self) -> list[str]:
        data = self.likelihood.data
        return (
            data.notes
            + aliasing_notes(data, data.terms.without(self.likelihood.matrix.constant))
            + self.found.notes
        )

    def model(self, table: Floats, criterion: Criterion, notes: list[str], with_errors: bool) -> GlmModel:
        likelihood, units, table = self.likelihood, self.likelihood.units, self.response.calibrated(table)
        theta = (
            np.einsum("jk,ka->ja", table * self.response.scale, np.linalg.pinv(units.mixing)).ravel()
            / units.y_scale
        )
        free = likelihood.coordinates(np.flatnonzero(table[1:].any(axis=1)))
        if not likelihood.has_intercept:
            theta[: units.width] = 0
        if likelihood.data.family.variance.needs_fitting:
            likelihood = likelihood.with_family(self.response.family)
        factor = None
        if with_errors and len(free) <= min(_MOST_WITH_ERRORS, likelihood.data.n * units.width - 1):
            factor = _core.Cholesky(likelihood.information(theta, free), likelihood.runtime)
        if factor is not None and not factor.dependent:
            return model_of(
                likelihood, Estimate(theta, free, likelihood.deviance(theta), factor), criterion, notes
            )
        freedom = min(len(free), self.found.fit.freedom)
        return model_of(
            likelihood, Fitted(theta, free, likelihood.deviance(theta), freedom=freedom), criterion, notes
        )


@saved("regression average")
@dataclass(frozen=True, repr=False, eq=False)
class GlmAverage(GlmModel):
    """A regression's coefficients, averaged over models. It predicts and saves as a `GlmModel` does.

    Attributes
    ----------
    inclusion : ndarray
        Per term, as in `term_labels`, its posterior probability under the prior that few terms matter.
    term_labels : list
        All the terms. Of an array without groups, they are its columns' positions.
    blend : dict
        The weight of each of the predictors that it blends.
    """

    inclusion: Floats = field(kw_only=True)
    term_labels: list[Any] = field(kw_only=True)
    blend: dict[str, float] = field(kw_only=True)
    _source: _Source | None = field(default=None, metadata={"saved": False})
    _index = "term"

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_source": None}

    def sparse(self, size: int | None = None) -> GlmModel:
        """The model of so many candidate terms that stays closest to the average. The models are nested.

        By default it is the smallest that loses almost nothing.
        """
        source = self._source
        if source is None:
            raise ValueError("an average that was saved or pickled no longer has its training data")
        source.likelihood.data.check_unchanged(source.fingerprint)
        projection, most = source.projection, len(source.projection.ranked)
        if size is not None and not is_count(size, 0, most):
            raise ValueError(f"size must be a number of terms from 0 to {most}, not {size!r}")
        size = projection.default_size() if size is None else int(size)
        losses = projection.distances.copy()
        table, losses[size] = projection.closest(size)
        losses /= source.response.n
        sizes = np.flatnonzero(np.isfinite(losses))[::-1]
        criterion = Criterion("average", sizes, losses[sizes], int(np.argmax(sizes == size)))
        return source.model(table, criterion, [*source.notes, _SHRUNKEN], with_errors=True)

    def _name(self) -> str:
        return f"{self.family.name[:1].upper()}{self.family.name[1:]} regression, averaged over models"

    def section(self, level: float = 0.95) -> Any:
        section, facts = super().section(level), super()._facts()
        facts = {name: facts[name] for name in facts if name not in ("Terms", "Parameters")}
        facts["Expected terms"] = float(self.inclusion.sum())
        facts |= {f"Weight of {name}": round(weight, 2) for name, weight in self.blend.items()}
        return replace(section, title=self._name(), facts=facts, figures=self._figures())

    def _columns_at(self, level: float) -> dict[str, Any]:
        """The likeliest term first."""
        order = np.argsort(-self.inclusion, kind="stable")
        return {"term": [self.term_labels[term] for term in order], "inclusion": self.inclusion[order]}

    def _cautions(self, level: float) -> list[str]:
        return ["Inclusion probabilities depend on the prior, and are no error rates."]

    def _figures(self) -> dict[str, Callable[[], object]]:
        return {"The likeliest terms": self.plot}

    def plot(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """The inclusion probabilities of the 40 likeliest terms."""
        terms, inclusion = (column[:_MOST_PLOTTED] for column in self._columns_at(level).values())
        ax = plotting.axes(ax, (7.0, 1.3 + 0.24 * max(len(terms), 4)))
        ax.barh(range(len(terms)), inclusion, color=plotting.POSITIVE)
        ax.set_yticks(range(len(terms)), [plotting.plain(term) for term in terms], fontsize=9)
        ax.set(xlim=(0, 1), ylim=(max(len(terms), 1) - 0.5, -0.5), xlabel="inclusion probability")
        return ax

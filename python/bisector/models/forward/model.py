"""The model selected from a forward path."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, position_of
from bisector.models.regression.model import GlmModel


@saved("forward model")
@dataclass(frozen=True, repr=False, eq=False)
class LarsModel(GlmModel):
    """One model of a forward path. It has all that a `GlmModel` has.

    Several responses add a last axis to `coef`, `intercept`, `dispersion` and the predictions. The deviances
    are then totals, and `n_parameters` counts every response's coefficients. To stay small, `covariance` is
    that of one response's coefficients at the mean dispersion; `response` gives each one's own.

    Attributes
    ----------
    df : float
        The degrees of freedom of the path's estimate at this step.
    deviances, null_deviances : ndarray
        One per response.
    """

    df: float = field(kw_only=True)
    deviances: Floats = field(kw_only=True)
    null_deviances: Floats = field(kw_only=True)

    @property
    def responses(self) -> list[Any] | None:
        """Their names, if there are several."""
        return self.classes

    def response(self, key: Any) -> LarsModel:
        """The model of one response, given by its name or position."""
        if self.responses is None:
            return self
        k, count = position_of("response", key, self.responses), len(self.responses)
        deviance = float(self.deviances[k])
        share = count * deviance / self.deviance
        return replace(
            self,
            coef=self.coef[:, k],
            intercept=self.intercept[k],
            covariance=self.covariance * share,
            deviance=deviance,
            null_deviance=float(self.null_deviances[k]),
            log_likelihood=self.family.log_likelihood(np.zeros(1), np.array([self.n_samples]), deviance),
            dispersion=float(self.dispersion[k]),
            n_parameters=self.n_parameters // count,
            classes=None,
            df=self.df / count,
            deviances=self.deviances[[k]],
            null_deviances=self.null_deviances[[k]],
            _data=self._data and replace(self._data, y=self._data.y[:, k], classes=None),
        )

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | {"Degrees of freedom": self.df}

    def _table(self, level: float) -> tuple[list[str], dict[str, Floats]]:
        if self.responses is None:
            return super()._table(level)
        names, tables = zip(*(self.response(name)._table(level) for name in self.responses), strict=True)
        columns = {key: np.column_stack([table[key] for table in tables]).ravel() for key in tables[0]}
        return [f"{name} [{response}]" for name in names[0] for response in self.responses], columns

"""A criterion's values along a path, and the register of all criteria."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from bisector.foundations import plotting
from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_Choose = TypeVar("_Choose", bound=Callable[[Any], "Criterion"])


@dataclass(frozen=True)
class Rule:
    """How a criterion chooses. It applies to the nested models that have the method which it `needs`."""

    title: str
    choose: Callable[[Any], Criterion]
    needs: str


RULES: dict[str, Rule] = {}
_AXIS_LABELS = {
    "evidence": "-2 log posterior probability",
    "size": "deviance",
    "average": "loss over the average's, as a share",
}


def criterion(name: str, title: str, needs: str = "misfit") -> Callable[[_Choose], _Choose]:
    """Registers a function of the nested models. Every module in `criteria` is imported for this."""

    def register(choose: _Choose) -> _Choose:
        RULES[name] = Rule(title, choose, needs)
        return choose

    return register


@saved("criterion")
@dataclass(frozen=True)
class Criterion:
    """A criterion along a path, one value per step. Lower is better.

    A value is NaN where a bound showed that the step could not win, so that it was never fitted.
    """

    name: str
    sizes: Ints
    values: Floats
    step: int
    standard_errors: Floats | None = None

    @property
    def title(self) -> str:
        return RULES[self.name].title

    @property
    def value(self) -> float:
        return float(self.values[self.step])

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        columns = {"size": self.sizes, self.name: self.values}
        if self.standard_errors is not None:
            columns["std_error"] = self.standard_errors
        return pd.DataFrame(columns).rename_axis("step")

    def plot(self, ax: Axes | None = None) -> Axes:
        """The criterion against the models' size, with the chosen one marked."""
        from matplotlib.ticker import MaxNLocator

        ax = plotting.axes(ax)
        known = np.isfinite(self.values)
        sizes, values = self.sizes[known], self.values[known]
        ax.plot(sizes, values, color=plotting.POSITIVE, marker="o", markersize=3 if len(sizes) < 80 else 0)
        if self.standard_errors is not None:
            errors = self.standard_errors[known]
            ax.fill_between(
                sizes, values - errors, values + errors, color=plotting.POSITIVE, alpha=0.15, lw=0
            )
        size = self.sizes[self.step]
        ax.axvline(size, color=plotting.NEGATIVE, linestyle="--", label=f"chosen: {size}")
        if sizes.max(initial=0) > 10 * (size + 5):
            ax.set_xscale("symlog", linthresh=2 * size + 5)
            ax.set_xlim(left=0)
            ax.xaxis.set_major_formatter("{x:g}")
        else:
            ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        ax.ticklabel_format(axis="y", useOffset=False, scilimits=(-4, 9))
        ax.set(xlabel="terms in the model", ylabel=_AXIS_LABELS.get(self.name, self.title))
        ax.legend(frameon=False)
        return ax


def best_of(name: str, sizes: Ints, values: Floats, unit: float = 1.0) -> Criterion:
    """The least value wins, and the smallest model among those that tie up to rounding."""
    least = np.nanmin(values)
    tied = np.flatnonzero(values <= least + 1e-10 * max(unit, abs(least)))
    return Criterion(name, sizes, values, int(tied[np.argmin(sizes[tied])]))

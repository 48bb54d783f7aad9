"""Choosing a step of a nested sequence of models: the criteria, their exact minimum, and cross-validation."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from bisector.foundations import plotting
from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, Ints, check_choice

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

CLASSICAL = ("auto", "aic", "aicc", "bic", "ebic")
TITLES = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "ebic": "EBIC", "cp": "Cp"} | {
    "auto": "extended BIC",
    "cv": "cross-validated deviance",
    "evidence": "marginal likelihood",
    "size": "size",
}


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
        return TITLES[self.name]

    @property
    def value(self) -> float:
        return float(self.values[self.step])

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        columns = {"size": self.sizes, self.name: self.values}
        if self.standard_errors is not None:
            columns["standard_error"] = self.standard_errors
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
        ylabel = {"evidence": "-2 log posterior probability", "size": "deviance"}.get(self.name, self.title)
        ax.set(xlabel="terms in the model", ylabel=ylabel)
        ax.legend(frameon=False)
        return ax


def log_choose(total: int, chosen: Ints) -> Floats:
    factorials = np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, total + 1)))])
    return factorials[total] - factorials[chosen] - factorials[total - chosen]


def extension(candidates: int, n: float) -> float:
    """The weight that "auto" gives to the number of models: 0 up to sqrt(n) candidates, and 1 from n.

    With n ** k candidates, EBIC is consistent for any weight over 1 - 1 / 2k (Chen and Chen, 2008).
    """
    return min(1.0, math.log(candidates**2 / n) / math.log(max(n, 2))) if candidates**2 > max(n, 1) else 0.0


def resolved(name: str, candidates: int, n: float) -> str:
    """Where "auto" is plain BIC, it goes by that name."""
    return "bic" if name == "auto" and extension(candidates, n) == 0 else name


def penalties(
    name: str,
    parameters: Ints,
    n: float,
    sizes: Ints,
    candidates: int,
    gamma: float = 1.0,
    per_row: float = 1,
) -> Floats:
    """What a classical criterion adds to -2 log-likelihood; infinite where n is too small for the model.

    EBIC counts the ways to pick `sizes` of the `candidates` terms. So does "auto", which also corrects BIC as
    AICc does AIC, since a model that uses up the rows fits anything. A row can pay for `per_row` parameters.
    """
    check_choice("criterion", name, CLASSICAL)
    if isinstance(gamma, bool) or not isinstance(gamma, Real) or not 0 <= gamma < np.inf:
        raise ValueError(f"gamma must be a number from 0 up, not {gamma!r}")
    spare = n * per_row - parameters - (name == "aicc")
    if name == "auto":  # The default always has an answer.
        spare = np.where(parameters == parameters.min(), np.maximum(spare, 1), spare)
    if not (spare > 0).any():
        raise ValueError(
            f"{TITLES[name]} needs more observations than parameters, but n is {n:g} and the smallest model "
            f"has {parameters.min()}"
        )
    result = parameters * (2.0 if name.startswith("aic") else math.log(n))
    crowding = (parameters + 1) / np.where(spare > 0, spare, 1)
    if name == "aicc":
        result += result * crowding
    if name == "ebic":
        result += 2 * gamma * log_choose(candidates, sizes)
    if name == "auto":
        result += extension(candidates, n) * (2 * log_choose(candidates, sizes) + result * crowding)
    return np.where(spare > 0, result, np.inf)


def best_of(name: str, sizes: Ints, values: Floats) -> Criterion:
    """The least value wins, and the smallest model among those that tie up to rounding."""
    least = np.nanmin(values)
    tied = np.flatnonzero(values <= least + 1e-10 * max(1.0, abs(least)))
    return Criterion(name, sizes, values, int(tied[np.argmin(sizes[tied])]))


def check_size(sizes: Ints, size: object) -> int:
    if isinstance(size, bool) or not isinstance(size, int | np.integer) or not 0 <= size <= sizes.max():
        raise ValueError(f"size must be a number of terms from 0 to {sizes.max()}, not {size!r}")
    return int(size)


def given_size(sizes: Ints, size: object) -> Criterion:
    """The step with so many candidate terms. Its value is for the caller to fill in."""
    return Criterion("size", sizes, np.full(len(sizes), np.nan), int(sizes[0]) - check_size(sizes, size))


def minimise_nested(
    name: str, misfit: Callable[[int], float], penalty: Floats, sizes: Ints, floor: float = -np.inf
) -> Criterion:
    """The exact minimum of misfit(step) + penalty[step], by branch and bound.

    The models shrink along the path, so the misfit, which is -2 log-likelihood at the MLE, never falls.
    `floor` is a lower bound on it that is known already.
    """
    last = len(penalty) - 1
    misfits = np.full(last + 1, np.nan)
    # Small models are cheap, and a good one among them rules out most of the large ones.
    size, rises = 0, 0
    while size <= last and rises < 2 and np.isfinite(penalty[last - size]):
        misfits[last - size] = misfit(last - size)
        rises += misfits[last - size] + penalty[last - size] > np.nanmin(misfits + penalty)
        size = max(size + 1, int(1.5 * size))
    improving = False
    while True:
        bounds = np.maximum.accumulate(np.where(np.isnan(misfits), floor, misfits)) + np.nan_to_num(
            penalty, posinf=0
        )
        least = np.nanmin(misfits + penalty)
        still_open = (
            np.isnan(misfits) & np.isfinite(penalty) & (bounds <= least + 1e-9 * max(1.0, abs(least)))
        )
        if not still_open.any():
            return best_of(name, sizes, misfits + penalty)
        # The largest open model's misfit bounds all the others'. But while each is the best so far, it rules
        # out none, so the search leaps ahead.
        candidates = np.flatnonzero(still_open)
        run = candidates[candidates - candidates[0] == np.arange(len(candidates))]  # up to the first gap
        step = int(run[len(run) // 4 if improving else 0])
        misfits[step] = misfit(step)
        improving = misfits[step] + penalty[step] < least


def sizes_to_try(largest: int) -> Ints:
    """Every size up to 40, and then steps of 5%, over which a cross-validated curve hardly changes."""
    top = max(largest, 40)
    larger = np.geomspace(40, top, int(20 * np.log(top / 40)) + 2).round().astype(np.intp)
    return np.union1d(np.arange(min(largest, 40) + 1), larger[larger <= largest])


def choose_by_folds(losses: Floats, weights: Floats, sizes: Ints, one_standard_error: bool) -> Criterion:
    """From held-out mean losses, folds by steps, and the folds' total weights.

    A model that gives some held-out row no probability counts in that fold as the worst that gives all some.
    """
    finite = np.isfinite(losses)
    if len(sizes) > 1 and not finite[:, sizes > sizes.min()].any():
        raise ValueError(
            "in every fold, each model but the smallest gives some held-out row no probability; "
            "use another criterion, or a link that cannot leave the mean's range"
        )
    worst = np.where(finite, losses, -np.inf).max(axis=1, keepdims=True)
    losses = np.where(finite, losses, np.where(np.isfinite(worst), worst, 0))
    shares = weights / weights.sum()
    with np.errstate(invalid="ignore", over="ignore"):  # the largest losses may be near overflow
        means = shares @ losses
        errors = np.sqrt(shares @ (losses - means) ** 2 / max(1, len(losses) - 1))
    step = best_of("cv", sizes, means).step
    if one_standard_error:
        close = np.flatnonzero(means <= means[step] + np.nan_to_num(errors[step]))
        step = int(close[np.argmin(sizes[close])])
    return Criterion("cv", sizes, means, step, errors)


def along_path(found: Criterion, sizes: Ints, steps: Ints) -> Criterion:
    """A criterion that was judged at these steps only."""
    values, errors = np.full((2, len(sizes)), np.nan)
    values[steps], errors[steps] = found.values, found.standard_errors
    return Criterion(found.name, sizes, values, int(steps[found.step]), errors)

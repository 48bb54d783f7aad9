"""The criteria that add a penalty to -2 log-likelihood, and their exact minimum."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bisector.foundations.validation import Floats, Ints
from bisector.selection.criterion import RULES, Criterion, best_of, criterion
from bisector.selection.nested import NestedModels, log_choose


@criterion("auto", "extended BIC")
@criterion("aic", "AIC")
@criterion("aicc", "AICc")
@criterion("bic", "BIC")
@criterion("ebic", "EBIC")
def by_information(models: NestedModels) -> Criterion:
    name = models.request.criterion
    penalty = penalties(name, models)
    if name == "auto" and (excess := models.overdispersion()) > 1:
        penalty *= excess
        models.notes.append(
            f"The response varies {excess:.3g} times as much as its family expects. The criterion allows for "
            "that, but the standard errors do not."
        )
    if name == "auto" and extension(models.candidates, models.n) > 0:
        return allowing_for_tails(models, lambda excess: least(name, models, excess * penalty))
    return least("bic" if name == "auto" else name, models, penalty)


def allowing_for_tails(models: NestedModels, choose: Callable[[float], Criterion]) -> Criterion:
    """Heavy tails that a chosen model explains were signal, so the choice is made again, less warily."""
    excess = models.tail_excess(None)
    chosen = choose(excess)
    while excess > 1 and (less := models.tail_excess(chosen)) < 0.8 * excess:
        excess, chosen = less, choose(less)
    if excess > 1:
        models.notes.append(
            f"The residuals have heavy tails, so each term had to gain {excess:.2g} times as much."
        )
    return chosen


def penalties(name: str, models: NestedModels) -> Floats:
    """Infinite where n is too small for the model."""
    parameters, n = models.parameters, models.n
    if n == np.inf and name != "aic":
        raise ValueError(f"{name!r} needs the number of observations: pass n_samples")
    spare = n * models.numbers_per_row - parameters - (name == "aicc")
    if name == "auto":  # The default always has an answer.
        spare = np.where(parameters == parameters.min(), np.maximum(spare, 1), spare)
    if not (spare > 0).any():
        raise ValueError(
            f"{RULES[name].title} needs more observations than parameters, but n is {n:g} and the smallest "
            f"model has {parameters.min():g}"
        )
    result = parameters * (2.0 if name.startswith("aic") else math.log(n))
    if name == "aicc":
        result += result * (parameters + 1) / np.where(spare > 0, spare, 1)
    if name == "ebic":
        result += models.ebic_penalty(models.request.gamma)
    if name == "auto":
        result = extended_bic(parameters, n, models.sizes, models.candidates, spare)
    return np.where(spare > 0, result, np.inf)


def extended_bic(parameters: Ints, n: float, sizes: Ints, candidates: int, spare: Any = None) -> Floats:
    """It counts the models of each size, and corrects BIC as AICc does AIC, for models that use up rows."""
    plain, spare = parameters * math.log(n), n - parameters if spare is None else spare
    crowding = (parameters + 1) / np.where(spare > 0, spare, 1)
    return plain + extension(candidates, n) * (2 * log_choose(candidates, sizes) + plain * crowding)


def extension(candidates: int, n: float) -> float:
    """The weight that "auto" gives to the number of models: 0 up to sqrt(n) candidates, and 1 from n.

    With n ** k candidates, EBIC is consistent for any weight over 1 - 1 / 2k (Chen and Chen, 2008).
    """
    excess = candidates**2 / max(n, 1)
    return min(1.0, math.log(excess) / math.log(max(n, 2))) if excess > 1 else 0.0


def least(name: str, models: NestedModels, penalty: Floats) -> Criterion:
    """The exact minimum of the misfit plus the penalty."""
    floor = models.least_misfit()
    if models.are_maximised:
        return minimise_nested(name, models.misfit, penalty, models.sizes, floor)
    values, best = np.full(len(penalty), np.nan), np.inf
    for step in np.argsort(models.sizes, kind="stable").tolist():
        if floor == -np.inf or floor + penalty[step] <= best:
            values[step] = models.misfit(step) + penalty[step]
            best = min(best, values[step])
    return best_of(name, models.sizes, values)


def minimise_nested(
    name: str, misfit: Callable[[int], float], penalty: Floats, sizes: Ints, floor: float = -np.inf
) -> Criterion:
    """The models shrink along the path, so at their MLEs the misfit never falls."""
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
        bounds = np.maximum.accumulate(np.where(np.isnan(misfits), floor, misfits))
        bounds += np.nan_to_num(penalty, posinf=0)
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

"""The loss on held-out data, with the whole path followed again for each fold."""

from __future__ import annotations

import numpy as np

from bisector.foundations.resampling import map_resamples
from bisector.foundations.validation import Floats, Ints
from bisector.selection.criterion import Criterion, best_of, criterion
from bisector.selection.nested import Resampled


@criterion("cv", "cross-validated deviance", needs="held_out")
def by_folds(models: Resampled) -> Criterion:
    request, (folds, weights), steps = models.request, models.folds(), models.steps_to_validate()

    def losses_of(fold: object, threads: int) -> Floats:
        return models.held_out(fold, steps, threads)

    losses = map_resamples(losses_of, folds, "fold", request.n_jobs, models.runtime.threads, request.progress)
    found = choose_by_folds(np.array(losses), weights, models.sizes[steps], request.one_standard_error)
    values, errors = np.full((2, len(models.sizes)), np.nan)
    values[steps], errors[steps] = found.values, found.standard_errors
    return Criterion("cv", models.sizes, values, int(steps[found.step]), errors)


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
    step = best_of("cv", sizes, means, unit=abs(means[np.argmin(sizes)])).step
    if one_standard_error:
        close = np.flatnonzero(means <= means[step] + np.nan_to_num(errors[step]))
        step = int(close[np.argmin(sizes[close])])
    return Criterion("cv", sizes, means, step, errors)

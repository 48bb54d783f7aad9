"""The criteria that a kind of model works out for itself, and a size that the user gives."""

from __future__ import annotations

import numpy as np

from bisector.foundations.validation import is_count
from bisector.selection.criterion import Criterion, criterion
from bisector.selection.nested import NestedModels

criterion("evidence", "marginal likelihood", needs="evidence")(lambda models: models.evidence())
criterion("average", "closeness to the average", needs="average")(lambda models: models.average())
criterion("cp", "Cp", needs="cp")(lambda models: models.cp())


@criterion("size", "size")
def by_size(models: NestedModels) -> Criterion:
    """Its one value is the deviance, which is filled in once the model is finished."""
    size = models.request.size
    if not is_count(size, 0, models.sizes.max()):
        raise ValueError(f"size must be a number of terms from 0 to {models.sizes.max()}, not {size!r}")
    return Criterion("size", models.sizes, np.full(len(models.sizes), np.nan), int(models.step_with(size)))

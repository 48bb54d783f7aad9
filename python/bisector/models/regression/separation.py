"""Whether a fit that ran off has no maximum, or only one too far out to reach.

There is none if some direction widens a margin and narrows none. A margin is a difference of two linear
predictors, or one of them and 0, that the likelihood wants large.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bisector.data.standardised import Units
from bisector.data.storage.base import combination
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints, listed
from bisector.models.regression.culprits import culprits
from bisector.models.regression.likelihood import Likelihood

_ROUNDING = 1e-7  # of a margin, relative to the widest
# Beyond these, the linear program would cost far more than the path.
_MOST_PARAMETERS, _MOST_ENTRIES = 200, 5_000_000


def separation(likelihood: Likelihood, free: Ints, guesses: Sequence[Floats]) -> tuple[list[str], str]:
    """The columns that separate the response, if any, and why the fit failed, in words.

    `guesses` are directions of theta to try first, such as the fit's last step.
    """
    data, matrix, units = likelihood.data, likelihood.matrix, likelihood.units
    pairs_of = partial(data.family.margins, seen=data.y.any(axis=0))
    pairs, margin_range = pairs_of(data.y), matrix.summed(_margin_range, data.y)
    found = next((d for d in guesses if margin_range(pairs_of, units, d).separates()), None)
    if found is None and _can_run_off(pairs):
        if len(free) <= _MOST_PARAMETERS and len(free) * pairs.shape[1] <= _MOST_ENTRIES:
            axes = 1.0 * (free[:, None] == np.arange(likelihood.size))
            direction = _widest_direction(_margins(matrix.design, matrix.runtime, pairs, units, axes))
            found = None if direction is None else direction @ axes
        elif guesses:
            names = culprits(likelihood, guesses[0])
            return names, f"the response is separated by {listed(names)}, or too nearly so to reach the MLE"
    if found is None:
        return [], "the data are too nearly separated or collinear to use the MLE"
    names = culprits(likelihood, found)
    return names, f"the response is separated by {listed(names)}, so the MLE does not exist"


def _can_run_off(pairs: Ints) -> bool:
    """Not if every margin must stay level."""
    return not np.array_equal(np.unique(pairs, axis=1), np.unique(pairs[::-1], axis=1))


def _margins(design: Any, runtime: Runtime, pairs: Ints, units: Units, directions: Floats) -> Floats:
    """Pairs by directions."""
    tables = units.table(directions).transpose(1, 2, 0)
    shifts = combination(design, runtime, tables.reshape(len(tables), -1))
    shifts = np.pad(shifts.reshape(-1, len(directions)), [(0, 1), (0, 0)])
    return np.asarray(shifts[pairs[0]] - shifts[pairs[1]])


@dataclass(frozen=True)
class _Range:
    """Of margins and 0. Ranges add by joining, so that chunks of rows can each give their own."""

    least: float
    greatest: float

    def __add__(self, other: _Range) -> _Range:
        return _Range(min(self.least, other.least), max(self.greatest, other.greatest))

    def separates(self) -> bool:
        return self.least > -_ROUNDING * self.greatest


def _margin_range(
    design: Any,
    runtime: Runtime,
    y: Floats,
    pairs_of: Callable[[Floats], Ints],
    units: Units,
    direction: Floats,
) -> _Range:
    margins = _margins(design, runtime, pairs_of(y), units, direction[None])
    return _Range(float(margins.min(initial=0)), float(margins.max(initial=0)))


def _widest_direction(margins: Floats) -> Floats | None:
    """By linear programming, which takes in constraints only as they are broken."""
    from scipy.optimize import linprog

    basis, triangle = np.linalg.qr(margins)
    gains, held = basis.sum(axis=0), np.zeros(len(basis), bool)
    while True:
        best = linprog(-gains, -basis[held], np.zeros(held.sum()), bounds=(-1, 1))
        # In an orthonormal basis, margins of one sign add up to at least the direction's length.
        if best.x is None or -best.fun < 0.5:
            return None
        free_margins = np.where(held, 0, basis @ best.x)
        broken = np.flatnonzero(free_margins < -_ROUNDING)
        if len(broken) == 0:
            return np.asarray(np.linalg.lstsq(triangle, best.x, rcond=None)[0])
        held[broken[np.argsort(free_margins[broken])[: 50 + 2 * len(gains)]]] = True

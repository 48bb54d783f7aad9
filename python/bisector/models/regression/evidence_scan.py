"""The best of a path's models by marginal likelihood.

A model's score is -2 log marginal likelihood, at its best ridge, plus a cost per term. Many models are
scored at once on a quadratic, which is exact for normal regression. A winner is then fitted, and the
quadratic is taken again there.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bisector.data.terms import other_than
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.evidence import (
    laplace_score,
    quadratic_at,
    scaled_dispersion,
    working_dispersion,
)
from bisector.models.regression.likelihood import Estimate
from bisector.models.regression.pilot import telling_fit
from bisector.models.regression.refits import Refits
from bisector.selection.criterion import Criterion, best_of
from bisector.selection.laplace import Quadratic

# A term costs log p, and this much more after a screen, where chance fits abound.
SCREENED_COST = 1.2
_FIRST_WINDOW, _ROUNDS = 48, 6


@dataclass(frozen=True)
class _Scored:
    estimate: Estimate
    score: float


def select_by_evidence(refits: Refits, excess: float) -> tuple[Criterion, Estimate, list[str]]:
    """The criterion, the finished estimate, and notes on it. `excess` multiplies a term's cost."""
    chooser = _Chooser(refits)
    chooser.cost *= excess
    criterion, best = chooser.scan_path()
    return criterion, *refits.finished(best.estimate)


class _Chooser:
    def __init__(self, refits: Refits) -> None:
        self.refits, self.likelihood, self.solution = refits, refits.likelihood, refits.solution
        self.terms, self.kept = self.solution.terms, self.solution.kept
        self.ranked = self.solution.terms_at(0)
        self.candidates = other_than(self.terms.present(), self.kept)
        self.cost = np.log(max(len(self.candidates), 2)) * (
            SCREENED_COST if len(self.solution.screened_out) else 1
        )
        self.sizes = self.terms.sizes * self.likelihood.units.width
        self.start = self.solution.theta(0)
        self.path_ridge = self.solution.penalty.ridge if self.solution.penalty else 0.0
        data = self.likelihood.data
        if self.solution.overfitted and data.family.variance.may_overdisperse(data.y):
            self.dispersion = scaled_dispersion(self.likelihood, *telling_fit(refits))
        else:
            free = refits.coordinates(self.ranked)
            self.dispersion = working_dispersion(self.likelihood, self.start, free, self.path_ridge)
        self.scale = self.likelihood.null_information()

    def _quadratic(self, theta: Floats, terms: Ints) -> Quadratic:
        free = self.refits.coordinates(terms)
        return quadratic_at(self.likelihood, theta, free, self.refits.penalty, self.dispersion)

    def _fit(self, terms: Ints, guess: float | None, near: Floats | None = None) -> _Scored:
        start = None
        if near is not None and np.isin(np.flatnonzero(near), self.refits.coordinates(terms)).all():
            start = near
        estimate = self.refits.with_ridge(terms, guess, start)
        score = laplace_score(self.likelihood, estimate, self.dispersion)
        return _Scored(estimate, score + self.cost * (len(terms) - len(self.kept)))

    def _ends(self, terms: Ints) -> Ints:
        """How many coordinates the kept terms have, and then with each further term."""
        return np.cumsum([0, *self.sizes[terms]])[len(self.kept) :]

    def _nested_scores(self, theta: Floats, terms: Ints) -> tuple[Floats, Floats]:
        """Of each leading set of the terms, and the ridge that gives it."""
        quadratic, ends = self._quadratic(theta, terms), self._ends(terms)
        least = self.likelihood.data.family.traits.least_refit_ridge * min(1, self.scale)
        ridges, rows = [], []
        for ridge in np.maximum(2 * self.scale / 3.0 ** np.arange(40), least):
            ridges.append(ridge)
            rows.append(quadratic.nested_scores(ridge)[ends] + self.cost * np.arange(len(ends)))
            if ridge == least or (len(rows) > 1 and (rows[-1] >= rows[-2] - 1e-3).all()):
                break
        return np.min(rows, axis=0), np.array(ridges)[np.argmin(rows, axis=0)]

    def scan_path(self) -> tuple[Criterion, _Scored]:
        steps, kept = self.solution.trace.steps, len(self.kept)
        window, theta = min(_FIRST_WINDOW, steps), self.likelihood.null_theta
        fits: dict[int, _Scored] = {}
        while True:
            scores, ridges = self._nested_scores(theta, self.ranked[: kept + window])
            scores[list(fits)] = [fit.score for fit in fits.values()]
            size = int(np.argmin(scores))
            if window < steps and size > 0.75 * window:
                window = min(4 * window, steps)
            elif size in fits or len(fits) >= _ROUNDS:
                break
            else:
                fits[size] = self._fit(self.ranked[: kept + size], ridges[size], theta)
                theta = min(fits.values(), key=lambda fit: fit.score).estimate.theta
        values = np.append(np.full(steps - window, np.nan), scores[::-1])
        size = min(fits, key=lambda size: fits[size].score)
        return replace(best_of("evidence", np.arange(steps, -1, -1), values), step=steps - size), fits[size]

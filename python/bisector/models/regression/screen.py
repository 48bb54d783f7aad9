"""Screening terms by a group lasso path, solved on working sets."""

from __future__ import annotations

from typing import Any

import numpy as np

from bisector import _core
from bisector.data.terms import Terms, other_than
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.likelihood import Likelihood
from bisector.models.regression.ridge import Penalty

_DECAY, _MOST_PENALTIES, _NEWTON_STEPS = 0.8, 32, 2


def screen_terms(
    likelihood: Likelihood,
    terms: Terms,
    kept: Ints,
    candidates: Ints,
    penalty: Penalty,
    most_terms: int,
    most_columns: int,
) -> Ints:
    """The candidates that the lasso takes in first, within both limits, and the terms that they contain."""
    path = _LassoPath(likelihood, terms, kept, candidates, penalty)
    for _ in range(_MOST_PENALTIES):
        if path.active.sum() >= most_terms or terms.sizes[candidates[path.active]].sum() >= most_columns:
            break
        path.lower(min(most_terms, most_columns))
    chosen, columns = set(kept.tolist()), 0
    for term in candidates[path.ranking()[: 4 * min(most_terms, most_columns) + 100]].tolist():
        new = [t for t in [*terms.contains.get(term, ()), term] if t not in chosen and terms.sizes[t]]
        if (
            len(chosen) - len(kept) + len(new) <= most_terms
            and columns + terms.sizes[new].sum() <= most_columns
        ):
            chosen.update(new)
            columns += terms.sizes[new].sum()
    return other_than(np.array(list(chosen), np.intp), kept)


class _LassoPath:
    """Each term is measured by the spread of its contribution, so that its coding does not matter."""

    def __init__(
        self, likelihood: Likelihood, terms: Terms, kept: Ints, candidates: Ints, penalty: Penalty
    ) -> None:
        self.likelihood, self.terms, self.candidates = likelihood, terms, candidates
        self.fixed = likelihood.coordinates(terms.columns(kept))
        self.everything = likelihood.coordinates(terms.columns(candidates), intercept=False)
        self.sizes = terms.sizes[candidates] * likelihood.units.width
        self.first = np.cumsum(self.sizes) - self.sizes
        # theta_g = whitener @ u_g, where |u_g| is that spread.
        self.whiteners: dict[int, Any] = {
            g: np.linalg.inv(np.linalg.cholesky(penalty.dense(self.everything[self._places(g)]))).T
            for g in np.flatnonzero(self.sizes > 1).tolist()
        }
        self.penalty = penalty.within(self.fixed)  # keeps a separated kept term finite
        self.theta = likelihood.fit(self.fixed, self.penalty, tolerance=1e-3).theta
        self.lengths = np.zeros(len(candidates))
        self._measure()
        self.threshold = float(self.scores.max())

    @property
    def active(self) -> np.ndarray:
        return self.lengths > 0

    def ranking(self) -> Ints:
        # Rounding keeps ties in their given order, whatever the last bits say.
        return np.lexsort([-self.scores.astype(np.float32), -self.lengths.astype(np.float32)])

    def _places(self, group: int) -> slice:
        return slice(self.first[group], self.first[group] + self.sizes[group])

    def _measure(self) -> None:
        gradient = self.likelihood.gradient(self.theta, self.everything)
        for group, whitener in self.whiteners.items():
            gradient[self._places(group)] = gradient[self._places(group)] @ whitener
        self.scores: Floats = np.sqrt(np.add.reduceat(gradient**2, self.first) / self.sizes)

    def lower(self, room: int) -> None:
        self.threshold *= _DECAY
        likely = np.flatnonzero((self.scores > 0.9 * self.threshold) & ~self.active)
        likely = likely[np.argsort(-self.scores[likely], kind="stable")[: max(room, 50)]]
        working = np.union1d(np.flatnonzero(self.active), likely)
        for _ in range(_NEWTON_STEPS):
            self._newton_step(working)
        self._measure()

    def _newton_step(self, working: Ints) -> None:
        likelihood, count = self.likelihood, len(self.fixed)
        free = np.append(
            self.fixed, likelihood.coordinates(self.terms.columns(self.candidates[working]), False)
        )
        information = self.penalty.added_to(likelihood.information(self.theta, free), free)
        gradient = likelihood.gradient(self.theta, free) + self.penalty.times(self.theta)[free]
        sizes, start = np.append(np.ones(count, np.intp), self.sizes[working]), self.theta[free]
        first = np.cumsum(sizes) - sizes
        blocks = [
            (slice(i, i + len(self.whiteners[g])), self.whiteners[g])
            for g, i in zip(working.tolist(), first[count:], strict=True)
            if g in self.whiteners
        ]
        for places, whitener in blocks:
            information[:, places] = information[:, places] @ whitener
            information[places] = whitener.T @ information[places]
            gradient[places] = gradient[places] @ whitener
            start[places] = np.linalg.solve(whitener, start[places])
        thresholds = np.append(np.zeros(count), self.threshold * np.sqrt(sizes[count:]))
        move = _core.group_lasso(information, gradient, start, sizes, thresholds, likelihood.runtime) - start

        def attempt(share: float) -> tuple[float, Floats, Floats]:
            values, theta = start + share * move, self.theta.copy()
            lengths = np.sqrt(np.add.reduceat(values**2, first)) if len(first) else np.zeros(0)
            for places, whitener in blocks:
                values[places] = whitener @ values[places]
            theta[free] = values
            loss = (likelihood.deviance(theta) / likelihood.units.y_scale**2 + self.penalty.at(theta)) / 2
            return loss + float((thresholds * lengths).sum()), theta, lengths[count:]

        before = attempt(0.0)[0]
        for share in 0.5 ** np.arange(12):
            objective, theta, lengths = attempt(share)
            if objective <= before:
                self.theta, self.lengths[working] = theta, lengths
                return

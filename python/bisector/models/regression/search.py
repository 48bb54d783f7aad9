"""Selection by marginal likelihood: the best of the path's models, and a search onwards from it.

A model's score is -2 log marginal likelihood, at its best ridge, plus a cost per term. Many models are
scored at once on a quadratic, which is exact for normal regression. A winner is then fitted, and the
quadratic is taken again there.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bisector import _core
from bisector.data.terms import other_than
from bisector.foundations.validation import Floats, Ints, listed
from bisector.models.regression.evidence import (
    evidence_fit,
    is_large_and_tall,
    laplace_score,
    quadratic_at,
    scaled_dispersion,
    working_dispersion,
)
from bisector.models.regression.likelihood import Estimate
from bisector.models.regression.pilot import telling_fit
from bisector.models.regression.refits import Refits
from bisector.selection.criterion import Criterion, best_of
from bisector.selection.laplace import Quadratic, misfit_of

# A term costs log p, and this much more after a screen, where chance fits abound.
SCREENED_COST = 1.2
# In a dense model a term stays if it moves the fit by this many squared standard errors.
DENSE_COST_PER_TERM = 1.5
MOST_DENSE = 1000
_FIRST_WINDOW, _POOL, _ROUNDS = 48, 200, 6


@dataclass(frozen=True)
class _Scored:
    terms: Ints  # the kept ones first
    estimate: Estimate
    score: float

    @property
    def ridge(self) -> float:
        assert self.estimate.penalty is not None
        return self.estimate.penalty.ridge


def select_by_evidence(refits: Refits, search: bool, excess: float) -> tuple[Criterion, Estimate, list[str]]:
    """The criterion, the finished estimate, and notes on it. `excess` multiplies a term's cost."""
    chooser = _Chooser(refits)
    chooser.cost *= excess
    criterion, on_path = chooser.scan_path()
    best = chooser.improve(on_path) if search else on_path
    if search and (dense := chooser.dense_rival(best.score)) is not None:
        note = "A ridge fit of all terms is more probable than any sparse model, so this one approximates it."
        return criterion, chooser.approximate(dense), [note]
    names = refits.solution.terms.names
    changes = {
        "added": other_than(best.terms, on_path.terms),
        "dropped": other_than(on_path.terms, best.terms),
    }
    moves = [
        f"{verb} {listed([names[term] for term in terms])}" for verb, terms in changes.items() if len(terms)
    ]
    estimate, notes = refits.finished(best.estimate)
    if moves:
        notes.insert(0, f"A search from the path's best model {' and '.join(moves)}.")
    return criterion, estimate, notes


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

    def _quadratic(self, theta: Floats, terms: Ints, to_theta: bool = False) -> Quadratic:
        free = self.refits.coordinates(terms)
        return quadratic_at(self.likelihood, theta, free, self.refits.penalty, self.dispersion, to_theta)

    def _fit(self, terms: Ints, guess: float | None, near: Floats | None = None) -> _Scored:
        start = None
        if near is not None and np.isin(np.flatnonzero(near), self.refits.coordinates(terms)).all():
            start = near
        estimate = self.refits.with_ridge(terms, guess, start)
        score = laplace_score(self.likelihood, estimate, self.dispersion)
        return _Scored(terms, estimate, score + self.cost * (len(terms) - len(self.kept)))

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

    def _pool(self, current: _Scored) -> Ints:
        """The model's terms, and the others that the path or their gradients speak for."""
        others = other_than(self.candidates, current.terms)
        room = max(_POOL, self.sizes[current.terms].sum() // 2)
        if self.sizes[others].sum() > 2 * room:
            coordinates = self.likelihood.coordinates(self.terms.columns(others), intercept=False)
            squares = self.likelihood.gradient(current.estimate.theta, coordinates) ** 2
            pulls = (
                np.add.reduceat(squares, np.cumsum(self.sizes[others]) - self.sizes[others])
                / self.sizes[others]
            )
            lists = [others[np.argsort(-pulls, kind="stable")], self.ranked[np.isin(self.ranked, others)]]
            others = np.concatenate([terms[np.cumsum(self.sizes[terms]) <= room // 2] for terms in lists])
        return self._in_order(self.terms.present(self.terms.with_contained(np.append(current.terms, others))))

    def _in_order(self, terms: Ints) -> Ints:
        return np.concatenate([self.kept, *self.terms.stages(other_than(terms, self.kept))[::-1]])

    def _search(
        self,
        quadratic: Quadratic,
        ridge: float,
        pool: Ints,
        start: Ints,
        observations: float,
        volume_weight: float,
        cost: float,
    ) -> Ints:
        """Returns places in the pool."""
        place = {term: i for i, term in enumerate(pool.tolist())}
        contains = [[place[t] for t in self.terms.contains.get(term, ()) if t in place] for term in place]
        work = (self.sizes[start].sum() + 10) ** 2 * len(quadratic.cross)
        found = _core.improve_subset(
            *quadratic.scaled(ridge),
            quadratic.total,
            observations,
            volume_weight,
            cost,
            sizes=self.sizes[pool],
            contains=contains,
            fixed=len(self.kept),
            subset=[place[term] for term in start.tolist()],
            most_moves=int(np.clip(1e9 / max(work, 1), 3, 100)),
            runtime=self.likelihood.runtime,
        )
        return np.sort(np.array(found, np.intp))

    def improve(self, current: _Scored) -> _Scored:
        known = self.dispersion or 1.0
        for _ in range(_ROUNDS):
            pool = self._pool(current)
            quadratic = self._quadratic(current.estimate.theta, pool)
            observations = quadratic.observations if self.dispersion is None else 0
            ridge = current.ridge if len(current.terms) else self.scale / 10
            costs = {"volume_weight": known, "cost": known * self.cost}
            found = pool[self._search(quadratic, ridge, pool, current.terms, observations, **costs)]
            if set(found) == set(current.terms):
                break
            rival = self._fit(found, ridge, current.estimate.theta)
            if rival.score >= current.score:
                break
            current = rival
        return current

    def dense_rival(self, score: float) -> Estimate | None:
        """The ridge fit of all terms, if its score is better than this one. It pays no cost per term.

        Where it can fit anything, it must beat the smallest model by one term's cost, or it would by chance.
        """
        if self.solution.overfitted:
            score = min(score, self._fit(self.kept, None).score - self.cost)
        if len(self.candidates) < 2 or (self.sizes.sum() > MOST_DENSE and len(self.solution.screened_out)):
            return None
        likelihood, free = self.likelihood, self.refits.coordinates(self._in_order(self.candidates))
        whole_path = self.path_ridge > 0 and len(self.solution.screened_out) == 0
        guess = self.path_ridge
        if is_large_and_tall(likelihood, free) and whole_path:
            # Hadamard's bound on the determinant saves a fit, and errs towards the sparse model.
            squares = likelihood.deviance(self.start) / likelihood.units.y_scale**2
            squares += self.refits.penalty.with_ridge(guess).at(self.start)
            misfit = misfit_of(squares, self.dispersion, likelihood.data.n * likelihood.units.width)
            if misfit + len(free) * np.log1p(self.scale / guess) >= score:
                return None
        # The floor keeps a fit with more columns than rows well conditioned.
        least = max(
            likelihood.data.family.traits.least_refit_ridge,
            1e-4 * self.scale * (not self.solution.identified or not whole_path),
        )
        start, guess = (self.start, guess) if whole_path else (None, self.scale)
        dense = evidence_fit(likelihood, free, self.refits.penalty, least, guess, start)
        is_better = laplace_score(likelihood, dense, self.dispersion) < score
        return self.refits.finished(dense)[0] if is_better else None

    def approximate(self, dense: Estimate) -> Estimate:
        """The model whose fitted values are closest to the dense fit's, for its number of terms."""
        assert dense.penalty is not None
        likelihood, ridge = self.likelihood, dense.penalty.ridge / 20  # only enough to settle collinear terms
        pool = np.append(self.ranked, self._in_order(self.solution.screened_out)[len(self.kept) :])
        quadratic = self._quadratic(dense.theta, pool, to_theta=True)
        squares = dense.deviance / likelihood.units.y_scale**2 + dense.penalty.at(dense.theta)
        cost = DENSE_COST_PER_TERM * (self.dispersion or squares / quadratic.observations)
        ends = self._ends(pool)
        size = int(np.argmin(quadratic.nested(ridge)[0][ends] + cost * np.arange(len(ends))))
        found = self._search(
            quadratic, ridge, pool, pool[: len(self.kept) + size], observations=0, volume_weight=0, cost=cost
        )
        places = np.flatnonzero(np.repeat(np.isin(np.arange(len(pool)), found), self.sizes[pool]))
        theta = np.zeros(likelihood.size)
        theta[self.refits.coordinates(pool)] = quadratic.minimiser(places, ridge)
        close = self.refits.at(theta, pool[found], dense.penalty)
        # Rows to which the dense fit gives almost no information are invisible to the quadratic.
        fitted = likelihood.fit(close.free, dense.penalty)
        allowance = cost * likelihood.units.y_scale**2 * len(found)
        return close if close.deviance <= fitted.deviance + allowance else fitted

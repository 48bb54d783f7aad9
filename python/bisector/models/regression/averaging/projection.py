"""The nested sparse models that stay closest to an average, and the smallest that loses almost nothing."""

from __future__ import annotations

import numpy as np

from bisector import _core
from bisector.data.rank import RANK_TOLERANCE
from bisector.data.terms import Terms, other_than
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.averaging.distance import Distance
from bisector.models.regression.averaging.member import Member
from bisector.models.regression.averaging.response import Response
from bisector.models.regression.start import schedule_of
from bisector.paths.schedule import ORDER_TOL
from bisector.paths.trace import Layout, Stage

# The path costs the cube of its parameters. It takes the first number whatever they add, and up to the
# second, or as many as there are rows, where they add something; but never over the third.
ON_PATH = 100, 400, 1000
_GROWTH = 1.25  # from one size whose distance is measured to the next, past the path

# The default model may lose this share of the average's degrees of freedom, which is about its own error;
# but at least so many rows' loss, and at most so many rows' or this share of all. More would give smaller,
# worse models.
OF_FREEDOM, LEAST_ROWS, MOST_ROWS, OF_LOSS = 0.18, 0.5, 6, 0.002
OF_SIGNAL = 0.1  # It never loses more than this share of what the average explains.
# Where few terms matter, an average spreads a little weight on many that do not. So the smallest model is
# tried first, and then that of the terms which each gain this price. The average must beat them on left-out
# rows, by so many standard errors: to claim anything takes more evidence than to add to a claim.
PRICE, BY_CHANCE = 3, (0.7, 0.3)
# A term that is surely noise, yet was the best of p, flatters a model's misfit by about this times log p. It
# is over the 2 of a single choice, since its inclusion probability is flattered too.
DOUBT = 5


class Projection:
    """`ranked` has the candidates, of which each model has the first so many. `distances` are per size."""

    def __init__(self, response: Response, terms: Terms, fit: Member, inclusion: Floats) -> None:
        self.terms, self.runtime, self._fit = terms, response.runtime, fit
        self._response, self._inclusion = response, inclusion
        self._distance, self._kept = Distance(response, terms, fit), terms.present(response.data.kept)
        allowed = min(OF_FREEDOM * fit.freedom, max(MOST_ROWS, OF_LOSS * response.n))
        self._allowed = max(LEAST_ROWS, min(allowed, OF_SIGNAL * self._distance.total))
        by_size, self._on_path = self._by_size(response.n)
        numbering = np.concatenate([np.zeros(0, np.intp), *terms.stages(by_size[: self._on_path])[::-1]])
        columns = terms.columns(np.append(self._kept, numbering))
        gram, place_of = self._distance.gram(columns), np.zeros(len(terms.of_column), np.intp)
        place_of[columns] = np.arange(len(columns))
        order = numbering[self._leaving(gram, self._distance.cross[columns], place_of, numbering)]
        self.ranked = np.append(order[::-1], by_size[self._on_path :])
        everything = np.append(self._kept, self.ranked)
        self._columns = terms.columns(everything)
        self._ends = np.cumsum(np.append(0, terms.sizes[everything]))[len(self._kept) :]
        places = place_of[self._columns[: len(columns)]]
        self._root = _core.Cholesky(gram[np.ix_(places, places)], self.runtime, RANK_TOLERANCE).inverse_factor
        self._parts = _core.product(self._root, self._distance.cross[columns[places]], self.runtime)
        self.distances = self._measure()

    def _by_size(self, rows: float) -> tuple[Ints, int]:
        """The candidates, the largest in the average first; and how many of them the path is to rank anew."""
        terms, parts = self.terms, self._distance.parts
        candidates, present = other_than(terms.present(), self._kept), terms.of_column >= 0
        sizes = np.abs(np.bincount(terms.of_column[present], parts[present].sum(axis=1), len(terms)))
        rest = np.cumsum(np.sort(sizes[candidates]))[::-1]
        sizes = sizes / (sizes.max(initial=0) or 1)
        for term in sorted(terms.contains, key=lambda term: -terms.degrees[term]):
            inside = terms.contains[term]
            sizes[inside] = np.maximum(sizes[inside], sizes[term] * (1 + 1e-5) + 1e-30)
        # Rounding keeps ties in their given order, whatever the last bits say.
        ranked = candidates[np.argsort(-sizes[candidates].astype(np.float32), kind="stable")]
        parameters = np.cumsum(terms.sizes[ranked]) * parts.shape[1]
        is_needed = (rest > self._allowed / 20) | (parameters <= ON_PATH[0])
        return ranked, int(
            np.count_nonzero(is_needed & (parameters <= np.clip(rows * parts.shape[1], *ON_PATH[1:])))
        )

    def _leaving(self, gram: Floats, cross: Floats, place_of: Ints, numbering: Ints) -> Ints:
        """The order of the bisector path that starts from the closest model of these terms."""
        if len(numbering) == 0:
            return numbering
        width, cross = cross.shape[1], cross.ravel()

        def run(layout: Layout, last: Stage | None, runtime: Runtime) -> Stage:
            free, theta, (columns, classes) = layout.free, np.zeros(len(cross)), np.divmod(layout.free, width)
            own = (gram.take(columns, axis=0).take(columns, axis=1) * (classes[:, None] == classes)).T
            factor = _core.Cholesky(own, runtime, 0)
            theta[free] = factor.solve(cross[free, None], runtime)[:, 0]
            problem = own, factor, cross[free], 1, True
            path, _ = _core.trace_normal(*problem, theta[free], 1, layout.sizes, runtime, ORDER_TOL)
            return Stage(layout, theta, **path)

        def coordinates(columns: Ints) -> Ints:
            return (place_of[columns, None] * width + np.arange(width)).ravel()

        kept = coordinates(self.terms.columns(self._kept))
        return schedule_of(self.terms, kept, numbering, coordinates, width).follow(run, self.runtime).order

    def _measure(self) -> Floats:
        """Past the path they are bounds, from the average's own coefficients, and NaN at most sizes."""
        distance, size = self._distance, self._on_path
        distances, gains = (
            np.full(len(self._ends), np.nan),
            np.cumsum(np.append(0, (self._parts**2).sum(axis=1))),
        )
        distances[: size + 1] = distance.total - gains[self._ends[: size + 1]]
        part, eta, done = np.zeros_like(distance.target), np.zeros(1), 0
        while size < len(self.ranked) and not (distances <= self._allowed).any():
            size = min(int(_GROWTH * size) + 10, len(self.ranked))
            new, done = np.sort(self._columns[done : self._ends[size]]), self._ends[size]
            part[new] = distance.target[new]
            eta = eta + distance.matrix.times(new + 1, part[new])
            length = max(distance.squared_length(part, eta), 1e-300)
            distances[size] = distance.total - float((part * distance.cross).sum()) ** 2 / length
        return np.maximum(distances, 0)

    def default_size(self) -> int:
        size = int(np.append(np.flatnonzero(self.distances <= self._allowed), len(self.ranked))[0])
        short = int(np.nanargmin(self.distances[: size + 1] + PRICE * np.arange(size + 1)))
        for smaller, errors in zip((0, short), BY_CHANCE, strict=True):
            chance = 1 + errors * 2 * np.sqrt(self.distances[smaller])
            if smaller == size or -np.inf < self._gain_over(smaller) < chance:
                return smaller
        return size

    def _gain_over(self, size: int) -> float:
        """The average's, on left-out rows. The model has seen those, and chose doubtful terms from many."""
        response, fit = self._response, self._fit
        eta = response.eta(response.calibrated(self.closest(size)[0]))
        doubt = (1 - self._inclusion[self.ranked[:size]]).sum()
        flattery = 2 * (self._ends[size] + 1) * eta.shape[1] / response.overlap + DOUBT * doubt * np.log(
            len(self.ranked)
        )
        judged = 1 if fit.judges is None else fit.judges.sum() / response.data.weights.sum()
        return (
            response.misfit(eta, fit.judges) + judged * flattery - response.misfit(fit.left_out, fit.judges)
        )

    def closest(self, size: int) -> tuple[Floats, float]:
        """The table of the model with so many candidates, and its distance."""
        columns = self._columns[: self._ends[size]]
        if size > self._on_path:
            return self._distance.completed(np.sort(columns), self._distance.nearly_closest(np.sort(columns)))
        root = self._root[: len(columns), : len(columns)]
        return self._distance.completed(
            columns, _core.product(root.T, self._parts[: len(columns)], self.runtime)
        )

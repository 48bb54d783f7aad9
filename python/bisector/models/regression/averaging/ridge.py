"""Ridge fits of all terms, weighted by how they predict.

This holds where a posterior is misled: by outliers, or separation.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bisector import _core
from bisector.foundations.validation import Floats
from bisector.models.regression.averaging.member import Member, blended
from bisector.models.regression.averaging.prior import Prior
from bisector.models.regression.averaging.response import Response

# Multiplications in one Newton step. Past this, an exact ridge would cost more than all the rest. A normal
# fit needs one step for each ridge, and so can afford this many times more.
MOST_WORK, _IF_NORMAL = 3e8, 6
# From one ridge to the next, and how many at most. A finer grid hardly predicts better.
STEP, MOST_RIDGES = 4.0, 16
# The path ends once the misfit of left-out rows is over its least by this much, and has risen twice.
PATIENCE = 4.0
_MOST_STEPS = 20
_COLUMNS_AT_A_TIME = 2048
_FREE = 1e-4  # the ridge of an intercept or a kept term, as a share of the others' least, and of the noise


def is_affordable(response: Response, prior: Prior) -> bool:
    (rows, predictors), columns = response.null.shape, int(prior.sizes.sum())
    most = MOST_WORK * (_IF_NORMAL if response.is_normal else 1 / predictors)
    kernel = rows * rows * columns if columns > rows else 0  # made once, at the speed of one large product
    return rows * (min(rows, columns) ** 2 + 1000) <= most and kernel <= 30 * most


def spreads_of(prior: Prior) -> Floats:
    """Of the independent numbers under the ridge, whose squares add up to 1. A kept term's are 0."""
    variances = np.repeat(np.where(prior.is_kept, 0, prior.variances * prior.weights), prior.sizes)
    return np.sqrt(variances / (variances.sum() or 1))


def exact_ridge(response: Response, prior: Prior) -> Member:
    """Each row is left out by one Newton step from the fit (Rad and Maleki, 2020)."""
    runtime, spreads = response.runtime, spreads_of(prior)
    kept, free = np.flatnonzero(spreads == 0), np.flatnonzero(spreads)
    ones = np.ones((len(response.null), int(response.matrix.has_centres)))
    penalised, to_rows = _features(response, prior, spreads, free)
    features = np.asfortranarray(np.hstack([ones, _columns(response, prior, kept), penalised]))
    head = ones.shape[1] + len(kept)
    values = np.zeros((features.shape[1], response.null.shape[1]))
    values[: ones.shape[1]] = response.null[0]
    fit = _Newton(response, features, values)
    ridge, fits, misfits = STEP * float(fit.curvatures.sum(axis=0).mean()), [], []
    for _ in range(MOST_RIDGES):
        ridges = np.full(len(values), ridge)
        ridges[:head] = (
            1e-12 * ridge if response.is_normal else _FREE * min(ridge, float(response.dispersion[0]))
        )
        ridges[: ones.shape[1]] *= 1e-6
        left_out, freedom = fit.solve(ridges)
        fits.append(Member(fit.values, fit.eta, left_out, freedom))
        misfits.append(min(response.misfit(left_out), 1e300))
        if misfits[-1] > min(misfits) + PATIENCE and misfits[-3:] == sorted(misfits[-3:]):
            break
        ridge /= STEP
    best = blended(fits, np.exp((min(misfits) - np.array(misfits)) / 2))
    values = best.table
    numbers = np.zeros((len(spreads), values.shape[1]))
    numbers[kept] = values[ones.shape[1] : head]
    if to_rows is None:
        numbers[free] = spreads[free, None] * values[head:]
    else:
        pulls = response.matrix.transposed_times(
            np.arange(1, 1 + len(response.matrix.centres)), _core.product(to_rows, values[head:], runtime)
        )
        numbers += spreads[:, None] ** 2 * prior.gather(pulls)
    return replace(best, table=np.vstack([values[: ones.shape[1]].sum(axis=0), prior.expand(numbers)]))


def _columns(response: Response, prior: Prior, places: np.ndarray) -> Floats:
    """Rows by these independent numbers, which are in order."""
    matrix, singles = response.matrix, places[places < len(prior.singles)]
    columns = prior.singles[singles]
    parts = [(response.data.X.columns(columns) - matrix.centres[columns]) / matrix.spreads[columns]]
    first = len(prior.singles)
    for columns, basis in prior.blocks:
        own = places[(places >= first) & (places < first + basis.shape[1])] - first
        if len(own):
            parts.append(matrix.times(np.sort(columns) + 1, basis[np.argsort(columns)][:, own]))
        first += basis.shape[1]
    return np.hstack(parts)


def _features(
    response: Response, prior: Prior, spreads: Floats, free: np.ndarray
) -> tuple[Floats, Floats | None]:
    """The penalised columns. If they outnumber the rows: their kernel's root, and its map to the rows."""
    from scipy.linalg import solve_triangular
    from scipy.linalg.lapack import dpstrf

    rows = len(response.null)
    if len(free) <= rows:
        return _columns(response, prior, free) * spreads[free], None
    kernel = np.zeros((rows, rows))
    for places in np.array_split(free, 1 + len(free) // _COLUMNS_AT_A_TIME):
        block = _columns(response, prior, places) * spreads[places]
        kernel += _core.product(block, block.T, response.runtime)
    root, pivots, rank, _ = dpstrf(kernel, tol=1e-13 * kernel.diagonal().max())
    to_rows = np.zeros((rows, rank))
    to_rows[pivots[:rank] - 1] = solve_triangular(root[:rank, :rank], np.eye(rank))
    return np.triu(root[:rank]).T[np.argsort(pivots)], to_rows


class _Newton:
    """Each predictor takes its own step, and a search along them all keeps the sum from overshooting."""

    def __init__(self, response: Response, features: Floats, values: Floats) -> None:
        self.response, self.features, self.values, self.eta = response, features, values, response.null
        self._design = _core.DenseDesign(features, np.zeros(len(values)), np.ones(len(values)))
        self._all = np.arange(1, 1 + len(values))
        self.scores, self.curvatures = response.derivatives(self.eta)
        self._deviance, self._grams = response.deviance(self.eta), self._informations()

    def _informations(self) -> list[Floats]:
        curvatures = np.ascontiguousarray(self.curvatures.T[: 1 if self.response.is_normal else None])
        return [self._design.gram(self._all, own, self.response.runtime) for own in curvatures]

    def solve(self, ridges: Floats) -> tuple[Floats, float]:
        """Fits from where it is. Returns the left-out etas, and the degrees of freedom."""
        response, runtime = self.response, self.response.runtime
        for _ in range(_MOST_STEPS):
            factors = [_core.Cholesky(gram + np.diag(ridges), runtime) for gram in self._grams]
            slopes = _core.product(self.features.T, self.scores, runtime) - ridges[:, None] * self.values
            parts = np.split(slopes, len(factors), axis=1)
            steps = np.hstack(
                [factor.solve(part, runtime) for factor, part in zip(factors, parts, strict=True)]
            )
            objective = self._deviance + float(ridges @ (self.values**2).sum(axis=1))
            gain = float((steps * slopes).sum())
            # In units of the mean loss, which is tiny where the classes are far apart.
            is_last = response.is_normal or gain < 0.5 * min(
                abs(objective) / response.n, response.dispersion[0]
            )
            move, curvatures = _core.product(self.features, steps, runtime), self.curvatures
            eta, scores = self.eta + move, self.scores - curvatures * move
            self._move(steps, move, ridges, objective)
            if not response.is_normal:
                self._grams = self._informations()
            if is_last:
                break
        # A leverage near 1 magnifies any mismatch, so all comes from the last step's least squares.
        halves = [_core.product(self.features, factor.inverse_factor.T, runtime) for factor in factors]
        variances = np.column_stack([np.einsum("ij,ij->i", half, half) for half in halves])
        repeats = response.repeats[:, None]
        leverages = np.minimum(variances * curvatures / repeats, 1 - 1e-8)
        return eta - variances * scores / repeats / (1 - leverages), float((leverages * repeats).sum())

    def _move(self, steps: Floats, move: Floats, ridges: Floats, objective: float) -> None:
        response = self.response
        first = 1.0 if response.is_normal or move.shape[1] == 1 else 1 - 1 / move.shape[1]
        for share in first * 0.5 ** np.arange(30):
            values, eta = self.values + share * steps, self.eta + share * move
            deviance = response.deviance(eta)
            if deviance + ridges @ (values**2).sum(axis=1) <= objective + 1e-12 * abs(objective):
                self.values, self.eta, self._deviance = values, eta, deviance
                self.scores, self.curvatures = response.derivatives(eta)
                return

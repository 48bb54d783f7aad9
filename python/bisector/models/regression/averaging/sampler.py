"""The posterior means under two priors: that few terms matter, and that many do."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bisector import _core
from bisector.foundations.validation import Floats
from bisector.models.regression.averaging.member import Member
from bisector.models.regression.averaging.prior import Prior
from bisector.models.regression.averaging.response import Response
from bisector.models.regression.averaging.working import Working

ROUNDS = 6  # of the burn-in. After each, the likelihood is expanded anew.
_ROUNDS_TO_ARRIVE = 2  # Until then the residuals are mostly signal, and would pass for noise.
DRAWS = 32  # from each half of a run, to tell the rows' leverages
MOST_LEVERAGE = 0.98  # The draws can put it over 1. A lower cap would hide the outliers that a fit bends to.
# Few terms: a beta prior with this second parameter per term, and effects with about this squared z.
FEW_PER_TERM, FEW_SQUARED_Z = 0.5, 10
# Many terms: about so many per row, which together explain this share of the noise. The data overrule both.
MANY_PER_ROW, MANY_EXPLAINED = 0.7, 0.2
MANY_FIRMNESS = 2  # the beta prior's first parameter. At 1 this chain can shrink into a copy of the other.


def _start(kind: str, terms: int, rows: float) -> tuple[tuple[float, float, float], float]:
    """The beta prior of the share of terms that matter, their typical squared z, and the first size."""
    if kind == "few":
        return (1, max(1, FEW_PER_TERM * terms), FEW_SQUARED_Z), min(terms / 4, max(rows / 50, 1))
    size = min(terms / 2, MANY_PER_ROW * rows)
    return (MANY_FIRMNESS, MANY_FIRMNESS * (terms - size) / size, MANY_EXPLAINED * rows / size), size


def _smoothed(variances: Floats, draws: int, weights: Floats) -> Floats:
    """Drawn towards their mean, by the share of their spread that so few draws would give by chance."""
    mean = np.average(variances, axis=0, weights=weights)
    spread, squares = (
        np.average(values**2, axis=0, weights=weights) for values in (variances - mean, variances)
    )
    return mean + np.maximum(1 - 2 * squares / (draws + 2) / (spread + 1e-300), 0) * (variances - mean)


class _Half(NamedTuple):
    """The means over half of a run."""

    sweeps: int
    tables: Floats
    fitted: Floats
    inclusion: Floats
    noises: Floats
    draws: Floats  # of eta


class Sampler:
    """It has a chain for each prior and predictor, whatever the number of threads."""

    def __init__(
        self, response: Response, prior: Prior, seeds: np.random.Generator, tick: Callable[[], None]
    ) -> None:
        self.response, self._tick, core, terms = response, tick, _core.averaging, prior.in_core()
        self._working, rows, count = Working(response, terms), response.n, max(prior.n_candidates, 1)
        self._shape = 2, response.null.shape[1]
        self._chains = []
        for kind in ("few", "many"):
            (included, excluded, slab), size = _start(kind, count, rows)
            seed = int(seeds.integers(2**63))  # The classes share it, so that their order does not matter.
            for unit in (response.dispersion / self._working.weights.sum(axis=0)).tolist():
                hyperprior = core.Hyperprior(included, excluded, slab * unit, 2)
                start = size / (count - size), unit * max(rows / (4 * size), slab)
                self._chains.append(core.Chain(terms, len(response.matrix.centres), hyperprior, *start, seed))
        self._halves: list[_Half] = []

    def _run(self, sweeps: int, draws: int) -> list[_core.averaging.Run]:
        response = self.response
        # The noise's prior is flat. One that is flat in its logarithm would let a wide model fit every row.
        spare = response.n - response.data.intercept
        freedom = max(spare - 2, spare / 2, 1) if response.estimates_noise else 0
        noises, targets = np.tile(response.dispersion, 2), self._working.targets * 2
        runs = _core.averaging.run(self._chains, targets, noises, freedom, sweeps, draws, response.runtime)
        self._tick()
        return runs

    def _tables(self, values: list[Floats]) -> Floats:
        """From one entry per chain to the design's columns by predictors, by priors, by any further axis."""
        stacked = np.array(values).reshape(*self._shape, *values[0].shape)
        return self._working.with_intercepts(stacked.swapaxes(0, 2))

    def _etas(self, tables: Floats) -> Floats:
        return self.response.eta(tables.reshape(len(tables), -1)).reshape(-1, *tables.shape[1:])

    def burn_in(self, sweeps: int) -> None:
        response = self.response
        for done in range(ROUNDS):
            runs = self._run(max(sweeps // ROUNDS, 1), 0)
            if not response.is_normal:
                self._working.approach(response.eta(self._tables([run.mean for run in runs]).mean(axis=2)))
            if not response.is_normal and done >= _ROUNDS_TO_ARRIVE:
                response.learn_noise(self._working.eta, runs[0].size + 1)

    def sample(self, sweeps: int) -> None:
        """Adds so many, in two halves."""
        half = max(sweeps // 2, 2)
        draws = min(half, max(DRAWS // self._shape[1], 2), max(half // 2, 2))
        for _ in range(2):
            runs = self._run(half, draws)
            tables = self._tables([np.column_stack([run.mean, run.draws]) for run in runs])
            inclusion = np.array([run.inclusion for run in runs[: self._shape[1]]])
            noises = np.array([run.noise for run in runs]).reshape(self._shape).T
            etas = self._etas(tables)
            self._halves.append(
                _Half(half, tables[..., 0].copy(), etas[..., 0], inclusion, noises, etas[..., 1:])
            )

    def _mean(self, part: str) -> Floats:
        sweeps = [half.sweeps for half in self._halves]
        return np.average([getattr(half, part) for half in self._halves], axis=0, weights=sweeps)

    @property
    def inclusion(self) -> Floats:
        """Under the prior that few terms matter; for the predictor in which a term is likeliest."""
        return self._mean("inclusion").max(axis=0)

    def members(self) -> list[Member]:
        """A row's leverage, which leaves it out, is its weight times the posterior variance of its eta."""
        working, repeats = self._working, self.response.repeats[:, None]
        fitted = self._mean("fitted")
        draws = np.concatenate([half.draws for half in self._halves], axis=3)
        variances = np.mean((draws - fitted[..., None]) ** 2, axis=3) / self._mean("noises")
        members, tables = [], self._mean("tables")
        for kind in range(2):
            own = _smoothed(
                variances[..., kind], draws.shape[3], working.weights
            ) + self.response.matrix.has_centres / working.weights.sum(axis=0)
            leverages = np.minimum(own * working.weights / repeats, MOST_LEVERAGE)
            residuals = working.pulls / working.weights - fitted[..., kind]
            left_out = fitted[..., kind] - residuals * leverages / (1 - leverages)
            members.append(
                Member(tables[..., kind], fitted[..., kind], left_out, float((leverages * repeats).sum()))
            )
        return members

    def error(self, weights: Floats) -> float:
        """About what chance adds to the misfit of this blend of the two, from its last two halves."""
        first, second = (half.fitted @ weights for half in self._halves[-2:])
        share = self._halves[-1].sweeps / sum(half.sweeps for half in self._halves)
        noises = self._mean("noises").max(axis=1)
        return share * float((self._working.weights * (first - second) ** 2 / noises).sum()) / 2

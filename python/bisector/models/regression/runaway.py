"""The directions along which a separated fit runs off. Only they need a ridge: all else has a limit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bisector import _core
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.likelihood import Estimate, Likelihood
from bisector.models.regression.ridge import Penalty

# Of the null model's information, the share under which a direction has lost it. Fits run on to about 1e-12.
LOST = 1e-7
_ROUNDING = 1e-6  # of a direction's entry, relative to its largest


@dataclass(frozen=True)
class Runaway:
    """At `limit`, the separated rows have lost their information, and so have the directions in `basis`."""

    likelihood: Likelihood
    free: Ints
    limit: Floats
    information: Floats
    basis: Floats

    @classmethod
    def of(cls, likelihood: Likelihood, free: Ints, limit: Floats) -> Runaway | None:
        """None unless some directions are lost and some are not."""
        from scipy.linalg import solve_triangular
        from scipy.linalg.lapack import dpstrf

        runtime, information = likelihood.runtime, likelihood.information(limit, free)
        null = _core.Cholesky(likelihood.information(likelihood.null_theta, free), runtime)
        if null.dependent or not np.isfinite(information).all():
            return None
        whitener = null.inverse_factor
        shares = _core.product(_core.product(whitener, information, runtime), whitener.T, runtime)
        root, pivots, rank, _ = dpstrf(shares, tol=LOST)
        if not 0 < rank < len(free) or shares.diagonal().max() <= LOST:
            return None
        lost = np.vstack(
            [-solve_triangular(root[:rank, :rank], root[:rank, rank:]), np.eye(len(free) - rank)]
        )
        basis = _core.product(whitener.T, lost[np.argsort(pivots)], runtime)
        basis /= np.abs(basis).max(axis=0)
        basis[np.abs(basis).max(axis=1) < _ROUNDING] = 0
        return cls(likelihood, free, limit, information, basis)

    @property
    def direction(self) -> Floats:
        """One along which every separated row runs off."""
        along = self.basis @ np.linalg.lstsq(self.basis, self.limit[self.free], rcond=None)[0]
        return np.bincount(self.free, along, len(self.limit)).astype(float)

    def penalty(self, whole: Penalty) -> Penalty:
        """What the ridge on all terms charges for theta's projection on these directions."""
        pulls = _core.product(whole.with_ridge(1).dense(self.free), self.basis, self.likelihood.runtime)
        involved = np.flatnonzero(pulls.any(axis=1))
        pulls, basis = pulls[involved], self.basis[involved]
        block = pulls @ np.linalg.pinv(basis.T @ pulls, hermitian=True) @ pulls.T
        rows, cols = np.meshgrid(self.free[involved], self.free[involved])
        return Penalty(whole.ridge, rows.ravel(), cols.ravel(), (block + block.T).ravel() / 2, whole.size)

    def estimate(self, whole: Penalty, start: Floats) -> Estimate | None:
        """The limit, drawn back along these directions alone, to where the ridge holds it."""
        likelihood, free, penalty = self.likelihood, self.free, self.penalty(whole)
        ridged = likelihood.fit(free, penalty, start)
        if ridged.escape is not None:
            return None
        stiffness = penalty.added_to(likelihood.information(ridged.theta, free), free) @ self.basis
        projector = np.linalg.solve(self.basis.T @ stiffness, stiffness.T)
        theta = self.limit.copy()
        theta[free] += self.basis @ (projector @ (ridged.theta - self.limit)[free])
        deviance = likelihood.deviance(theta)
        # The ridge adds no more than the missing rank, so what has a limit keeps the limit's errors too.
        factor = _core.Cholesky(self.information + stiffness @ projector, likelihood.runtime)
        if factor.dependent or not deviance <= likelihood.deviance(likelihood.null_theta):
            return None
        return Estimate(theta, free, deviance, factor, penalty, limit=self.limit)

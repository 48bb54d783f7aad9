"""A log-linear model's optimum, also where its means span too many orders of magnitude for baseline coding.

There, the information about small cells is lost in the rounding of large ones. It is not if the parameters
are the log means of the largest independent cells, because no cell then depends on a smaller one.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bisector import _core
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats
from bisector.models.table.table import Mask

# Past this variance inflation, rounding shows in the small cells' fitted counts.
_MOST_INFLATION = 1e10
# Of the dense design that a change of basis needs, and of the operations that it takes.
_MOST_ENTRIES, _MOST_WORK = 2e7, 2e9
_MOST_ITERATIONS = 300
_LONGEST_SHIFT = 8  # of a log mean, in one step or on one basis


@dataclass(frozen=True, eq=False)
class Optimum:
    """`factor` is of the information, penalty included, about coordinates that `basis` takes to theta."""

    theta: Floats
    factor: _core.Cholesky
    basis: Floats | None = None

    @property
    def is_accurate(self) -> bool:
        return self.factor.inflation <= _MOST_INFLATION

    def errors(self) -> Floats:
        """A table's information is always in double precision, whatever accuracy the fit asked for."""
        root = self.factor.inverse_factor
        return np.sqrt(np.square(root if self.basis is None else root @ self.basis.T).sum(axis=0))

    def log_determinant(self) -> float:
        change = 0.0 if self.basis is None else float(np.linalg.slogdet(self.basis)[1])
        return self.factor.log_determinant - 2 * change


def find_optimum(
    model: _core.LogLinear,
    counts: Floats,
    support: Mask,
    start: Floats,
    runtime: Runtime,
    penalty: Floats | None = None,
) -> Optimum | None:
    """Of a loss that is known to have one, or None. `penalty` is a matrix over the last coordinates."""
    size, cells, found = len(start), int(support.sum()), None
    loss: _core.Model = model
    if penalty is not None:
        rows, columns = size - len(penalty) + np.indices(penalty.shape).reshape(2, -1)
        loss = _core.PenalisedModel(model, rows, columns, penalty.ravel())
    with suppress(_core.ConvergenceError):
        fit = _core.minimise(loss, start, np.arange(size), runtime, information_accuracy=1e-2)
        found = Optimum(fit.theta.copy(), fit.factor) if fit.exists else None
    if (found and found.is_accurate) or cells * size > _MOST_ENTRIES or cells * size**2 > _MOST_WORK:
        return found
    design = np.array([model.log_means(axis)[support] for axis in np.eye(size)]).T
    prior = np.zeros((size, size)) if penalty is None else np.pad(penalty, (size - len(penalty), 0))
    return _rebased_newton(design, counts[support], prior, found.theta if found else start, runtime) or found


def _rebased_newton(
    design: Floats, counts: Floats, prior: Floats, theta: Floats, runtime: Runtime
) -> Optimum | None:
    based_at = np.full(len(counts), np.inf)
    for _ in range(_MOST_ITERATIONS):
        log_means = design @ theta
        if np.abs(log_means - based_at).max() > _LONGEST_SHIFT:
            (rebased, basis), based_at = _on_largest_cells(design, log_means), log_means
        means = np.exp(log_means)
        # Summed apart, so that the large counts of cells that are fitted badly cancel exactly.
        gradient = means @ rebased - counts @ rebased + theta @ prior @ basis
        factor = _core.Cholesky((rebased.T * means) @ rebased + basis.T @ prior @ basis, runtime)
        if factor.dependent:
            return None
        step = -factor.solve(gradient[:, None], runtime)[:, 0]
        shifts, move, slope = rebased @ step, basis @ step, gradient @ step
        longest = np.abs(shifts).max()
        if slope > -1e-10 and longest < 1e-4:
            return Optimum(theta + move, factor, basis)
        # The longest step at which the loss falls by a tenth of what its slope promises.
        share = _LONGEST_SHIFT / max(longest, _LONGEST_SHIFT)
        while share * longest > 1:
            bend = means @ (np.expm1(share * shifts) - share * shifts) + share**2 * move @ prior @ move / 2
            if bend <= -0.9 * share * slope:
                break
            share /= 2
        theta = theta + share * move
    return None


def _on_largest_cells(design: Floats, log_means: Floats) -> tuple[Floats, Floats]:
    """design @ basis, whose columns are each 1 at one cell and 0 at all larger ones; and the basis."""
    cells, size = design.shape
    work = np.asfortranarray(np.vstack([design, np.eye(size)]))
    done = 0
    for cell in np.argsort(-log_means, kind="stable"):
        if done == size:
            break
        pivot = done + int(np.argmax(np.abs(work[cell, done:])))
        if abs(work[cell, pivot]) < 1e-7:
            continue
        work[:, [done, pivot]] = work[:, [pivot, done]]
        column, others = work[:, done] / work[cell, done], np.flatnonzero(work[cell])
        work[:, others] -= np.outer(column, work[cell, others])
        work[:, done] = column
        done += 1
    work[np.abs(work) < 1e-9] = 0
    return np.asfortranarray(work[:cells]), work[cells:]

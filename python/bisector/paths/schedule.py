"""Runs the engine on any model, in stages."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bisector import _core
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.paths.trace import Layout, Stage, Trace

# An information matrix, its inverse, and their like at the next station.
MATRICES_AT_PEAK = 5
# Where only the order of the terms is used, the path need be no more accurate than this.
ORDER_TOL = 0.3
# Each stage costs a fit. So among this many candidates, terms that were released may wait for the next stage
# while this share of the candidates leave, or any whose radii add up to less than even AIC would keep.
_MANY_CANDIDATES, _WAITING_SHARE, _IDLE_RADIUS = 32, 1 / 16, 2**0.5


class NoMaximumError(ValueError):
    """The likelihood has no maximum. It keeps rising as the coordinates move along `direction`.

    `reached` is where the fit stopped, if that is known.
    """

    def __init__(self, direction: Floats, reached: Floats | None = None) -> None:
        super().__init__("the maximum likelihood estimate does not exist")
        self.direction, self.reached = direction, direction if reached is None else reached


def require_maximum(fit: _core.Fit, free: Ints) -> _core.Fit:
    if not fit.exists:
        direction = np.zeros(len(fit.theta))
        direction[free] = fit.escape
        raise NoMaximumError(direction, fit.theta.copy())
    return fit


@dataclass(frozen=True)
class Schedule:
    """Which terms are candidates when. A term is kept for as long as a remaining term holds it.

    `terms` has each one's coordinates, and `holds` has, for some of them, those that cannot leave before it.
    """

    kept: Ints
    terms: Sequence[Ints]
    holds: dict[int, list[int] | slice] = field(default_factory=dict)

    @cached_property
    def first(self) -> Layout:
        return self._layout(np.ones(len(self.terms), bool), self._holders() > 0)

    def _holders(self) -> Ints:
        counts = np.zeros(len(self.terms), np.intp)
        for held in self.holds.values():
            counts[held] += 1
        return counts

    def _layout(self, remaining: np.ndarray, held: np.ndarray) -> Layout:
        kept = np.concatenate([self.kept, *(self.terms[term] for term in np.flatnonzero(held).tolist())])
        return Layout.of(kept, [self.terms[term] for term in np.flatnonzero(remaining & ~held).tolist()])

    def follow(self, run: Callable[[Layout, Stage | None, Runtime], Stage], runtime: Runtime) -> Trace:
        """`run` fits a layout and traces it. It is also given the stage before."""
        remaining, holders = np.ones(len(self.terms), bool), self._holders()
        stages: list[Stage] = []
        progress = _Progress(runtime, len(self.terms))
        while not stages or remaining.any():
            layout = self._layout(remaining, holders > 0) if stages else self.first
            candidates = np.flatnonzero(remaining & (holders == 0))
            stage = run(layout, stages[-1] if stages else None, progress.after(int((~remaining).sum())))
            leaving = self._until_release(candidates[stage.order], stage.radii, holders)
            remaining[leaving] = False
            stages.append(replace(stage, terms=candidates, cut=len(leaving)))
        return Trace(stages)

    def _until_release(self, order: Ints, radii: Floats, holders: Ints) -> Ints:
        """The terms that leave before a held one becomes a candidate. They are taken off `holders`."""
        least, released = 0, False
        if len(order) > _MANY_CANDIDATES:
            least = max(int(_WAITING_SHARE * len(order)), int((np.cumsum(radii) < _IDLE_RADIUS).sum()))
        for count, term in enumerate(order.tolist(), 1):
            if term in self.holds:
                holders[self.holds[term]] -= 1
                released |= bool((holders[self.holds[term]] == 0).any())
            if released and count >= least:
                return order[:count]
        return order


def in_stages(kept: Ints, stages: Sequence[Sequence[Ints]]) -> Schedule:
    """Each stage's terms hold those of all later ones."""
    ends = np.repeat(np.cumsum([len(stage) for stage in stages], dtype=np.intp), list(map(len, stages)))
    terms = [term for stage in stages for term in stage]
    holds: dict[int, list[int] | slice] = {
        term: slice(end, None) for term, end in enumerate(ends.tolist()) if end < len(terms)
    }
    return Schedule(kept, terms, holds)


@dataclass
class _Progress:
    """Counts through the whole path, and never back, although a stage may run past its cut."""

    runtime: Runtime
    total: int
    most: int = 0

    def after(self, done: int) -> Runtime:
        report = self.runtime.progress
        if report is None:
            return self.runtime

        def shifted(steps: int, _: int) -> None:
            self.most = max(self.most, done + steps)
            report(self.most, self.total)

        return replace(self.runtime, progress=shifted)


def trace_model(
    model: _core.Model,
    start: Floats,
    schedule: Schedule,
    tol: float,
    runtime: Runtime,
    *,
    kept_at_every_step: bool,
    guide: _core.Cholesky | None = None,
) -> Trace:
    """Fits the first layout's model from the feasible `start`, and follows the path through all stages.

    `guide` is a factorised information of that layout's free coordinates, if one is at hand.
    """

    def run(layout: Layout, last: Stage | None, stage_runtime: Runtime) -> Stage:
        theta, known = (start, guide) if last is None else (last.theta(last.steps), None)
        fit = _core.fit_start(
            model, theta, layout.free, len(layout.kept), runtime, tol, kept_at_every_step, known
        )
        require_maximum(fit, layout.free)
        path = _core.trace(model, fit, layout.sizes, stage_runtime, tol, kept_at_every_step)
        return Stage(layout, fit.theta.copy(), **path)

    return schedule.follow(run, runtime)

"""Runs the engine on any model, in stages, and holds what it returns as plain data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bisector import _core
from bisector._runtime import Runtime
from bisector._validation import Floats, Ints

# An information matrix, its inverse, and their like at the next station.
MATRICES_AT_PEAK = 5


@dataclass(frozen=True)
class Layout:
    """Which coordinates of theta a stage keeps, and which make up each of its candidate terms."""

    kept: Ints
    coordinates: Ints
    sizes: Ints

    @classmethod
    def of(cls, kept: Sequence[int] | Ints, terms: Sequence[Sequence[int] | Ints]) -> Layout:
        coordinates = np.concatenate([np.zeros(0, np.intp), *terms]).astype(np.intp)
        return cls(np.asarray(kept, np.intp), coordinates, np.array([len(term) for term in terms], np.intp))

    @property
    def free(self) -> Ints:
        return np.concatenate([self.kept, self.coordinates])

    def without(self, terms: Ints) -> Layout:
        stays = np.ones(len(self.sizes), bool)
        stays[terms] = False
        return Layout(self.kept, self.coordinates[np.repeat(stays, self.sizes)], self.sizes[stays])


def stage_layouts(
    kept: Sequence[int] | Ints, stages: Sequence[Sequence[Sequence[int] | Ints]]
) -> list[Layout]:
    """Each stage keeps the terms of all later ones."""
    layouts: list[Layout] = []
    for terms in reversed(stages):
        layouts.insert(0, Layout.of(layouts[0].free if layouts else kept, terms))
    return layouts or [Layout.of(kept, [])]


@dataclass(frozen=True)
class Stage:
    """One run of the engine. The fields after `start` are those of Path in csrc/engine/path.hpp."""

    layout: Layout
    start: Floats
    order: Ints
    radii: Floats
    knot_first: Ints
    knot_steps: Ints
    knot_shares: Floats
    kept_steps: Ints
    kept_values: Floats
    error: float

    def shares(self, steps: Ints) -> Floats:
        """How much of its starting value each term has, steps by terms."""
        count = len(self.order)
        times = np.concatenate([[0.0], np.cumsum(self.radii)])
        keys = np.repeat(np.arange(count), np.diff(self.knot_first)) * (count + 1) + self.knot_steps
        low = np.searchsorted(keys, np.arange(count)[:, None] * (count + 1) + steps, side="right").T - 1
        last = self.knot_first[1:] - 1
        high = np.minimum(low + 1, last)
        since, span = (
            times[steps, None] - times[self.knot_steps[low]],
            np.diff(times[self.knot_steps], append=0)[low],
        )
        weight = np.divide(since, span, out=np.zeros(low.shape), where=(span > 0) & (high > low))
        shares = self.knot_shares[low] + weight * (self.knot_shares[high] - self.knot_shares[low])
        return np.where(steps[:, None] <= self.knot_steps[last], shares, 0.0)

    def thetas(self, steps: Ints) -> Floats:
        """Steps by coordinates. Where the kept ones were not recorded, they are as at `anchor(step)`."""
        layout = self.layout
        thetas = np.zeros((len(steps), len(self.start)))
        thetas[:, layout.kept] = self.kept_values[np.searchsorted(self.kept_steps, steps, side="right") - 1]
        shares = np.repeat(self.shares(steps), layout.sizes, axis=1)
        thetas[:, layout.coordinates] = shares * self.start[layout.coordinates] + 0.0
        return thetas

    def theta(self, step: int) -> Floats:
        return self.thetas(np.array([step]))[0]

    def anchor(self, step: int) -> int:
        """The latest step, up to this one, whose kept coordinates were recorded."""
        return int(self.kept_steps[np.searchsorted(self.kept_steps, step, side="right") - 1])


@dataclass(frozen=True)
class Trace:
    """A whole path. Terms are numbered through the stages, and each stage starts where the last ended."""

    stages: list[Stage]

    @cached_property
    def first_steps(self) -> Ints:
        return np.cumsum([0, *(len(stage.order) for stage in self.stages)])

    @property
    def steps(self) -> int:
        return int(self.first_steps[-1])

    @property
    def order(self) -> Ints:
        return np.concatenate(
            [s.order + first for s, first in zip(self.stages, self.first_steps, strict=False)]
        )

    @property
    def radii(self) -> Floats:
        return np.concatenate([stage.radii for stage in self.stages])

    @property
    def error(self) -> float:
        return max(stage.error for stage in self.stages)

    def locate(self, step: int) -> tuple[Stage, int]:
        """The stage that leaves from this step, and the step's number within it."""
        index = min(int(np.searchsorted(self.first_steps, step, side="right")) - 1, len(self.stages) - 1)
        return self.stages[index], step - int(self.first_steps[index])

    def free(self, step: int) -> Ints:
        """The coordinates still in the model."""
        stage, local = self.locate(step)
        return stage.layout.without(stage.order[:local]).free

    @property
    def parameter_counts(self) -> Ints:
        leaving = np.concatenate([stage.layout.sizes[stage.order] for stage in self.stages])
        return len(self.stages[0].layout.free) - np.cumsum([0, *leaving])

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Stage.thetas for all steps, a few at a time."""
        for stage, first in zip(self.stages, self.first_steps, strict=False):
            end = len(stage.order) + (stage is self.stages[-1])
            run = max(1, 2**17 // len(stage.start))
            for low in range(0, end, run):
                steps = np.arange(low, min(end, low + run))
                yield slice(first + low, first + low + len(steps)), stage.thetas(steps)

    def estimate(
        self, model: _core.Model, step: float, tol: float, runtime: Runtime, settle: bool = False
    ) -> Floats:
        """Theta at any place on the path. A fraction of a step is that share of its radius.

        `settle` solves for the kept coordinates even where they were recorded, for a domain so narrow that
        the terms' interpolation error matters.
        """
        stage, local = self.locate(int(step))
        theta = stage.theta(local)
        if settle or stage.anchor(local) != local:
            theta = _core.settle(model, stage.theta(stage.anchor(local)), theta, stage.layout.kept, runtime)
        if step == int(step):
            return theta
        layout = stage.layout.without(stage.order[:local])
        radius = (step - int(step)) * stage.radii[local]
        return _core.trace_part(model, theta, layout.free, layout.sizes, radius, runtime, tol)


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


def stage_runtimes(runtime: Runtime, layouts: Sequence[Layout]) -> Iterator[Runtime]:
    """Makes the stages' progress reports count through the whole path."""
    report, total, done = runtime.progress, sum(len(layout.sizes) for layout in layouts), 0
    for layout in layouts:

        def shifted(steps: int, _: int, before: int = done) -> None:
            if report is not None:
                report(before + steps, total)

        yield runtime if report is None else replace(runtime, progress=shifted)
        done += len(layout.sizes)


def trace_model(
    model: _core.Model,
    start: Floats,
    layouts: Sequence[Layout],
    tol: float,
    runtime: Runtime,
    *,
    kept_at_every_step: bool,
    guide: _core.Cholesky | None = None,
) -> Trace:
    """Fits the first layout's model from the feasible `start`, and follows the path through all stages.

    `guide` is a factorised information of that layout's free coordinates, if one is at hand.
    """
    stages = []
    for layout, stage_runtime in zip(layouts, stage_runtimes(runtime, layouts), strict=True):
        fit = _core.fit_start(
            model, start, layout.free, len(layout.kept), runtime, tol, kept_at_every_step, guide
        )
        require_maximum(fit, layout.free)
        path = _core.trace(model, fit, layout.sizes, stage_runtime, tol, kept_at_every_step)
        stages.append(Stage(layout, fit.theta.copy(), **path))
        start, guide = stages[-1].theta(len(layout.sizes)), None
    return Trace(stages)

"""What the engine returns, as plain data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bisector import _core
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, Ints


@pickled("layout")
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


@pickled("stage")
@dataclass(frozen=True)
class Stage:
    """One run of the engine. The fields from `order` to `error` are those of Path in csrc/engine/path.hpp."""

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
    terms: Ints | None = None  # the whole path's numbers for the candidates, unless they simply follow on
    cut: int | None = None  # how many of the steps belong to the path, unless all do

    @property
    def steps(self) -> int:
        return len(self.order) if self.cut is None else self.cut

    @property
    def leaving(self) -> Ints:
        return self.order[: self.steps]

    def shares(self, steps: Ints) -> Floats:
        """How much of its starting value each term has, steps by terms."""
        count = len(self.order)
        times = np.concatenate([[0.0], np.cumsum(self.radii)])
        keys = np.repeat(np.arange(count), np.diff(self.knot_first)) * (count + 1) + self.knot_steps
        low = np.searchsorted(keys, np.arange(count)[:, None] * (count + 1) + steps, side="right").T - 1
        last = self.knot_first[1:] - 1
        high = np.minimum(low + 1, last)
        since = times[steps, None] - times[self.knot_steps[low]]
        span = np.diff(times[self.knot_steps], append=0)[low]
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


@pickled("trace")
@dataclass(frozen=True)
class Trace:
    """A whole path. Each stage starts from the fit of the terms that the last one left."""

    stages: list[Stage]

    @cached_property
    def first_steps(self) -> Ints:
        return np.cumsum([0, *(stage.steps for stage in self.stages)])

    @property
    def steps(self) -> int:
        return int(self.first_steps[-1])

    @property
    def order(self) -> Ints:
        return np.concatenate(
            [
                stage.leaving + first if stage.terms is None else stage.terms[stage.leaving]
                for stage, first in zip(self.stages, self.first_steps, strict=False)
            ]
        )

    @property
    def radii(self) -> Floats:
        return np.concatenate([stage.radii[: stage.steps] for stage in self.stages])

    @property
    def error(self) -> float:
        return max(stage.error for stage in self.stages)

    def locate(self, step: int) -> tuple[Stage, int]:
        """The stage that leaves from this step, and the step's number within it."""
        index = min(int(np.searchsorted(self.first_steps, step, side="right")) - 1, len(self.stages) - 1)
        return self.stages[index], step - int(self.first_steps[index])

    def is_tied(self, step: int, tol: float) -> bool:
        """Whether the next term leaves at the same place as the one that left to reach this step."""
        stage, local = self.locate(step)
        return 0 < local < stage.steps and bool(stage.radii[local] <= tol)

    def free(self, step: int) -> Ints:
        """The coordinates still in the model."""
        stage, local = self.locate(step)
        return stage.layout.without(stage.order[:local]).free

    @property
    def parameter_counts(self) -> Ints:
        leaving = np.concatenate([stage.layout.sizes[stage.leaving] for stage in self.stages])
        return len(self.stages[0].layout.free) - np.cumsum([0, *leaving])

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Stage.thetas for all steps, a few at a time."""
        for stage, first in zip(self.stages, self.first_steps, strict=False):
            end = stage.steps + (stage is self.stages[-1])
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

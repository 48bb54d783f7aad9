"""All that selection knows of a path's models."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from bisector.foundations.runtime import Progress, Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.selection.criterion import RULES, Criterion


@dataclass(frozen=True)
class Request:
    """The arguments of `select`, checked."""

    criterion: str
    refit: bool | str
    size: int | None
    gamma: float | None
    cv: Any
    cv_groups: Any
    one_standard_error: bool
    random_state: Any
    n_jobs: int | None
    n_threads: int | None
    progress: Progress
    options: dict[str, Any]  # those of this kind of path alone


class NestedModels(ABC):
    """The models of one path, for one request. A kind may also have the methods `evidence` and `cp`."""

    # The further arguments of `select`, with their defaults; and the values of `refit`.
    options: ClassVar[dict[str, Any]] = {}
    refits: ClassVar[tuple[bool | str, ...]] = (True, False, "ridge")

    n: float  # the observations; infinite if they are not known
    numbers_per_row: float = 1  # how many parameters an observation can pay for

    def __init__(self, request: Request, runtime: Runtime, sizes: Ints, candidates: int) -> None:
        """`sizes` counts each step's candidate terms, and `candidates` all, before any screen."""
        self.request, self.runtime, self.sizes, self.candidates = request, runtime, sizes, candidates
        self.notes: list[str] = []  # on the choice

    @property
    @abstractmethod
    def parameters(self) -> Any:
        """Per step, as the criteria count them."""

    @abstractmethod
    def misfit(self, step: int) -> float:
        """-2 log-likelihood of the step's estimate, up to a constant."""

    @abstractmethod
    def finish(self, criterion: Criterion, notes: list[str]) -> Any:
        """The selected model of the criterion's step."""

    @property
    def are_maximised(self) -> bool:
        """Whether each misfit is that of an MLE, so that it bounds those of the smaller models."""
        return bool(self.request.refit)

    def least_misfit(self) -> float:
        """A bound on every step's, if one is cheap."""
        return -np.inf

    def overdispersion(self) -> float:
        """By how much noise lowers the misfit faster than the model expects."""
        return 1.0

    def tail_excess(self, chosen: Criterion | None) -> float:
        """By how much this model's residuals, or the smallest's, raise the best gain by chance."""
        return 1.0

    def step_with(self, size: Any) -> Any:
        return self.sizes[0] - size

    def ebic_penalty(self, gamma: float | None) -> Floats:
        return 2 * (1.0 if gamma is None else gamma) * log_choose(self.candidates, self.sizes)

    @classmethod
    def criteria(cls) -> list[str]:
        names = sorted(name for name, rule in RULES.items() if hasattr(cls, rule.needs) and name != "size")
        return sorted(names, key=lambda name: name != "auto")

    def choose(self) -> Criterion:
        return RULES[self.request.criterion].choose(self)


class Resampled(NestedModels):
    """Models whose data can be split. Only the kind itself looks inside a fold or a subsample."""

    local: ClassVar[tuple[str, ...]] = ()  # what `rerun` and `held_out` do without, and need not be pickled

    def __getstate__(self) -> dict[str, Any]:
        """For folds that run in other processes."""
        state = {name: value for name, value in vars(self).items() if name not in self.local}
        return state | {"request": replace(self.request, progress=None)}

    @abstractmethod
    def folds(self) -> tuple[list[Any], Floats]:
        """As the request asks; and each one's held-out weight."""

    @abstractmethod
    def held_out(self, fold: Any, steps: Ints, threads: int) -> Floats:
        """The mean losses of the fold's own models that match these steps, which go from small to large."""

    @abstractmethod
    def subsamples(self, count: int, fraction: float) -> list[Any]: ...

    @abstractmethod
    def rerun(self, subsample: Any, threads: int) -> Resampled:
        """The models of the whole procedure on a subsample."""

    @property
    @abstractmethod
    def labels(self) -> list[Any]:
        """Of the terms, as in the path's `order`."""

    @abstractmethod
    def terms(self, criterion: Criterion) -> list[Any]:
        """The labels of those that the criterion chose."""

    def steps_to_validate(self) -> Ints:
        return self.step_with(sizes_to_try(int(self.sizes.max())))


def log_choose(total: int, chosen: Ints) -> Floats:
    factorials = np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, total + 1)))])
    return factorials[total] - factorials[chosen] - factorials[total - chosen]


def sizes_to_try(largest: int) -> Ints:
    """Every size up to 40, and then steps of 5%, over which a cross-validated curve hardly changes."""
    top = max(largest, 40)
    larger = np.geomspace(40, top, int(20 * np.log(top / 40)) + 2).round().astype(np.intp)
    return np.union1d(np.arange(min(largest, 40) + 1), larger[larger <= largest])

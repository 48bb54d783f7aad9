"""Which terms are candidates, in which stages, and the path through them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from bisector._core import ConvergenceError
from bisector.foundations.limits import check_memory
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, Ints, is_count, listed
from bisector.models.table.coding import Coding, parameter_totals, subterms, used_levels
from bisector.models.table.refit import TOO_UNEVEN, means, negligible_cells, positive_cells
from bisector.models.table.table import Table, Term
from bisector.paths.schedule import MATRICES_AT_PEAK, NoMaximumError, in_stages, trace_model
from bisector.paths.trace import Trace

FEASIBLE_PARAMETERS = 1000
MOST_PARAMETERS = 10_000
# Pseudo-counts chosen from the data add at most this share of the total.
PSEUDO_SHARE = 0.02
# The worst of many cells has been seen to exceed the engine's estimate of it.
TOLERANCE_SHARE = 0.7


@pickled("table candidates")
@dataclass(frozen=True, eq=False)
class Candidates:
    """Candidates are terms or single parameters, as coordinates of theta, and come highest order first.

    Structural zeros can make a coordinate `aliased` with earlier ones. The path holds it at 0. It stays in
    its term all the same, because a refit needs it once those earlier ones have left.
    """

    coding: Coding
    by: str
    max_order: int
    kept: Ints
    stages: list[list[Ints]]
    aliased: Ints

    @property
    def candidates(self) -> list[Ints]:
        return [candidate for stage in self.stages for candidate in stage]

    @property
    def labels(self) -> list[tuple[Any, ...]]:
        """Of the candidates: their factors, or with single parameters pairs of a factor and a level."""
        table = self.coding.table
        firsts = [self.coding.parameter(int(candidate[0])) for candidate in self.candidates]
        if self.by == "term":
            return [tuple(table.factors[axis] for axis in term) for term, _ in firsts]
        return [
            tuple((table.factors[axis], table.levels[axis][i]) for axis, i in zip(*first, strict=True))
            for first in firsts
        ]

    def coordinates(self, trace: Trace, step: int) -> Ints:
        """Those of a step's model. Each smaller model on the path has the first so many of them."""
        candidates = self.candidates
        return np.concatenate([self.kept, *(candidates[i] for i in trace.order[step:][::-1])])

    def padded(self, counts: Floats, pseudo_count: float) -> Floats:
        return counts + pseudo_count * self.coding.possible

    def trace(
        self, counts: Floats, pseudo_count: float | str, tol: float, runtime: Runtime
    ) -> tuple[Trace, float, list[str]]:
        """The path, the pseudo-count that it used, and notes on that."""
        reason = "as asked" if pseudo_count != "evidence" else "chosen from the data"
        for amount in _amounts_to_try(counts[self.coding.possible], pseudo_count):
            padded = self.padded(counts, amount)
            try:
                trace = self._follow(padded, tol, runtime)
            except NoMaximumError as error:
                cause = self._no_maximum(padded, error.direction)
            except ConvergenceError:
                cause = TOO_UNEVEN
            else:
                note = f"The path adds {amount:.3g} to each cell, {reason}."
                return trace, amount, [f"{note} Refits and criteria use the real counts."] if amount else []
            reason = f"because {'otherwise ' * (cause == TOO_UNEVEN)}{cause}"
        raise ValueError(f"{cause}; use a larger pseudo_count, or a lower max_order")

    def _follow(self, counts: Floats, tol: float, runtime: Runtime) -> Trace:
        coding, support = self.coding, self.coding.possible
        identified = np.ones(len(coding.cells), bool)
        identified[self.aliased] = False
        stages = [[candidate[identified[candidate]] for candidate in stage] for stage in self.stages]
        layouts = in_stages(self.kept[identified[self.kept]], stages)
        if identified.sum() == support.sum() and not counts[support].all():
            raise NoMaximumError(np.zeros(len(identified)))  # a saturated model fits the zeros exactly
        start = coding.start(counts, support, np.arange(len(identified)))
        model = coding.model(counts, support)
        trace = trace_model(model, start, layouts, TOLERANCE_SHARE * tol, runtime, kept_at_every_step=False)
        # Rounding can stop a fit on its way to infinity, so such a start needs a second opinion.
        theta = trace.stages[0].start
        doubtful = (support & negligible_cells(counts, means(model, theta, support))).any()
        if (
            doubtful
            and (support & ~positive_cells(coding, counts, np.flatnonzero(identified), runtime)).any()
        ):
            raise NoMaximumError(theta)
        return trace

    def _no_maximum(self, counts: Floats, direction: Floats) -> str:
        coding = self.coding
        empty = coding.expand((counts == 0) & coding.possible)
        if not empty.any():
            return TOO_UNEVEN
        escape = coding.expand(coding.model(counts, coding.possible).log_means(direction))
        cell = coding.table.cell_name(int(np.argmin(np.where(empty, escape, np.inf))))
        return (
            "the starting model has no maximum likelihood estimate: the fitted count tends to 0 in empty "
            f"cells such as {cell}"
        )


def _amounts_to_try(counts: Floats, pseudo_count: float | str) -> Iterator[float]:
    """A pseudo-count far below the largest counts can leave the information singular up to rounding."""
    if pseudo_count != "evidence":
        yield 0.0 if pseudo_count == "auto" else float(pseudo_count)
    if isinstance(pseudo_count, str):
        amount, greatest = evidence_pseudo_count(counts), PSEUDO_SHARE * float(counts.mean())
        while amount < 0.99 * greatest:
            yield amount
            amount *= 30
        yield greatest


def evidence_pseudo_count(counts: Floats) -> float:
    """The symmetric Dirichlet prior of greatest marginal likelihood, among those that add little in all."""
    total, cells = counts.sum(), len(counts)
    values, repeats = np.unique(counts[counts > 0], return_counts=True)

    def evidence(amount: float) -> float:
        gains = np.array([math.lgamma(value + amount) for value in values]) - math.lgamma(amount)
        return (repeats * gains).sum() + math.lgamma(cells * amount) - math.lgamma(total + cells * amount)

    return float(max(PSEUDO_SHARE * total / cells * 0.5 ** np.arange(0, 20, 0.5), key=evidence))


def pose(
    table: Table, max_order: Any, by: str, keep: list[Term], runtime: Runtime
) -> tuple[Candidates, list[str]]:
    """The problem, and notes on what was set aside."""
    used = used_levels(table)
    varying = tuple(axis for axis, levels in enumerate(used) if len(levels) > 1)
    order, notes = _starting_order(max_order, parameter_totals(used))
    protected = [tuple(axis for axis in term if axis in varying) for term in keep]
    for term in protected:
        _check_size(math.prod(len(used[axis]) for axis in term), "keep smaller terms")
    kept = {*subterms(varying, 1), *(part for term in protected for part in subterms(term, len(term)))}
    candidates = [term for term in subterms(varying, order) if term not in kept]
    coding = Coding.of(table, used, [*sorted(kept, key=lambda term: (len(term), term)), *candidates])
    _check_size(len(coding.cells), "keep fewer terms")
    identified = coding.independent(np.arange(len(coding.cells)), coding.possible, runtime)
    stages = []
    for size in range(order, 1, -1):
        units = [coding.terms[term] for term in candidates if len(term) == size]
        units = [single for unit in units for single in unit[:, None]] if by == "parameter" else units
        stages.append([unit for unit in units if identified[unit].any()])
    first = np.arange(sum(len(coding.terms[term]) for term in kept))
    problem = Candidates(coding, by, order, first, list(filter(None, stages)), np.flatnonzero(~identified))
    return problem, [*notes, *_set_aside(problem)]


def kept_terms(table: Table, keep: Any) -> list[Term]:
    """A list holds terms, and a tuple of factors is one term."""
    if isinstance(keep, tuple) and all(isinstance(part, Integral) or part in table.names for part in keep):
        keep = [keep]
    terms = [] if keep is None else [keep] if isinstance(keep, str | Integral) else keep
    return [table.term("keep", term) for term in terms]


def _starting_order(max_order: Any, totals: Ints) -> tuple[int, list[str]]:
    saturated, notes = len(totals) - 1, []
    if max_order is None:
        max_order = max(2, int(np.searchsorted(totals, FEASIBLE_PARAMETERS, side="right")) - 1)
        if max_order < saturated:
            notes.append(
                f"The path starts from all {max_order}-way interactions, because the next order would have "
                f"{totals[max_order + 1]:,} parameters. Set max_order to change that."
            )
    elif not is_count(max_order):
        raise ValueError(f"max_order must be None or an integer from 1 up, not {max_order!r}")
    order = min(int(max_order), saturated)
    _check_size(totals[order], "lower max_order, or merge levels")
    return order, notes


def _check_size(parameters: int, remedy: str) -> None:
    what = f"a starting model of {parameters:,} parameters"
    if parameters > MOST_PARAMETERS:
        raise ValueError(f"{what} is past the limit of {MOST_PARAMETERS:,}; {remedy}")
    check_memory(MATRICES_AT_PEAK * float(parameters) ** 2, what, remedy)


def _set_aside(problem: Candidates) -> list[str]:
    coding, table = problem.coding, problem.coding.table
    unused = [
        table.level_names((axis,), [level])
        for axis, used in enumerate(coding.used)
        for level in sorted(set(range(table.counts.shape[axis])) - set(used.tolist()))
    ]
    found = {
        "Levels that never occur were left out": unused,
        "Factors with one level have no parameters": [
            name for name, size in zip(table.names, coding.shape, strict=True) if size == 1
        ],
        "The structural zeros leave these parameters undetermined, so they are 0 and not counted": [
            coding.parameter_name(coordinate) for coordinate in problem.aliased
        ],
    }
    return [f"{text}: {listed(names)}." for text, names in found.items() if names]

"""A start that always exists: sets aside aliased columns, screens, adds a ridge, and says what it did."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from bisector import _core
from bisector._limits import check_memory
from bisector._runtime import Runtime
from bisector._trace import MATRICES_AT_PEAK, Layout, NoMaximumError, Trace, stage_layouts
from bisector._validation import Floats, Ints, listed
from bisector.families import Gaussian
from bisector.regression.aliasing import aliased_within_terms, distinct_rows, proportional_columns
from bisector.regression.dataset import Dataset
from bisector.regression.evidence import evidence_fit, is_large_and_tall, moment_ridge
from bisector.regression.iterative import IterativeLikelihood
from bisector.regression.likelihood import Likelihood
from bisector.regression.normal import NormalLikelihood
from bisector.regression.ridge import Penalty, unit_penalty
from bisector.regression.screen import screen_terms
from bisector.regression.separation import separation
from bisector.regression.terms import Terms, other_than

MOST_UNSCREENED, MOST_SCREENED = 5000, 1000
_LEAST_RIDGE = 1e-4
_MOST_RAISES = 4


@dataclass(frozen=True)
class Options:
    ridge: float | str
    screen: int | str | bool
    tol: float


@dataclass(frozen=True)
class Solution:
    """A path in standardised coordinates, and how its start came about."""

    trace: Trace
    factors: Floats  # per step, from the trace's theta to the likelihood's
    dispersions: Floats
    terms: Terms  # without the aliased columns
    kept: Ints
    numbering: Ints  # the term that each of the trace's is
    screened_out: Ints
    penalty: Penalty | None
    identified: bool
    separated: list[str]
    notes: list[str]

    @cached_property
    def order(self) -> Ints:
        return self.numbering[self.trace.order]

    def theta(self, step: int) -> Floats:
        stage, local = self.trace.locate(step)
        return stage.theta(local) * self.factors[step]

    def thetas(self) -> Iterator[Floats]:
        """Every step's theta in the likelihood's terms, a few steps at a time."""
        return (thetas * self.factors[steps, None] for steps, thetas in self.trace.blocks())

    def terms_at(self, step: int) -> Ints:
        """The kept terms, then the others from the last to leave backwards."""
        return np.append(self.kept, self.order[step:][::-1])


def make_likelihood(data: Dataset, runtime: Runtime) -> Likelihood:
    return (NormalLikelihood if isinstance(data.family, Gaussian) else IterativeLikelihood)(data, runtime)


def penalty_of(likelihood: Likelihood, terms: Terms, chosen: Ints) -> Penalty:
    return unit_penalty(likelihood.matrix, terms, chosen, np.eye(likelihood.units.width))


def solve_path(likelihood: Likelihood, options: Options, runtime: Runtime) -> Solution:
    return _Planner(likelihood, options, likelihood.data.terms).solve(runtime)


@dataclass
class _Planner:
    likelihood: Likelihood
    options: Options
    terms: Terms
    screened_out: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    notes: list[str] = field(default_factory=list)

    @property
    def kept(self) -> Ints:
        return self.terms.present(self.likelihood.data.kept)

    @property
    def candidates(self) -> Ints:
        return other_than(self.terms.present(), np.append(self.kept, self.screened_out))

    def _parameters(self) -> int:
        return len(self.likelihood.coordinates(self.terms.columns(np.append(self.kept, self.candidates))))

    @cached_property
    def _rows(self) -> int:
        """The observations that can tell columns apart. Repeats matter only if there are few rows."""
        data = self.likelihood.data
        rows = len(data.y)
        few = rows < 5 * (data.X.shape[1] + 1) and not data.made_up
        return distinct_rows(data, self.likelihood.matrix) if few else rows

    def _is_identified(self) -> bool:
        spare = self.likelihood.data.family.known_dispersion is None
        return self._parameters() // self.likelihood.units.width + spare <= self._rows

    def solve(self, runtime: Runtime) -> Solution:
        self.terms = self.terms.without(self.likelihood.matrix.constant)
        too_many = not self._is_identified() or self._parameters() > MOST_UNSCREENED
        if too_many or not isinstance(self.options.screen, str | bool):
            self._set_aside_repeats()
            self._screen()
        count = self._parameters()
        check_memory(
            MATRICES_AT_PEAK * count**2, f"a path with {count:,} parameters", "pass screen='auto' or a number"
        )
        identified = self._is_identified()
        guide = self._set_aside_aliased() if identified else None
        self._note_aliased()
        ridge, result = self.options.ridge, None
        separated: list[str] = []
        cause = (
            f"{self._parameters():,} parameters are too many for {self._rows:,} distinct rows"
            if not identified
            else ""
        )
        if ridge in ("auto", 0) and identified:
            try:
                penalty, result = (
                    None,
                    self.likelihood.trace(self._layouts(), None, self.options.tol, runtime, guide=guide),
                )
            except NoMaximumError as error:
                guesses = [error.direction, error.reached]
                separated, cause = separation(self.likelihood, self._layouts()[0].free, guesses)
            except _core.ConvergenceError as error:
                separated, cause = separation(self.likelihood, self._layouts()[0].free, [])
                cause += f" ({error})" * (not separated)
        if result is None:
            penalty, start = self._choose_ridge(cause, None if cause else guide)
            penalty, result = self._trace_with_ridge(
                penalty, runtime, guide if start is None else None, start
            )
        numbering = np.concatenate([np.zeros(0, np.intp), *self.terms.stages(self.candidates)])
        return Solution(
            *result,
            self.terms,
            self.kept,
            numbering,
            self.screened_out,
            penalty,
            identified,
            separated,
            self.notes,
        )

    def _layouts(self) -> list[Layout]:
        coordinates, terms, width = self.likelihood.coordinates, self.terms, self.likelihood.units.width
        stages = [
            terms.split(coordinates(terms.columns(stage), False), stage, width)
            for stage in terms.stages(self.candidates)
        ]
        return stage_layouts(coordinates(terms.columns(self.kept)), stages)

    def _set_aside_repeats(self) -> None:
        matrix = self.likelihood.matrix
        self.terms = self.terms.without(aliased_within_terms(matrix, self.terms))
        columns = self.terms.columns(np.append(self.kept, self.candidates))
        self.terms = self.terms.without(proportional_columns(matrix, columns))

    def _set_aside_aliased(self) -> _core.Cholesky | None:
        """Returns the factor that the test made, if it found nothing."""
        free, width = self._layouts()[0].free, self.likelihood.units.width
        factor = self.likelihood.rank_factor(free, near_data=self.options.ridge != "evidence")
        self.terms = self.terms.without(np.unique(free[factor.dependent] // width - 1))
        return None if factor.dependent else factor

    def _note_aliased(self) -> None:
        names = self.likelihood.data.coding.column_names
        if aliased := [names[column] for column in np.flatnonzero(self.terms.of_column < 0)]:
            self.notes.append(
                f"Given coefficient 0, as constant or aliased with earlier columns: {listed(aliased)}."
            )

    def _screen(self) -> None:
        screen, candidates, count = self.options.screen, self.candidates, self._parameters()
        most_terms, most_columns = len(candidates), count
        if not isinstance(screen, str | bool):
            most_terms, reason = int(screen), "as asked"
        elif screen is False or (self._is_identified() and count <= MOST_UNSCREENED):
            return
        else:
            most_columns = min(self._rows // 3, MOST_SCREENED // self.likelihood.units.width)
            most_columns = max(most_columns, self.terms.sizes[candidates].min(initial=count))
            reason = f"because {count:,} parameters are " + (
                f"over {MOST_UNSCREENED:,}"
                if self._is_identified()
                else f"too many for {self._rows:,} distinct rows"
            )
        if len(candidates) == 0 or (most_terms >= len(candidates) and most_columns >= count):
            return
        penalty = penalty_of(self.likelihood, self.terms, self.terms.present())
        chosen = screen_terms(
            self.likelihood, self.terms, self.kept, candidates, penalty, most_terms, most_columns
        )
        self.screened_out = other_than(candidates, chosen)
        self.notes.append(f"A lasso screen kept {len(chosen):,} of {len(candidates):,} terms, {reason}.")

    def _trace_with_ridge(
        self, penalty: Penalty, runtime: Runtime, guide: _core.Cholesky | None, start: Floats | None
    ) -> tuple[Penalty, tuple[Trace, Floats, Floats]]:
        """A ridge that the user did not fix is raised, if the path is too extreme to follow with it."""
        trace = partial(self.likelihood.trace, self._layouts(), tol=self.options.tol, runtime=runtime)
        for _ in range(_MOST_RAISES * isinstance(self.options.ridge, str)):
            try:
                return penalty, trace(penalty, guide=guide, start=start)
            except _core.ConvergenceError as error:
                penalty = penalty.with_ridge(10 * penalty.ridge)
                self.notes.append(f"The ridge was raised to {penalty.ridge:.3g}, because {error}.")
        return penalty, trace(penalty, guide=guide, start=start)

    def _choose_ridge(self, cause: str, guide: _core.Cholesky | None) -> tuple[Penalty, Floats | None]:
        """The penalty, and a theta near the start if one was found on the way."""
        ridge = self.options.ridge
        if ridge == 0:
            raise ValueError(f"{cause}; use ridge='auto'")
        penalty = penalty_of(self.likelihood, self.terms, np.append(self.kept, self.candidates))
        if not isinstance(ridge, str):
            return penalty.with_ridge(float(ridge)), None
        free, start = self._layouts()[0].free, None
        if guide is not None and is_large_and_tall(self.likelihood, free):
            ridge = moment_ridge(self.likelihood, free, guide)
        else:
            estimate = evidence_fit(self.likelihood, free, penalty, _LEAST_RIDGE)
            assert estimate.penalty is not None
            ridge, start = estimate.penalty.ridge, estimate.theta
        because = f", because {cause}" if self.options.ridge == "auto" else ""
        self.notes.append(f"The path has a ridge of {ridge:.3g}, chosen by marginal likelihood{because}.")
        return penalty.with_ridge(ridge), start

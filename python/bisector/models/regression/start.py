"""A start that always exists: sets aside aliased columns, screens, adds a ridge, and says what it did."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from bisector import _core
from bisector.data.aliasing import aliased_within_terms, aliasing_notes, distinct_rows, proportional_columns
from bisector.data.dataset import Dataset
from bisector.data.terms import Terms, other_than
from bisector.foundations.limits import check_memory
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.dispersion import telling_rows
from bisector.models.regression.evidence import evidence_fit, is_large_and_tall, moment_ridge
from bisector.models.regression.iterative import IterativeLikelihood
from bisector.models.regression.likelihood import Likelihood
from bisector.models.regression.normal import NormalLikelihood
from bisector.models.regression.ridge import Penalty, unit_penalty
from bisector.models.regression.runaway import Runaway
from bisector.models.regression.screen import screen_terms
from bisector.models.regression.separation import separation
from bisector.paths.schedule import MATRICES_AT_PEAK, NoMaximumError, Schedule
from bisector.paths.trace import Trace

MOST_UNSCREENED, MOST_SCREENED = 5000, 1000
_LEAST_RIDGE = 1e-4
_MOST_RAISES = 4
_LOCAL = "It holds only the estimates that do not exist."


@pickled("regression options")
@dataclass(frozen=True)
class Options:
    ridge: float | str
    screen: int | str | bool
    tol: float
    prior: Floats | None = None  # the terms' weights in an average


@pickled("regression solution")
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
    overfitted: bool = False  # so that the start's residuals cannot tell a dispersion

    @property
    def n_candidates(self) -> int:
        return len(self.numbering) + len(self.screened_out)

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
    return (NormalLikelihood if data.family.traits.is_normal else IterativeLikelihood)(data, runtime)


def penalty_of(likelihood: Likelihood, terms: Terms, chosen: Ints) -> Penalty:
    return unit_penalty(likelihood.matrix, terms, chosen, likelihood.units.width)


def schedule_of(
    terms: Terms, kept: Ints, numbering: Ints, coordinates: Callable[[Ints], Ints], width: int
) -> Schedule:
    """`numbering` has the candidates. `kept` are coordinates, of which each column has `width`."""
    place = {term: i for i, term in enumerate(numbering.tolist())} if terms.contains else {}
    holds: dict[int, list[int] | slice] = {
        place[term]: [place[other] for other in inside if other in place]
        for term, inside in terms.contains.items()
        if term in place
    }
    return Schedule(kept, terms.split(coordinates(terms.columns(numbering)), numbering, width), holds)


@dataclass
class Planner:
    """`prepare` settles the terms of the start, and `follow` traces the path from there."""

    likelihood: Likelihood
    options: Options
    terms: Terms
    screened_out: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    notes: list[str] = field(default_factory=list)
    identified: bool = True
    is_overfitted: bool = False
    guide: _core.Cholesky | None = None

    @property
    def kept(self) -> Ints:
        return self.terms.present(self.likelihood.data.kept)

    @property
    def candidates(self) -> Ints:
        return other_than(self.terms.present(), np.append(self.kept, self.screened_out))

    def _parameters(self) -> int:
        columns = int(self.terms.sizes[self.kept].sum() + self.terms.sizes[self.candidates].sum())
        return (self.likelihood.has_intercept + columns) * self.likelihood.units.width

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

    def prepare(self) -> None:
        self.terms = self.terms.without(self.likelihood.matrix.constant)
        too_many = not self._is_identified() or self._parameters() > MOST_UNSCREENED
        if too_many or not isinstance(self.options.screen, str | bool):
            self._set_aside_repeats()
            self._screen()
        count = self._parameters()
        check_memory(
            MATRICES_AT_PEAK * count**2, f"a path with {count:,} parameters", "pass screen='auto' or a number"
        )
        self.identified = self._is_identified()
        self.guide = self._set_aside_aliased() if self.identified else None
        self.notes += aliasing_notes(self.likelihood.data, self.terms)
        data = self.likelihood.data
        crowded = data.family.variance.rows_per_parameter * self._parameters() > telling_rows(data)
        self.is_overfitted = crowded or len(self.screened_out) > 0

    def follow(self, runtime: Runtime, tol: float) -> tuple[Likelihood, Solution]:
        """Unless the start is overfitted, the likelihood that is returned holds its dispersion or shape."""
        walk = _Walk(self, self._schedule(), runtime, tol)
        free, runaway = walk.schedule.first.free, None
        cause = ""
        if not self.identified:
            cause = f"{len(free):,} parameters are too many for {self._rows:,} distinct rows"
        elif self.options.ridge in ("auto", 0):
            try:
                return walk.solve(None, None, self.guide)
            except NoMaximumError as error:
                runaway = Runaway.of(self.likelihood, free, error.reached)
                guesses = [*([runaway.direction] if runaway else []), error.direction, error.reached]
                walk.separated, cause = separation(self.likelihood, free, guesses)
            except _core.ConvergenceError as error:
                walk.separated, cause = separation(self.likelihood, free, [])
                if not walk.separated:
                    cause += f" ({error})"
        penalty, start = self._choose_ridge(cause, free)
        because = f", because {cause}" if self.options.ridge == "auto" else ""
        chosen = f"The path has a ridge of {penalty.ridge:.3g}, chosen by marginal likelihood{because}."
        if runaway is not None and walk.separated:
            with suppress(NoMaximumError, _core.ConvergenceError):
                return walk.solve(runaway.penalty(penalty), start, None, [f"{chosen} {_LOCAL}"])
        self.is_overfitted |= bool(walk.separated)
        notes = [chosen] if isinstance(self.options.ridge, str) else []
        guide = self.guide if start is None else None
        # A ridge that the user did not fix is raised, if the path is too extreme to follow with it.
        for _ in range(_MOST_RAISES if notes else 0):
            try:
                return walk.solve(penalty, start, guide, notes)
            except _core.ConvergenceError as error:
                penalty = penalty.with_ridge(10 * penalty.ridge)
                notes.append(f"The ridge was raised to {penalty.ridge:.3g}, because {error}.")
        return walk.solve(penalty, start, guide, notes)

    @property
    def numbering(self) -> Ints:
        """The candidates, each after those that it contains."""
        return np.concatenate([np.zeros(0, np.intp), *self.terms.stages(self.candidates)[::-1]])

    def _schedule(self) -> Schedule:
        likelihood, kept = self.likelihood, self.terms.columns(self.kept)
        coordinates = partial(likelihood.coordinates, intercept=False)
        return schedule_of(
            self.terms, likelihood.coordinates(kept), self.numbering, coordinates, likelihood.units.width
        )

    def _set_aside_repeats(self) -> None:
        matrix = self.likelihood.matrix
        self.terms = self.terms.without(aliased_within_terms(matrix, self.terms))
        columns = self.terms.columns(np.append(self.kept, self.candidates))
        self.terms = self.terms.without(proportional_columns(matrix, columns))

    def _set_aside_aliased(self) -> _core.Cholesky | None:
        """Returns the factor that the test made, if it found nothing."""
        free, width = self._schedule().first.free, self.likelihood.units.width
        factor = self.likelihood.rank_factor(free, near_data=self.options.ridge != "evidence")
        self.terms = self.terms.without(np.unique(free[factor.dependent] // width - 1))
        return None if factor.dependent else factor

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
            limit = f"too many for {self._rows:,} distinct rows"
            limit = f"over {MOST_UNSCREENED:,}" if self._is_identified() else limit
            reason = f"because {count:,} parameters are {limit}"
        if len(candidates) == 0 or (most_terms >= len(candidates) and most_columns >= count):
            return
        penalty = penalty_of(self.likelihood, self.terms, self.terms.present())
        chosen = screen_terms(
            self.likelihood, self.terms, self.kept, candidates, penalty, most_terms, most_columns
        )
        self.screened_out = other_than(candidates, chosen)
        self.notes.append(f"A lasso screen kept {len(chosen):,} of {len(candidates):,} terms, {reason}.")

    def _choose_ridge(self, cause: str, free: Ints) -> tuple[Penalty, Floats | None]:
        """The penalty, and a theta near the start if one was found on the way."""
        ridge = self.options.ridge
        if ridge == 0:
            raise ValueError(f"{cause}; use ridge='auto'")
        penalty = penalty_of(self.likelihood, self.terms, np.append(self.kept, self.candidates))
        if not isinstance(ridge, str):
            return penalty.with_ridge(float(ridge)), None
        if self.guide is not None and not cause and is_large_and_tall(self.likelihood, free):
            return penalty.with_ridge(moment_ridge(self.likelihood, free, self.guide)), None
        estimate = evidence_fit(self.likelihood, free, penalty, _LEAST_RIDGE)
        assert estimate.penalty is not None
        return penalty.with_ridge(estimate.penalty.ridge), estimate.theta


@dataclass
class _Walk:
    """What stays the same while one ridge after another is tried."""

    planner: Planner
    schedule: Schedule
    runtime: Runtime
    tol: float
    separated: list[str] = field(default_factory=list)

    def solve(
        self,
        penalty: Penalty | None,
        start: Floats | None,
        guide: _core.Cholesky | None,
        notes: Sequence[str] = (),
    ) -> tuple[Likelihood, Solution]:
        planner, likelihood = self.planner, self.planner.likelihood
        if not planner.is_overfitted:
            theta = likelihood.null_theta if start is None else start
            likelihood, start = likelihood.with_fitted_nuisance(
                theta, self.schedule.first.free, penalty, self.tol, None if penalty else guide
            )
        return likelihood, Solution(
            *likelihood.trace(self.schedule, penalty, self.tol, self.runtime, guide, start),
            planner.terms,
            planner.kept,
            planner.numbering,
            planner.screened_out,
            penalty,
            planner.identified,
            self.separated,
            [*planner.notes, *notes],
            planner.is_overfitted,
        )

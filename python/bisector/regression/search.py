"""Selection by marginal likelihood."""

from __future__ import annotations

import numpy as np

from bisector._selection import Criterion, best_of
from bisector.regression.evidence import Quadratic, working_dispersion
from bisector.regression.likelihood import Estimate
from bisector.regression.refits import Refits


def select_by_evidence(refits: Refits, search: bool) -> tuple[Criterion, Estimate, list[str]]:
    solution, likelihood = refits.solution, refits.likelihood
    sizes = np.arange(solution.trace.steps, -1, -1)
    values, fits = np.full(len(sizes), np.nan), {}
    for step in sizes[:60].tolist() if len(sizes) <= 60 else range(len(sizes) - 60, len(sizes)):
        fit = fits[step] = refits.with_ridge(solution.terms_at(step))
        assert fit.penalty is not None
        quadratic = Quadratic(
            likelihood, fit.theta, fit.free, fit.penalty, working_dispersion(likelihood, fit) and 1.0
        )
        values[step] = quadratic.nested_scores(fit.penalty.ridge)[-1] + sizes[step] * np.log(
            len(solution.terms)
        )
    criterion = best_of("evidence", sizes, values)
    return criterion, fits[criterion.step], []

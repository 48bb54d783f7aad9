"""A regression's marginal likelihood, and its best ridge."""

from __future__ import annotations

import numpy as np

from bisector import _core
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.dispersion import score_dispersion
from bisector.models.regression.likelihood import Estimate, Likelihood
from bisector.models.regression.ridge import Penalty
from bisector.selection.laplace import Quadratic, misfit_of, settle_ridge


def working_dispersion(likelihood: Likelihood, theta: Floats, free: Ints, ridge: float) -> float | None:
    """Of a fit with this ridge. None where the marginal likelihood integrates it out."""
    parameters = len(free) / (1 + ridge / likelihood.null_information())
    return scaled_dispersion(likelihood, theta, min(parameters, len(likelihood.data.y) / 2))


def scaled_dispersion(likelihood: Likelihood, theta: Floats, parameters: float) -> float | None:
    """In the likelihood's units, and never under a known one."""
    family = likelihood.data.family
    if likelihood.profiles_dispersion or not family.variance.may_overdisperse(likelihood.data.y):
        return family.known_dispersion and 1.0
    found = score_dispersion(likelihood, theta, parameters) / likelihood.units.y_scale**2
    return max(found, 1e-12 if family.known_dispersion is None else 1.0)


def quadratic_at(
    likelihood: Likelihood,
    theta: Floats,
    free: Ints,
    penalty: Penalty,
    dispersion: float | None,
) -> Quadratic:
    width, inside = likelihood.units.width, penalty.within(free).with_ridge(1)
    is_identity = (inside.rows == inside.cols).all() and (inside.values == 1).all()
    return Quadratic(
        theta[free],
        likelihood.deviance(theta) / likelihood.units.y_scale**2,
        likelihood.gradient(theta, free),
        likelihood.information(theta, free),
        int((free < width).sum()),
        None if is_identity else inside.dense(free[free >= width]),
        likelihood.runtime,
        dispersion,
        likelihood.data.n * width,
    )


def laplace_score(likelihood: Likelihood, estimate: Estimate, dispersion: float | None) -> float:
    """-2 log marginal likelihood of a ridge fit, up to the same constant as Quadratic's."""
    penalty, width = estimate.penalty, likelihood.units.width
    assert penalty is not None
    penalised = estimate.free[estimate.free >= width]
    if (penalty.rows == penalty.cols).all():
        prior = np.log(penalty.ridge * penalty.values).sum()
    else:
        prior = _core.Cholesky(penalty.dense(penalised), likelihood.runtime).log_determinant
    squares = estimate.deviance / likelihood.units.y_scale**2 + penalty.at(estimate.theta)
    observations = likelihood.data.n * width - (len(estimate.free) - len(penalised))
    return float(misfit_of(squares, dispersion, observations) + estimate.factor.log_determinant - prior)


def is_large_and_tall(likelihood: Likelihood, free: Ints) -> bool:
    """Then a fit is costly, and the ridge changes it little."""
    return len(free) > 300 and len(likelihood.data.y) >= 5 * len(free)


def moment_ridge(likelihood: Likelihood, free: Ints, guide: _core.Cholesky) -> float:
    """The ridge whose prior expects the score statistic that the data have. `guide` is the rank factor."""
    null, scale = likelihood.null_theta, likelihood.null_information()
    gradient = likelihood.gradient(null, free)
    explained = float((gradient * guide.solve(gradient[:, None], likelihood.runtime)[:, 0]).sum())
    dispersion = 1.0
    if likelihood.data.family.known_dispersion is None:
        total = likelihood.deviance(null) / likelihood.units.y_scale**2
        dispersion = max(total - explained, 1e-9 * total, 1e-300) / max(
            1.0, likelihood.data.n * likelihood.units.width - len(free)
        )
    return float(f"{scale / max(explained / (dispersion * len(free)) - 1, 0.1):.2g}")


def evidence_fit(
    likelihood: Likelihood,
    free: Ints,
    penalty: Penalty,
    least: float,
    guess: float | None = None,
    start: Floats | None = None,
) -> Estimate:
    scale = likelihood.null_information()
    least *= min(1, scale)  # which for some families depends on the units of y
    ridge, penalty = max(least, float(f"{guess or 0.05 * scale:.2g}")), penalty.within(free)
    if len(penalty.values) == 0:
        return likelihood.fit(free, penalty.with_ridge(ridge), start, tolerance=1e-3)

    def fit(ridge: float) -> tuple[Estimate, Quadratic]:
        nonlocal start
        estimate = likelihood.fit(free, penalty.with_ridge(ridge), start, tolerance=1e-3)
        start = estimate.theta
        return estimate, quadratic_at(
            likelihood, start, free, penalty, working_dispersion(likelihood, start, free, ridge)
        )

    return settle_ridge(fit, ridge, least, 10 * scale * max(1, len(free) / likelihood.data.n))

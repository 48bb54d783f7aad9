"""Link functions, by name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from bisector import _core
from bisector.foundations.validation import Floats


def exp(eta: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(eta)


@dataclass(frozen=True)
class BinaryLink:
    """In logarithms, so that neither tail loses its digits."""

    predictor: Callable[[Floats], Floats]
    log_success: Callable[[Floats], Floats]
    log_failure: Callable[[Floats], Floats]
    log_slope: Callable[[Floats], Floats]
    kernel: Callable[[], _core.Family]
    ratio_name: str | None


def _log_expit(eta: Floats) -> Floats:
    return np.minimum(eta, 0) - np.log1p(np.exp(-np.abs(eta)))


def _log_normal_cdf(eta: Floats) -> Floats:
    from scipy.special import log_ndtr

    return log_ndtr(eta)


def _hazard(eta: Floats) -> Floats:
    return np.exp(np.clip(eta, -300, 300))


BINARY_LINKS = {
    "logit": BinaryLink(
        lambda mean: np.log(mean) - np.log1p(-mean),
        _log_expit,
        lambda eta: _log_expit(-eta),
        lambda eta: _log_expit(eta) + _log_expit(-eta),
        _core.logistic_family,
        "odds ratio",
    ),
    "probit": BinaryLink(
        np.vectorize(NormalDist().inv_cdf),
        _log_normal_cdf,
        lambda eta: _log_normal_cdf(-eta),
        lambda eta: -(eta**2 + np.log(2 * np.pi)) / 2,
        _core.probit_family,
        None,
    ),
    "cloglog": BinaryLink(
        lambda mean: np.log(-np.log1p(-mean)),
        lambda eta: np.log(-np.expm1(-_hazard(eta))) + np.minimum(eta + 300, 0),
        lambda eta: -_hazard(eta),
        lambda eta: eta - _hazard(eta),
        _core.cloglog_family,
        "hazard ratio",
    ),
}

# The linear predictor is the mean to this power; 0 stands for the logarithm.
POWER_LINKS = {"log": 0.0, "inverse": -1.0, "inverse_squared": -2.0}

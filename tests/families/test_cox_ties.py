"""Survival times that differ only by rounding."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.duration.hazard_regression import PHReg

from bisector import BisectorRegressor, glm_path

RNG = np.random.default_rng(3)
X = RNG.normal(size=(150, 2))
TENTHS = np.floor(3 * RNG.exponential(np.exp(-X[:, 0])))
EVENTS = RNG.random(150) < 0.8
ENTRY = RNG.uniform(1990, 2020, 150).round(1)
EXACT = TENTHS / 10
ROUNDED = (ENTRY + EXACT).round(1) - ENTRY


def fit(times, **options):
    return glm_path(X, np.c_[times, EVENTS], "cox", **options).select(size=2)


@pytest.mark.parametrize(
    "times",
    [ROUNDED, ROUNDED * 1e-12, ROUNDED * 3e7, EXACT + X[:, 1] - X[:, 1] * 0.1 * 10, TENTHS + 1.7e9],
    ids=["durations", "tiny", "huge", "about zero", "dates a second apart"],
)
def test_the_ties_are_those_of_the_exact_times(times):
    assert_allclose(fit(times).coef, PHReg(TENTHS, X, EVENTS, ties="efron").fit().params, rtol=1e-6)


def test_short_times_of_a_skewed_sample_stay_apart():
    times = np.exp(5 * (X[:, 0] + np.random.default_rng(0).normal(size=150)))
    assert_allclose(fit(times).coef, PHReg(times, X, EVENTS).fit().params, rtol=1e-6)


def test_scores_and_baselines_see_the_ties_and_y_is_not_changed():
    assert len(set(ROUNDED)) > len(set(EXACT))
    y = np.c_[ROUNDED, EVENTS]
    estimator = BisectorRegressor("cox").fit(X, y)
    assert estimator.score(X, y) == pytest.approx(estimator.score(X, np.c_[EXACT, EVENTS]))
    assert_allclose(fit(ROUNDED).baseline, fit(EXACT).baseline)
    assert_array_equal(y[:, 0], ROUNDED)


def test_a_missing_time_stays_missing():
    times = np.r_[np.nan, ROUNDED[1:]]
    expected = PHReg(TENTHS[1:], X[1:], EVENTS[1:], ties="efron").fit().params
    assert_allclose(fit(times, missing="drop").coef, expected, rtol=1e-6)

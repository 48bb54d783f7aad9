"""Awkward potentials and statistics."""

import itertools
import signal

import numpy as np
import pytest
import reference
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from regression_cases import literal_path, problem

from bisector import ConvergenceError, potential_path

X, Y = problem("binomial")
FLAG = np.arange(150) < 2


def glm(X, y, family="binomial"):
    return reference.GLM(np.column_stack([np.ones(len(X)), X]), y, family)


def path_of(model, **options):
    return potential_path(model.psi, model.statistic, model.start, keep=[0], **options)


def test_units_change_nothing():
    scales = np.array([1e9, 1e-9, 1, -3, 1])
    thetas, _, order, _ = literal_path(X, Y, "binomial")
    path = path_of(glm(X * scales, Y), tol=1e-7, n_samples=150)
    assert path.order == [term + 1 for term in order]
    assert_allclose(path.theta * np.r_[1, scales], thetas, atol=1e-6)
    model = path.select()
    fit = sm.Logit(Y, sm.add_constant(X)[:, model.support]).fit(disp=0)
    assert_allclose(model.to_frame()["std_error"] * np.abs(np.r_[1, scales])[model.support], fit.bse, 1e-6)


def test_types_and_layouts_change_nothing(tmp_path):
    statistic = np.array([3.0, -1, 2])
    np.save(tmp_path / "statistic.npy", statistic)
    forms = [statistic.astype(np.float32), statistic.astype(np.int8), statistic.repeat(2)[::2]]
    for given in [*forms, np.load(tmp_path / "statistic.npy", "r")]:
        start = np.zeros(3, given.dtype)
        path = potential_path(lambda t: (t @ t / 2, list(t), np.eye(3, dtype=bool)), given, start)
        assert_allclose(path.theta, [[3, -1, 2], [2, 0, 1], [1, 0, 0], [0, 0, 0]], atol=1e-6)
        assert_array_equal([given, start], [[3, -1, 2], [0, 0, 0]])


@pytest.mark.parametrize(
    ("statistic", "start", "message"),
    [
        ([1, np.nan], [0, 0], "statistic .*row 1"),
        ([1, 1], [np.inf, 0], "start .*row 0"),
        ([1, 1, 1], [0, 0], "one entry per coordinate"),
        ([], [], "one entry per coordinate"),
    ],
)
def test_bad_input_is_named(statistic, start, message):
    with pytest.raises(ValueError, match=message):
        potential_path(lambda t: (t @ t / 2, t, np.eye(2)), statistic, start)


@pytest.mark.parametrize("extra", [X[:, 0], -X[:, 1], X[:, 0] + X[:, 2], np.full(150, 0.1), np.zeros(150)])
def test_a_redundant_coordinate_is_named(extra):
    with pytest.raises(ValueError, match="extra"):
        path_of(glm(np.column_stack([X, extra]), Y), names=[*"1abcde", "extra"])


@pytest.mark.parametrize("threads", [1, 3])
def test_of_tied_terms_the_lowest_index_leaves_first(threads):
    balanced = np.array(list(itertools.product([-1.0, 1.0], repeat=5)))
    path = path_of(glm(balanced, np.exp(0.3 * balanced.sum(axis=1)), "poisson"), n_threads=threads)
    assert path.order == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("model", "culprits"),
    [
        (glm(np.column_stack([X, FLAG]), np.where(FLAG, 1, Y)), "6"),
        (glm(np.column_stack([X, FLAG - X[:, 0]]), np.where(FLAG, 0, Y)), "1, 6"),
        (glm(X, 0 * Y, "poisson"), "0"),
        (glm(X, 0 * Y + 1), "0.*"),
    ],
)
def test_the_direction_of_a_separation_is_named(model, culprits):
    with pytest.raises(ValueError, match=f"keeps rising along {culprits};"):
        path_of(model)


def test_extreme_probabilities_raise_no_alarm():
    far, y = X.copy(), Y.copy()
    far[:2, 0], y[:2] = [2000, -2000], [1, 0]
    expected = sm.Logit(Y[2:], sm.add_constant(X[2:])).fit(disp=0).params
    assert_allclose(path_of(glm(far, y)).theta[0], expected, atol=1e-5)


def test_log_means_from_minus_15_to_20():
    rng = np.random.default_rng(0)
    wide = np.column_stack([np.linspace(-15, 20, 200), rng.standard_normal((200, 3))])
    path = path_of(glm(wide, rng.poisson(np.exp(wide[:, 0])), "poisson"))
    assert path.order[-1] == 1
    assert_allclose(path.theta[0], [0, 1, 0, 0, 0], atol=1e-3)


def test_a_fit_that_cannot_converge_stops_and_says_so():
    def kinked(theta):  # The maximum is on the kink, where the gradient never vanishes.
        return (
            theta @ theta / 2 + 9 * np.abs(theta - 1).sum(),
            theta + 9 * np.where(theta > 1, 1, -1),
            np.eye(2),
        )

    with pytest.raises(ConvergenceError):
        potential_path(kinked, [3, 2], [0, 0])


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_inside_the_potential_is_not_swallowed(threads):
    model, calls = glm(*problem("binomial", p=30)), itertools.count()

    def potential(theta):
        if next(calls) == 20:
            signal.raise_signal(signal.SIGINT)
        return model.psi(theta)

    with pytest.raises(KeyboardInterrupt):
        potential_path(potential, model.statistic, model.start, tol=1e-9, n_threads=threads)
    assert next(calls) < 40

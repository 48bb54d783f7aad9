import pickle

import numpy as np
import pytest
from design_reference import all_points, common_beta, judge, plain_judge, regressors, terms
from numpy.testing import assert_allclose, assert_array_equal

from bisector.design import RaschModel, rasch_poisson

# Computed by REX and by a multiplicative algorithm. The weights are per point, by its number of rules.
TABLE = [
    (2, 1, [1 / 2], [0.315496, 0.295207, 0.094091], -4.64839796),
    (3, 1, [1 / 3], [1 / 4, 1 / 4], -8.84101431),
    (3, 1, [1 / 2], [0.223541, 0.205030, 0.053789], -7.55122029),
    (3, 2, [1 / 2, 3 / 4], [0.141606, 0.140333, 0.135906, 0.029676], -20.70180118),
    (4, 2, [1 / 2, 4 / 5], [0.087694, 0.085196, 0.079344, 0.023865], -38.62313095),
    (4, 2, [1 / 14, 2], [0.090627, 0.089124, 0.087735, 0, 0.026468], -64.39445398),
    (10, 1, [1 / 2], [0.051164, 0.062547, 0.007186], -32.93456433),
    (7, 1, [11 / 13], [1 / 8, 0, 0, 1 / 40], -13.78756045),
]


@pytest.mark.parametrize(("k", "order", "mu", "weights", "log_det"), TABLE)
def test_known_optima(k, order, mu, weights, log_det):
    design = rasch_poisson(k, order, common_beta(k, order, *mu), efficiency=1 - 1e-10)
    assert design.log_det == pytest.approx(log_det, abs=1e-8)
    points = all_points(k)
    expected = np.pad(weights, (0, k))[points.sum(axis=1)]
    # The weights need not be unique, but the information is.
    assert_allclose(design.information(), design.model.information(points, expected), atol=2e-5)
    if k <= 2 * order:
        assert_allclose(design.weights, np.take(weights, design.points.sum(axis=1)), atol=1e-6)


@pytest.mark.parametrize("scale", [0, 0.3, 3, 30, 200])
@pytest.mark.parametrize(("k", "order"), [(1, 1), (3, 0), (3, 3), (6, 1), (5, 2)])
def test_the_certificate_is_right_at_any_scale(k, order, scale):
    beta = scale * np.random.default_rng(k).normal(size=len(terms(k, order)))
    design = rasch_poisson(k, order, beta)
    log_det, variances = judge(order, beta, design.points, design.weights)
    assert design.log_det == pytest.approx(log_det, abs=1e-9)
    assert design.efficiency_bound == pytest.approx(1 / variances.max(), abs=1e-11)
    assert design.efficiency_bound >= 0.999999
    assert design.weights.min() > 0
    assert design.weights.sum() == pytest.approx(1, abs=1e-14)


@pytest.mark.parametrize("spread", [0, 0.2])
def test_twelve_rules_with_interactions(spread):
    beta = common_beta(12, 2, np.exp(-0.3), np.exp(-0.05))
    beta *= 1 + spread * np.random.default_rng(0).uniform(-1, 1, len(beta))
    design, serial = (rasch_poisson(12, 2, beta, n_threads=threads) for threads in (3, 1))
    F = regressors(all_points(12), 2)
    expected = plain_judge(F, np.exp(F @ beta), design.model.masks(design.points), design.weights)
    assert_allclose([design.log_det, design.efficiency_bound], expected, rtol=1e-11)
    assert design.efficiency_bound >= 0.999999
    assert_array_equal(design.weights, serial.weights)


def test_coefficients_far_past_overflow():
    design = rasch_poisson(3, 1, [5000, 1e4, -1e4, -2e3])
    assert design.points.tolist() == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 0, 1]]
    assert design.log_det == pytest.approx(5000 + 15_000 + 5000 + 13_000 - 4 * np.log(4))
    assert design.exact(8)["runs"].tolist() == [2, 2, 2, 2]
    with pytest.raises(ValueError, match="too large"):
        design.information()


def test_efficiency_of_a_users_design():
    beta = common_beta(3, 1, 0.5)
    design, points = rasch_poisson(3, 1, beta, names=["a", "b", "c"]), all_points(3)
    runs = np.arange(1, 9)
    expected = np.exp((judge(1, beta, points, runs / 36)[0] - design.log_det) / 4)
    assert design.efficiency(points, runs) == pytest.approx(expected)
    assert design.efficiency(points.repeat(runs, axis=0)) == pytest.approx(expected)
    assert design.efficiency(design.to_frame().iloc[:, ::-1], design.weights) == pytest.approx(1)
    assert design.efficiency(points[:4]) == 0
    for weights in [-runs, 0 * runs, runs[1:]]:
        with pytest.raises(ValueError, match="weights"):
            design.efficiency(points, weights)
    with pytest.raises(ValueError, match="0 or 1"):
        design.efficiency(2 * points)


def test_result_is_plain_data():
    beta = common_beta(3, 1, 1 / 3)
    design = pickle.loads(pickle.dumps(rasch_poisson(3, 1, beta, names=["weight", "b", "c"])))
    assert list(design.to_frame()) == ["weight", "b", "c", "weight_"]
    assert "4 points for 4 parameters" in repr(design)
    assert RaschModel(3, 2).terms[3:6] == [("x3",), ("x1", "x2"), ("x1", "x3")]


def test_progress_is_reported_and_can_stop_the_search():
    reports = []
    rasch_poisson(4, 1, common_beta(4, 1, 0.5), progress=lambda *report: reports.append(report))
    assert reports[-1][0] == reports[-1][1] > 0

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rasch_poisson(18, 2, common_beta(18, 2, 0.7, 0.95), progress=interrupt)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 0, [0]), "k must"),
        ((40, 1, np.zeros(41)), "k must"),
        ((2.0, 1, [0, 0, 0]), "k must"),
        ((2, 3, [0] * 4), "order must"),
        ((20, 10, [0]), "over the limit"),
        ((2, 1, [0, 0]), "need 3"),
        ((2, 1, [0, np.nan, 0]), "beta"),
        ((2, 1, [0, 1e300, 0]), "log scale"),
        ((2, 1, [0, 0, 0], 1.0), "efficiency"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rasch_poisson(*arguments)

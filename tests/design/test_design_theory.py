import itertools

import numpy as np
import pytest
from design_reference import all_points, common_beta, judge, regressors, terms
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls

from bisector import design

FANO_LINES = ["", "124", "235", "346", "457", "156", "267", "137"]
FANO = np.array([[str(rule) in line for rule in range(1, 8)] for line in FANO_LINES], dtype=int)


@pytest.mark.parametrize("scale", [1, 40])
@pytest.mark.parametrize(("k", "order"), [(3, 0), (5, 1), (5, 2), (5, 3)])
def test_corner_inequalities_are_the_variances(k, order, scale):
    beta = scale * np.random.default_rng(order).normal(size=len(terms(k, order)))
    system, corner = design.corner_inequalities(k, order, beta), design.corner_design(k, order, beta)
    log_det, variances = judge(order, beta, corner.points, corner.weights)
    assert_allclose(system.log_values, np.log(variances[all_points(k).sum(axis=1) > order]), atol=1e-11)
    assert corner.log_det == pytest.approx(log_det)
    assert corner.efficiency_bound == pytest.approx(1 / variances.max(), rel=1e-9, abs=0)
    general = design.saturated_inequalities(k, order, beta, corner.points[::-1])
    assert_allclose(general.log_values, system.log_values, atol=1e-11)


def test_every_subset_of_a_term_divides_out():
    (row,) = design.corner_inequalities(3, 2, common_beta(3, 2, 1 / 2, 3 / 4)).to_frame().itertuples()
    assert (row.value, row.status) == (pytest.approx(621 / 512), "violated")


def test_the_smallest_sets_are_not_enough():
    system = design.corner_inequalities(4, 2, common_beta(4, 2, 1 / 14, 2))
    frame = system.to_frame()
    assert_allclose(frame["value"], [3284 / 2401] + 4 * [337 / 343])
    assert frame["status"].tolist() == ["violated"] + 4 * ["slack"]
    assert not system.optimal
    assert "1 are violated" in repr(system)


def test_the_text_of_an_inequality_evaluates_to_its_value():
    beta = np.random.default_rng(0).normal(size=8)
    frame = design.saturated_inequalities(7, 1, beta, FANO).to_frame()
    names = {"mu": np.exp(beta)} | {f"x{rule}": rule for rule in range(1, 8)}
    assert_allclose([eval(text.removesuffix("<= 1"), names) for text in frame["inequality"]], frame["value"])


def test_a_binding_inequality():
    system = design.corner_inequalities(2, 1, np.log([1, 1 / 2, 1 / 3]), names=["a", "b"])
    (row,) = system.to_frame().itertuples()
    assert (row.point, row.status) == ("{a,b}", "binding")
    assert row.inequality == "mu[a]*mu[b] + mu[b] + mu[a] <= 1"
    assert system.optimal


@pytest.mark.parametrize(
    ("mu", "optimal"), [(0.844, False), (0.8448, True), (11 / 13, True), (0.8482, True), (0.849, False)]
)
def test_the_fano_design_is_optimal_at_negative_beta(mu, optimal):
    assert design.saturated_inequalities(7, 1, common_beta(7, 1, mu), FANO).optimal == optimal


def test_search_finds_all_thirty_fano_planes():
    found = design.optimal_saturated_designs(7, 1, common_beta(7, 1, 11 / 13))
    assert len(found) == 30
    assert sorted(FANO.tolist()) in [sorted(each.points.tolist()) for each in found]
    assert_allclose([each.log_det for each in found], -13.78756045)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_search_equals_enumeration(order):
    F, hits = regressors(all_points(3), order), 0
    p = F.shape[1]
    supports = [list(s) for s in itertools.combinations(range(8), p) if abs(np.linalg.det(F[list(s)])) > 0.5]
    for beta in [np.zeros(p), *np.random.default_rng(0).normal(scale=2, size=(25, p))]:
        G = F * np.exp(F @ beta / 2)[:, None]
        expected = [s for s in supports if np.square(G @ np.linalg.inv(G[s])).sum(axis=1).max() < 1 + 1e-9]
        found = design.optimal_saturated_designs(3, order, beta)
        assert [sorted(each.model.masks(each.points)) for each in found] == expected
        hits += len(found)
    assert hits > 5


def test_saturated_design_must_have_full_rank_and_size():
    with pytest.raises(ValueError, match="singular"):
        design.saturated_inequalities(3, 1, np.zeros(4), all_points(3)[:4])
    with pytest.raises(ValueError, match="has 4 points, not 8"):
        design.saturated_inequalities(3, 1, np.zeros(4), all_points(3))


@pytest.mark.parametrize(("first", "second"), list(itertools.product([-2.0, 0.4], [-1, 1])))
def test_two_rule_boundaries(first, second):
    boundary = second * np.arcsinh(1 / abs(np.sinh(first)))
    outside, inside = (
        design.rasch_poisson(2, 1, [0, first, boundary * f], 1 - 1e-11) for f in (1.001, 0.999)
    )
    assert_allclose(outside.weights, 3 * [1 / 3])
    assert [int(first < 0), int(second < 0)] not in outside.points.tolist()
    constant = np.exp(inside.points @ inside.model.beta[1:]) * inside.weights * (1 - 3 * inside.weights)
    assert_allclose(constant, 4 * [constant[0]], rtol=1e-5)
    on_it = design.saturated_inequalities(2, 1, [0, first, boundary], outside.points)
    assert on_it.to_frame()["status"].tolist() == ["binding"]


def test_map_of_two_rules_has_five_regions():
    found = design.optimality_map(x_values=np.linspace(-3, 3, 30), y_values=np.linspace(-2, 4, 21))
    a, b = np.meshgrid(np.exp(found.x_values), np.exp(found.y_values))
    omitted = [1 + a + b <= a * b, 1 + a + a * b <= b, 1 + b + a * b <= a, a + b + a * b <= 1]
    assert_array_equal(~found.supports[found.regions], np.stack(omitted, axis=-1))
    assert sorted(found.to_frame()["saturated"]) == [False, True, True, True, True]
    legend = found.plot(Figure().subplots()).get_legend()
    assert "all but {x1,x2} (saturated)" in [text.get_text() for text in legend.texts]
    with pytest.raises(ValueError, match="different"):
        design.optimality_map(x=1, y=[1, 2])


def test_vertices_span_the_information_and_none_is_a_mixture():
    beta = np.random.default_rng(0).normal(scale=0.3, size=4)
    vertices, best = design.information_vertices(3, 1, beta), design.rasch_poisson(3, 1, beta)
    assert_allclose(
        np.tensordot(best.weights, vertices[best.model.masks(best.points)], 1), best.information()
    )
    flat = vertices.reshape(8, -1)
    assert min(nnls(np.delete(flat, x, axis=0).T, flat[x])[1] for x in range(8)) > 0.01


@pytest.mark.parametrize(("k", "order", "count"), [(2, 1, 1), (3, 1, 9), (4, 1, 55), (4, 3, 1), (3, 3, 0)])
def test_binomials_cut_out_the_model(k, order, count):
    equations, F = design.binomial_equations(k, order), regressors(all_points(k), order)
    exponents = np.zeros((count, 2**k))
    for row, equation in zip(exponents, equations, strict=True):
        for sign, side in [(1, equation.left), (-1, equation.right)]:
            row[[sum(2 ** (int(rule[1:]) - 1) for rule in point) for point in side]] += sign
    assert not (exponents @ F).any()
    assert np.linalg.matrix_rank(np.vstack([exponents, F.T])) == 2**k


def test_binomials_are_readable_or_refused():
    assert repr(design.binomial_equations(2, 1, names="ab")) == "[lambda{}*lambda{a,b} = lambda{a}*lambda{b}]"
    with pytest.raises(ValueError, match="closed form"):
        design.binomial_equations(5, 2)

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from design_reference import all_points, plain_judge, regressors
from numpy.testing import assert_allclose

import bisector
from bisector.design import d_optimal, rasch_poisson

GRID = np.linspace(0, 10, 101)


@pytest.mark.parametrize("intercept", [0, -3000, 3000])
def test_one_poisson_covariate(intercept):
    design = d_optimal(GRID, [intercept, -1])
    assert_allclose(design.points, [0, 2])
    assert_allclose(design.weights, [0.5, 0.5], atol=1e-6)
    assert design.log_det == pytest.approx(2 * intercept - 2, abs=1e-9)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1e9), (0, 1e-9), (1.7e9, 1)])
def test_units_do_not_matter(origin, unit):
    design = d_optimal(origin + unit * GRID, [origin / unit, -1 / unit])
    assert_allclose((design.points - origin) / unit, [0, 2], atol=1e-6)
    assert design.log_det == pytest.approx(2 * np.log(unit) - 2, abs=1e-5)


def test_logistic_design_is_at_the_known_logits():
    design = d_optimal(np.r_[-5000, np.arange(-4, 4, 0.001), 5000], [0, 1], "binomial", efficiency=1 - 1e-10)
    assert_allclose(np.abs(design.points), 1.5434, atol=1e-3)
    assert design.weights[design.points > 0].sum() == pytest.approx(0.5, abs=1e-4)


def test_cubic_design_is_at_the_legendre_roots():
    x = np.linspace(-1, 1, 20_001)
    design = d_optimal(np.column_stack([x, x**2, x**3]), np.zeros(4), "gaussian", efficiency=1 - 1e-10)
    near = np.abs(design.points[:, :1] - [-1, -(5**-0.5), 5**-0.5, 1]) < 2e-4
    assert_allclose(design.weights @ near, 0.25, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_certificate_on_random_candidates(seed, fit_intercept):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.standard_t(3, size=(3000, 2 + 4 * seed)))
    F = np.column_stack([np.ones(len(X)), X]) if fit_intercept else X.to_numpy()
    coef = generator.normal(scale=0.2, size=F.shape[1])
    design = d_optimal(X, coef, "binomial", fit_intercept=fit_intercept)
    expected = plain_judge(F, 0.25 / np.cosh(F @ coef / 2) ** 2, design.points.index, design.weights)
    assert_allclose([design.log_det, design.efficiency_bound], expected, rtol=1e-9)
    assert design.efficiency_bound >= 0.999999


def test_listed_candidates_agree_with_the_rasch_solver():
    beta = np.random.default_rng(0).normal(scale=0.3, size=29)
    listed = d_optimal(regressors(all_points(7), 2)[:, 1:], beta)
    assert listed.log_det == pytest.approx(rasch_poisson(7, 2, beta).log_det, abs=29e-6)


def test_frames_keep_their_names_through_reduction_and_rounding():
    cube = pd.DataFrame(itertools.product([-1, 0, 1], repeat=5), columns=list("abcde"))
    design = pickle.loads(pickle.dumps(d_optimal(cube, np.zeros(6), "gaussian")))
    assert len(design.reduce().points) <= 16
    exact = design.exact(8)
    assert exact.drop(columns="runs").equals(cube.loc[exact.index])
    assert exact.attrs["efficiency_bound"] == pytest.approx(1, abs=2e-6)
    assert design.efficiency(cube) == pytest.approx((2 / 3) ** (5 / 6), rel=1e-5)


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ({"a": GRID, "b": 1 - 2 * GRID}, "singular: column 'b'"),
        ({"a": 0 * GRID + 3, "b": GRID}, "singular: column 'a'"),
        (np.eye(2), "singular: 2 informative points"),
        (GRID, "3 coefficients, not 2"),
        ({"a": GRID, "b": np.nan * GRID}, "'b'"),
    ],
)
def test_bad_candidates(candidates, message):
    with pytest.raises(ValueError, match=message):
        d_optimal(candidates, [0, -1, 0.1])


def test_a_selected_model_serves_as_the_guess():
    generator = np.random.default_rng(0)
    pilot = pd.DataFrame({"dose": generator.uniform(0, 5, 400), "strain": generator.choice(["a", "b"], 400)})
    counts = generator.poisson(np.exp(3 - pilot["dose"] + 0.5 * (pilot["strain"] == "b")))
    model = bisector.glm_path(pilot, counts, "poisson").select()
    grid = pd.DataFrame(itertools.product(GRID, ["a", "b"]), columns=["dose", "strain"])
    design = d_optimal(grid, model)
    F = np.column_stack([np.ones(len(grid)), grid["dose"], grid["strain"] == "b"])
    expected = plain_judge(F, model.predict(grid), design.points.index, design.weights)
    assert_allclose([design.log_det, design.efficiency_bound], expected)
    assert design.run_sheet(12)["strain"].nunique() == 2
    with pytest.raises(ValueError, match=r"singular: column .*strain"):
        d_optimal(grid[grid["strain"] == "a"], model)


def test_an_offset_is_a_number_or_a_column():
    shifted = d_optimal({"exposure": -GRID / 2, "x": GRID}, [0, -0.5], offset="exposure")
    assert_allclose(shifted.exact(2)["x"], [0, 2])
    x = np.linspace(0, 3, 200)
    model = bisector.glm_path(x[:, None], np.round(np.exp(6 - x)), "poisson", offset=np.ones(200)).select()
    assert_allclose(d_optimal(GRID, model, offset=0).points, [0, 2])
    with pytest.raises(ValueError, match="offset"):
        d_optimal(GRID, model)

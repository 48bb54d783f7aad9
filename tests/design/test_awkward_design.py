"""Awkward candidates for a design."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bisector
from bisector.design import d_optimal

GRID = np.array(list(itertools.product(range(6), repeat=2)))


def test_types_and_layouts_change_nothing(tmp_path):
    """For Poisson counts, the optimum is the best corner and a step of 2 / |beta| along each axis."""
    np.save(tmp_path / "grid.npy", 1.0 * GRID)
    forms = [GRID.astype(np.float32), GRID.astype(np.uint8), np.asfortranarray(GRID), GRID.tolist()]
    for given in [*forms, GRID.repeat(2, axis=1)[:, ::2], np.load(tmp_path / "grid.npy", "r")]:
        assert_array_equal(d_optimal(given, [0, -1, -2]).exact(3), [[0, 0, 1], [0, 1, 1], [2, 0, 1]])
        assert_array_equal(given, GRID)
    assert_array_equal(d_optimal(GRID > 0, [0, -2, -2]).exact(3), [[0, 0, 1], [0, 1, 1], [1, 0, 1]])


@pytest.mark.parametrize(
    ("candidates", "guess", "message"),
    [
        (GRID[:0], [0, 1, 1], "no rows"),
        (np.where(GRID == 5, np.inf, GRID), [0, 1, 1], "column 1, row 5"),
        ({"a": [0, 1, 2], "b": pd.array([1, None, 0])}, [0, 1, 1], "column 'b', row 1"),
        ({"a": [0, 1, 2], "b": ["low", "high", "low"]}, [0, 1, 1], "column 'b' must hold real"),
        (GRID, [0, np.nan, 1], "guess .*row 1"),
    ],
)
def test_bad_input_is_named(candidates, guess, message):
    with pytest.raises(ValueError, match=message):
        d_optimal(candidates, guess)


def test_repeated_candidates_share_a_weight():
    design = d_optimal(GRID.repeat(3, axis=0), [0, -1, -2])
    assert_allclose(design.to_frame().groupby(["x0", "x1"])["weight"].sum(), 1 / 3, atol=1e-5)


def test_among_equally_good_sheets_the_thread_count_does_not_choose():
    cube = np.array(list(itertools.product([-1, 1], repeat=10)))
    sheets = [
        d_optimal(cube, np.zeros(11), "gaussian", n_threads=n).run_sheet(16, n_threads=n) for n in (1, 3)
    ]
    assert_array_equal(*sheets)


def test_log_means_from_minus_15_to_20():
    design = d_optimal(np.linspace(-15, 20, 351), [0, 1])
    assert_allclose(design.points, [18, 20])
    assert design.log_det == pytest.approx(38)


def test_a_models_coding_is_frozen():
    pilot = pd.DataFrame(itertools.product(range(6), "ab"), columns=["dose", "strain"])
    model = bisector.glm_path(pilot, np.exp(5.0 - pilot["dose"]), "poisson").select(size=2)
    turned = pilot.iloc[:, ::-1].astype({"strain": pd.CategoricalDtype(["b", "a"])})
    assert set(d_optimal(turned, model).exact(4)[["dose", "strain"]].itertuples(index=False)) == set(
        itertools.product([0, 2], "ab")
    )
    with pytest.raises(ValueError, match=r"'strain'.*'z'"):
        d_optimal(pilot.replace("b", "z"), model)

"""Sampling zeros, structural zeros, and counts of very different sizes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from table_reference import (
    LOGLIN,
    all_terms,
    classic,
    design,
    newton_step,
    proportional_fit,
    random_table,
    vanishing_cells,
)

from bisector import table_path

CORNERS = np.array([0, 3, 5, 2, 4, 6, 7, 0]).reshape(2, 2, 2)


def test_zeros_at_opposite_corners_are_detected():
    assert all(CORNERS.sum(axis).all() for axis in range(3))
    path = table_path(CORNERS, max_order=2)
    assert 0 < 8 * path.pseudo_count <= 0.0201 * CORNERS.sum()
    assert "no maximum likelihood estimate" in path.notes[0] and path.fitted(0).min() > 0
    model = path.model(0)
    assert_allclose(model.fitted_counts, CORNERS, atol=1e-6)
    assert np.isfinite(model.parameters["estimate"]).all() and "2 of the empty cells" in model.notes[1]
    with pytest.raises(ValueError, match=r"no maximum likelihood estimate.*A\[.\]:B.*pseudo_count"):
        table_path(CORNERS, max_order=2, pseudo_count=0)


def test_no_alarm_where_the_estimate_exists():
    one_corner = np.array([0, 3, 5, 2, 4, 6, 7, 1]).reshape(2, 2, 2)
    rare = np.array([0, 1, 1, 10**5, 1, 10**5, 10**5, 10**5]).reshape(2, 2, 2)
    for counts, order in [(one_corner, 2), (CORNERS + 1, None), (rare, 2)]:
        path = table_path(counts, max_order=order)
        assert path.pseudo_count == 0 and path.notes == []
    assert 0 < path.fitted(0)[0, 0, 0] < 1e-6


def test_a_pseudo_count_on_request_changes_the_path_but_not_the_refits():
    counts = random_table((3, 3), 60) + 1
    for asked in [0.5, "evidence"]:
        path = table_path(counts, pseudo_count=asked)
        assert path.pseudo_count > 0
        assert_allclose(path.fitted(0), counts + path.pseudo_count, rtol=1e-5)
        assert_allclose(path.model(0).fitted_counts, counts, rtol=1e-6)
        assert_allclose(path.model(0, refit=False).fitted_counts.sum(), counts.sum())


def test_titanic_without_crew_children():
    counts, factors = classic("Titanic")
    path = table_path(counts, factors=factors, structural_zeros={"Class": "Crew", "Age": "Child"})
    assert "not counted: Class[Crew]:Age[" in path.notes[0]
    # 28 cells can occur. The zeros take 1 two-way parameter, 2 three-way ones and 1 four-way one.
    for expected, df in zip(LOGLIN["TitanicWithoutCrewChildren"]["models"], [21, 10, 2, 0], strict=True):
        step = sum(len(term) > expected["order"] for term in path.order)
        model = path.model(step)
        assert_allclose(model.deviance, expected["G2"], atol=1e-6)
        assert model.df == df and model.n_parameters == path.n_parameters[step] == 28 - df
        assert not path.fitted(step)[3, :, 0].any() and not model.fitted_counts[3, :, 0].any()


def test_quasi_independence():
    diagonal = np.eye(4, dtype=bool)
    counts = random_table((4, 4), 400) * ~diagonal
    model = table_path(counts, structural_zeros=diagonal).model(-1)
    assert model.df == 5
    assert_allclose(model.fitted_counts, proportional_fit(counts, [(0,), (1,)], ~diagonal), rtol=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_sparse_tables_get_the_limit_of_the_mle(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(2, 4, rng.integers(3, 5)))
    counts = random_table(shape, 10 ** rng.uniform(1, 4), seed, spread=rng.choice([1, 4]))
    for level in range(3):
        counts[tuple(np.minimum(level, np.array(shape) - 1))] += 1  # every level occurs
    possible = (counts > 0) | (rng.random(shape) < rng.choice([0.5, 1]))
    order = int(rng.integers(2, 4))
    path = table_path(counts, max_order=order, structural_zeros=~possible)
    y = counts[possible]
    for step in {0, path.n_steps // 2}:
        model = path.model(step)
        X = design(shape, [(), *model.terms])[0][possible.ravel()]
        fitted = model.fitted_counts[possible]
        assert_allclose(X.T @ fitted, X.T @ y, rtol=1e-6, atol=1e-6)
        assert np.array_equal(fitted == 0, vanishing_cells(X, y))
        assert model.df == len(y) - np.linalg.matrix_rank(X)
        assert np.isfinite(np.log(path.fitted(step)[possible])).all()
    start = design(shape, all_terms(len(shape), order))[0][possible.ravel()]
    assert (path.pseudo_count > 0) == vanishing_cells(start, y).any()


@pytest.mark.parametrize("seed", range(8))
def test_log_means_from_minus_15_to_20(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(np.exp(rng.permutation(np.linspace(-15, 20, 36)))).reshape(3, 3, 4)
    path = table_path(counts)
    assert_allclose(path.fitted(0), counts + path.pseudo_count, rtol=1e-3)
    assert_allclose(path.model(-1).fitted_counts, proportional_fit(counts, [(0,), (1,), (2,)]), rtol=1e-5)
    assert np.isfinite(path.radius).all() and np.isfinite(path.select().deviance)


def test_a_fit_that_rounding_stops_is_not_taken_for_an_estimate():
    path = table_path([[0, 1], [250, 0]], structural_zeros=[[False, False], [False, True]])
    assert path.pseudo_count > 0 and path.model(0).fitted_counts[0, 0] == 0


@pytest.mark.parametrize("large", [1e8, 1e11, 1e14])
def test_counts_of_one_are_refitted_beside_huge_ones(large):
    counts = np.array([1, 2, large, 3, 1, 2 * large, 2, large, large, 1, 0, large]).reshape(2, 3, 2)
    X = design(counts.shape, all_terms(3, 2))[0]
    path = table_path(counts, max_order=2)
    fitted = path.model(0).fitted_counts.ravel()
    assert fitted.all() and np.abs(newton_step(X, counts.ravel(), fitted)).max() < 1e-6
    assert np.isfinite(path.select("evidence").deviance)


def test_standard_errors_beside_huge_counts_are_woolfs():
    counts = np.array([[2, 3e14], [1e14, 5]])
    last = table_path(counts).model(0).parameters.iloc[-1]
    assert last["estimate"] == pytest.approx(np.log(2 * 5 / 3e28), rel=1e-9)
    assert last["std_error"] == pytest.approx(np.sqrt(1 / 2 + 1 / 5))


@pytest.mark.parametrize("shape", [(3, 3), (4, 4), (3, 6), (6, 6)])
@pytest.mark.parametrize("count", [4, 100, 10**5])
def test_a_factor_that_is_the_sum_of_two_others(shape, count):
    """Without the three-way term, the cells far from that plane have means below 1e-16."""
    first, second = np.indices(shape)
    counts = np.zeros((*shape, sum(shape) - 1))
    counts[first, second, first + second] = count
    path = table_path(counts)
    assert_allclose(path.model(1).fitted_counts, counts, rtol=1e-6)
    assert_allclose(path.fitted(1).sum(axis=0), (counts + path.pseudo_count).sum(axis=0), rtol=1e-3)

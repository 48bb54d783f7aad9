"""The path of a table, against its literal definition and R's loglin."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from table_reference import (
    LOGLIN,
    all_terms,
    classic,
    design,
    deviance,
    literal_path,
    proportional_fit,
    random_table,
)

from bisector import _core, table_path
from bisector.foundations.runtime import Runtime


def log_fitted(path):
    return np.log([path.fitted(step).ravel() for step in range(path.n_steps + 1)])


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(2, 3), (3, 1, 4, 2), (5, 2, 2, 3, 3), (2,) * 12, (3, 70, 11)])
def test_the_core_agrees_with_a_design_matrix(shape):
    rng, runtime = np.random.default_rng(0), Runtime(1)
    cells = np.indices(shape).reshape(len(shape), -1).T
    low = np.flatnonzero((cells > 0).sum(axis=1) <= 3)
    parameters = rng.permutation(low)[:60]
    X = np.array([((cell == 0) | (cell == cells)).all(axis=1) for cell in cells[parameters]], float).T
    possible = rng.random(len(cells)) < 0.8
    counts = rng.poisson(2, len(cells)) * possible
    model = _core.LogLinear(shape, parameters, counts, np.flatnonzero(~possible))
    theta, move = 0.2 * rng.standard_normal((2, len(parameters)))
    before, after = np.exp(X @ theta) * possible, np.exp(X @ (theta + move)) * possible
    everything = np.arange(len(theta))
    assert_allclose(model.information(theta, everything, runtime), X.T @ (before[:, None] * X))
    value, gradient = model.change(theta, everything, move[:, None], everything, runtime)
    assert_allclose(value, after.sum() - before.sum() - counts @ X @ move)
    assert_allclose(gradient[:, 0], X.T @ (after - counts), atol=1e-9)


@pytest.mark.parametrize(
    ("counts", "order", "by", "keep", "pseudo_count"),
    [
        (classic("HairEyeColor")[0], 3, "term", [], 0),
        (classic("UCBAdmissions")[0], 3, "parameter", [], 0),
        (classic("UCBAdmissions")[0], 3, "term", [(1, 2)], 0),
        (random_table((2, 3, 2, 3), 40), 3, "term", [], 0.1),
        (random_table((2,) * 5, 3000, spread=0.2), 4, "term", [], 0),
    ],
)
def test_path_is_the_literal_one(counts, order, by, keep, pseudo_count):
    exact, errors, radii = literal_path(counts + pseudo_count, order, by, keep)
    for tol, bound in [(1e-3, 1e-3), (1e-8, 1e-6)]:
        path = table_path(counts, max_order=order, by=by, keep=keep, pseudo_count=pseudo_count, tol=tol)
        assert (abs(log_fitted(path) - exact) / errors).max() <= bound
    assert_allclose(path.radius, radii, atol=1e-5)


def test_path_with_structural_zeros_is_the_literal_one():
    possible = np.ones((3, 3, 2), bool)
    possible[2, 2] = False
    counts = random_table(possible.shape, 500) * possible
    exact, errors, _ = literal_path(counts, 3, possible=possible)
    path = table_path(counts, structural_zeros=~possible)
    fitted = np.array([path.fitted(step) for step in range(path.n_steps + 1)])
    assert path.pseudo_count == 0 and not fitted[:, ~possible].any()
    assert (abs(np.log(fitted[:, possible]) - exact) / errors).max() <= 1e-3


def test_tol_holds_for_the_cells_of_a_large_sparse_table():
    counts = random_table((2,) * 7, 300, spread=1.5)
    path, tight = table_path(counts), table_path(counts, tol=1e-7)
    errors = 1 / np.sqrt(counts.ravel() + path.pseudo_count)  # those of the saturated model
    assert (abs(log_fitted(path) - log_fitted(tight)) / errors).max() <= 1e-3


@pytest.mark.parametrize("name", ["HairEyeColor", "UCBAdmissions", "Titanic"])
def test_each_stage_ends_with_the_fit_of_loglin(name):
    counts, factors = classic(name)
    path = table_path(counts, factors=factors)
    for expected in LOGLIN[name]["models"]:
        step = sum(len(term) > expected["order"] for term in path.order)
        model = path.model(step)
        assert_allclose([model.deviance, model.pearson], [expected["G2"], expected["X2"]], atol=1e-6)
        assert model.df == expected["df"]
        if path.pseudo_count == 0:
            assert_allclose(deviance(counts, path.fitted(step)), expected["G2"], atol=1e-6)


def test_lower_margins_match_the_data_at_and_between_steps():
    counts = random_table((3, 2, 4, 2), 2000)
    path = table_path(counts, max_order=3)
    X = design(counts.shape, all_terms(4, 2))[0]
    for step in [0, 0.5, 1, 2.25, 3]:
        assert_allclose(X.T @ path.fitted(step).ravel(), X.T @ counts.ravel(), rtol=1e-5)
    misfits = [deviance(counts, path.fitted(step)) for step in [2, 2.25, 2.75, 3]]
    assert (np.diff(misfits) > 0).all()


def test_by_term_the_order_of_levels_and_factors_does_not_matter():
    counts = random_table((3, 4, 2), 800)
    path, other = table_path(counts, tol=1e-7), table_path(counts[::-1, [2, 0, 3, 1]].T, tol=1e-7)
    assert [tuple(sorted(2 - axis for axis in term)) for term in other.order] == path.order
    assert_allclose(other.radius, path.radius, rtol=1e-5)


@pytest.mark.parametrize("keep", [[(0, 1, 3)], (3, 1, 0), "ABD", ["A:B:D"], [["A", "B", -1]]])
def test_keep_protects_a_term_and_all_that_it_contains(keep):
    counts = random_table((2, 3, 2, 2), 900)
    path = table_path(counts, max_order=2, keep=keep)
    assert sorted(path.order) == [(0, 2), (1, 2), (2, 3)]
    assert_allclose(path.fitted(1).sum(axis=2), counts.sum(axis=2), rtol=1e-5)
    assert_allclose(path.fitted(-1), proportional_fit(counts, [(0, 1, 3), (2,)]), rtol=1e-5)
    assert path.model(-1).generating_class == "[ABD][C]"


def test_a_path_may_have_no_steps():
    counts = random_table((3, 4), 200)
    for path in table_path(counts, max_order=1), table_path(counts, keep=[(0, 1)]):
        assert path.order == [] and path.select().step == 0 and len(path.to_frame()) == 1


@pytest.mark.parametrize("n_threads", [1, 3])
def test_the_lowest_of_tied_terms_leaves_first(n_threads):
    agreeing = np.indices((2,) * 4).sum(axis=0)
    path = table_path(np.array([60, 20, 10, 20, 60])[agreeing], max_order=2, n_threads=n_threads)
    assert path.order == all_terms(4, 2)[5:]


def test_threads_and_pickling_change_nothing():
    counts = random_table((2,) * 8 + (3, 5), 50_000, spread=0.2)
    one, three = (table_path(counts, max_order=2, n_threads=threads) for threads in (1, 3))
    assert one.order == three.order
    assert_array_equal(pickle.loads(pickle.dumps(one)).fitted(20), three.fitted(20))


def test_progress_counts_through_the_stages_and_can_interrupt():
    counts, reports = random_table((2, 2, 2, 2), 500), []
    table_path(counts, progress=lambda *report: reports.append(report))
    assert reports[-1] == (11, 11) and reports == sorted(reports)

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        table_path(counts, progress=interrupt)


def test_a_survey_starts_from_the_highest_feasible_order():
    path = table_path(random_table((2, 2, 2, 3, 3, 4, 4, 5), 2500))
    assert path.max_order == 3 and "3-way" in path.notes[0]
    assert path.n_parameters[0] == 622 and path.n_parameters[-1] == 18
    assert path.select().generating_class == "[A][B][C][D][E][F][G][H]"

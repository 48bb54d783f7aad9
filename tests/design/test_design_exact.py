import itertools
import math

import numpy as np
import pytest
from design_reference import all_points, common_beta, regressors, terms
from numpy.testing import assert_allclose

from bisector.design import rasch_poisson


@pytest.mark.parametrize(("k", "order", "mu"), [(11, 1, [1.0]), (10, 1, [0.5]), (11, 2, [0.9, 1.0])])
def test_reduction_keeps_the_information_on_few_points(k, order, mu):
    design = rasch_poisson(k, order, common_beta(k, order, *mu))
    reduced = design.reduce()
    assert len(reduced.weights) <= len(terms(k, 2 * order))
    assert len(reduced.weights) <= len(design.weights)
    assert reduced.weights.min() > 0
    assert_allclose(reduced.information(), design.information(), rtol=1e-6)
    assert reduced.efficiency_bound == pytest.approx(design.efficiency_bound, abs=1e-6)


@pytest.mark.parametrize("runs", [7, 8, 12, 25, 1000, 10**9])
def test_rounding_is_efficient(runs):
    design = rasch_poisson(3, 1, [0, -0.6, -0.7, -0.8])
    rounded, improved = design.exact(runs, exchange=False), design.exact(runs)
    counts, weights = rounded["runs"].to_numpy(), design.weights
    assert counts.sum() == improved["runs"].sum() == runs
    # This characterises the apportionment of Pukelsheim and Rieder.
    assert ((counts - 1) / weights).max() <= (counts / weights).min()
    assert improved.attrs["efficiency_bound"] >= rounded.attrs["efficiency_bound"] - 1e-12
    assert rounded.attrs["efficiency_bound"] >= design.efficiency_bound - len(weights) / runs


@pytest.mark.parametrize("runs", [5, 6])
@pytest.mark.parametrize("seed", range(3))
def test_exchange_finds_the_best_small_design(runs, seed):
    beta = np.random.default_rng(seed).normal(scale=0.4, size=5)
    design = rasch_poisson(4, 1, beta)
    exact = design.exact(runs)
    F = regressors(all_points(4), 1)
    rows = (F * np.exp(F @ beta / 2)[:, None])[list(itertools.combinations_with_replacement(range(16), runs))]
    best = math.log(np.linalg.det(rows.transpose(0, 2, 1) @ rows / runs).max())
    assert len(design.weights) > runs == exact["runs"].sum()
    assert design.model.log_det(exact, exact["runs"]) == pytest.approx(best)
    assert exact.attrs["efficiency_bound"] == pytest.approx(np.exp((best - design.log_det) / 5), rel=2e-6)


def test_eight_runs_for_seven_neutral_rules_are_an_orthogonal_array():
    signs = 2 * rasch_poisson(7, 1, np.zeros(8)).run_sheet(8).to_numpy() - 1
    assert_allclose(signs.T @ signs, 8 * np.eye(7))


def test_run_sheet_shuffles_the_exact_design():
    design = rasch_poisson(3, 1, common_beta(3, 1, 0.5))
    sheet, exact = design.run_sheet(30), design.exact(30)
    assert sheet.index.tolist() == list(range(1, 31))
    assert sheet.value_counts().to_dict() == exact.set_index(list(sheet))["runs"].to_dict()
    assert sheet.equals(design.run_sheet(30))
    assert not sheet.equals(design.run_sheet(30, seed=1))


def test_too_few_runs():
    with pytest.raises(ValueError, match="3 runs are too few to estimate 4 parameters"):
        rasch_poisson(3, 1, np.zeros(4)).exact(3)

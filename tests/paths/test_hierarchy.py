"""A term leaves after those that contain it, and need not wait for any other."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from bisector import BisectorRegressor, glm_path


def frame_of(columns, rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("v")
    return frame, 0.6 * frame.v0 * frame.v1 + 0.5 * frame.v2, rng


def contains(outer, inner):
    return set(inner.split(":")) < set(outer.split(":"))


def backward_bic(frame, terms):
    """As R's step."""

    def bic(kept):
        return smf.ols("y ~ " + " + ".join(["1", *kept]), frame).fit().bic

    while True:
        free = [term for term in terms if not any(contains(other, term) for other in terms)]
        best = min([terms, *([t for t in terms if t != term] for term in free)], key=bic)
        if best == terms:
            return bic(terms)
        terms = best


@pytest.mark.parametrize("seed", range(3))
def test_bic_does_as_well_as_backward_steps(seed):
    frame, eta, rng = frame_of(7, 200, seed)
    frame["y"] = eta + rng.normal(size=200)
    path = glm_path(frame, formula="y ~ (v0 + v1 + v3 + v4)**2 + v2 + v5 + v6")
    ours = smf.ols("y ~ " + " + ".join(path.select("bic").terms), frame).fit().bic
    assert ours <= backward_bic(frame, path.order) + 1e-8


@pytest.mark.parametrize("family", ["gaussian", "binomial", "quasi_poisson"])
@pytest.mark.parametrize(
    "formula", ["(v0 + v1 + v2 + v3)**3 + v4", "v0 * (" + " + ".join(f"v{k}" for k in range(1, 40)) + ")"]
)
def test_every_step_is_hierarchical_and_has_its_own_terms(family, formula):
    frame, eta, rng = frame_of(40, 900, 0)
    y = eta + rng.logistic(size=900) > 0 if family == "binomial" else rng.poisson(np.exp(eta / 2))
    seen = []
    path = glm_path(frame, y, family, formula=formula, progress=lambda done, total: seen.append(done))
    assert not any(contains(later, first) for first, later in itertools.combinations(path.order, 2))
    for step in range(path.n_steps + 1):
        assert {path.column_names[k] for k in np.flatnonzero(path.coef[step])} == set(path.order[step:])
    assert len(path.radius) == path.n_steps == seen[-1] and seen == sorted(seen)
    assert path.select().terms == ["v0", "v1", "v2", "v0:v1"]


def test_a_release_starts_again_from_the_fit_of_what_is_left():
    frame, _, rng = frame_of(4, 300, 1)
    frame["y"] = frame.v0 + frame.v1 + frame.v2 + rng.normal(size=300)
    path = glm_path(frame, formula="y ~ v0 * v1 + v2")
    assert path.order[0] == "v0:v1"
    assert path.coef[1, :3] == pytest.approx(smf.ols("y ~ v0 + v1 + v2", frame).fit().params.to_numpy()[1:])


def test_the_estimator_finds_an_interaction_among_many_main_effects():
    frame, eta, rng = frame_of(70, 400, 2)
    formula = "v0 * v1 + " + " + ".join(frame.columns[2:])
    model = BisectorRegressor(formula=formula).fit(frame, eta + rng.normal(size=400)).model_
    assert "v0:v1" in model.terms and len(model.terms) <= 7

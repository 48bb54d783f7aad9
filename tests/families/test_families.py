"""The properties that every family has."""

import pickle
from functools import cache

import numpy as np
import pytest
import reference
import scipy.sparse
import statsmodels.api as sm
from family_reference import NAMES, SCALAR, sample, statsmodels_family, twin_of
from numpy.testing import assert_allclose

import bisector
from bisector import _core
from bisector.foundations.runtime import Runtime
from bisector.models.regression.iterative import IterativeLikelihood

every_family = pytest.mark.parametrize("name", NAMES)
GROUPS = [0, 1, 2, 3, 3]


@cache
def fitted(name):
    data = sample(name)
    return data, bisector.glm_path(**data.arguments(), groups=GROUPS)


@pytest.mark.kernels
@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith(("gaussian", "multi-"))])
def test_the_compiled_derivatives_are_those_of_the_deviance(name):
    likelihood = fitted(name)[1]._source.likelihood()
    assert isinstance(likelihood, IterativeLikelihood)
    free = likelihood.coordinates(np.arange(5))
    theta, runtime = likelihood.fit(free).theta, Runtime(1)
    theta[free] += 0.02 * np.random.default_rng(1).normal(size=len(free))
    move, nudges = np.full((len(free), 1), 0.03), 1e-5 * np.eye(len(free))

    def change(moves, divergence):
        return _core.Model.change(likelihood.model, theta, free, moves, free, runtime, divergence)

    moved = theta + np.bincount(free, move[:, 0], len(theta))
    expected = (likelihood.deviance(moved) - likelihood.deviance(theta)) / (2 * likelihood.units.y_scale**2)
    assert_allclose(change(move, False)[0], expected, rtol=1e-9)
    for divergence in (False, True):
        slopes = (change(move + nudges, divergence)[0] - change(move - nudges, divergence)[0]) / 2e-5
        assert_allclose(change(move, divergence)[1][:, 0], slopes, atol=1e-6 * np.abs(slopes).max())
    curvature = (change(nudges, True)[1] - change(-nudges, True)[1]) / 2e-5
    assert_allclose(likelihood.information(theta, free), curvature, atol=1e-7 * curvature.max())


@every_family
def test_the_path_is_that_of_the_literal_definition(name):
    data, path = fitted(name)
    twin, thetas, columns, kept = twin_of(name, data, path)
    groups = [columns[np.equal(GROUPS, group)].ravel().tolist() for group in range(4)]
    exact, order, radii = reference.bisector_path(twin, groups, kept)
    errors = np.sqrt(np.linalg.inv(twin.loss(exact[0])[2]).diagonal())
    assert path.order == order
    assert np.abs((thetas - exact) / errors).max() < 1e-3
    assert_allclose(path.radius, radii, atol=2e-3)


@every_family
def test_weights_are_repeated_rows(name):
    data, path = fitted(name)
    rows = np.repeat(np.arange(len(data.X)), data.weights.astype(int))
    repeated = bisector.glm_path(**data.arguments(rows) | {"sample_weight": None}, groups=GROUPS)
    assert_allclose(repeated.coef, path.coef, atol=1e-5)
    assert_allclose(repeated.dispersion, path.dispersion, rtol=1e-5)
    for criterion in ("bic", "evidence"):
        ours, theirs = path.select(criterion), repeated.select(criterion)
        assert_allclose(ours.criterion.value, theirs.criterion.value, rtol=1e-5)
        assert_allclose(ours.to_frame(), theirs.to_frame(), rtol=1e-3, atol=1e-6)


@pytest.mark.filterwarnings("ignore:The Inverse.* link function does not respect")
@pytest.mark.parametrize("name", SCALAR)
def test_step_0_is_the_fit_of_statsmodels(name):
    data, path = fitted(name)
    model, known = path.select(size=4), path.family.known_dispersion
    theirs = sm.GLM(
        data.y, data.design, statsmodels_family(name, path), data.offset, freq_weights=data.weights
    )
    theirs = theirs.fit(scale=known or "X2", tol=1e-13)
    assert_allclose((np.append(path.intercept[0], path.coef[0]) - theirs.params) / theirs.bse, 0, atol=2e-4)
    assert_allclose(model.to_frame()["std_error"], theirs.bse, rtol=1e-5)
    assert_allclose([model.deviance, model.dispersion], [theirs.deviance, theirs.scale], rtol=1e-6)
    assert_allclose(path.dispersion, theirs.scale, rtol=1e-4)
    assert_allclose(model.predict(data.X, data.offset), theirs.fittedvalues, atol=1e-5)
    if name.startswith(("quasi", "Tweedie", "custom gamma")):
        assert np.isnan(model.log_likelihood)
    else:
        scale = known or theirs.deviance / data.weights.sum()
        expected = theirs.family.loglike(data.y, theirs.mu, freq_weights=data.weights, scale=scale)
        assert_allclose(model.log_likelihood, expected, rtol=1e-8)


@every_family
def test_every_criterion_finds_the_signal(name):
    path = bisector.glm_path(**sample(name, n=1200).arguments() | {"sample_weight": None})
    assert path.select(size=2).terms == [0, 2]
    for model in (
        path.select("ebic"),
        path.select("evidence"),
        path.select("cv", cv=3, one_standard_error=True),
    ):
        assert {0, 2} <= set(model.terms) and len(model.terms) <= 3
    assert {0, 2} <= set(path.select("aic", refit=False).terms)


@every_family
def test_units_storage_and_threads_change_nothing(name):
    data, path = fitted(name)
    scales = np.array([1e9, 1e-9, 1, 1, 1])
    for X, threads in [
        (data.X * scales + [0, 0, 1e5, 0, 0], 1),
        (scipy.sparse.csc_array(data.X * scales), 3),
    ]:
        other = bisector.glm_path(**data.arguments() | {"X": X}, groups=GROUPS, n_threads=threads)
        assert_allclose(
            other.coef.T.reshape(-1, 5, 5) * scales[:, None], path.coef.T.reshape(-1, 5, 5), atol=1e-4
        )


@every_family
def test_aliased_columns_are_set_aside(name):
    data, path = fitted(name)
    X = np.column_stack([data.X, np.ones(len(data.X)), data.X[:, 0] - data.X[:, 1]])
    other = bisector.glm_path(**data.arguments() | {"X": X}, groups=[*GROUPS, 4, 5])
    assert len(other.aliased) == 2
    assert_allclose(other.coef[:, :5], path.coef, atol=1e-4)


@every_family
def test_more_columns_than_rows_give_a_finite_path_and_model(name):
    data = sample(name, n=60, p=80)
    for options in ({}, {"screen": False}):
        path = bisector.glm_path(**data.arguments() | {"sample_weight": None}, **options)
        assert path.screened_out or path.ridge > 0
        assert np.isfinite(path.coef).all()
        assert np.isfinite(path.select("evidence").linear_predictor(data.X, data.offset)).all()


@every_family
def test_a_fraction_of_a_step_lies_between_its_ends(name):
    path = fitted(name)[1]
    assert_allclose(path.coef_at(1 + 1e-9), path.coef[1], atol=1e-4)
    assert_allclose(path.coef_at(2 - 1e-9), path.coef[2], atol=1e-3)
    assert_allclose(path.intercept_at(2 - 1e-9), path.intercept[2], atol=1e-3)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "custom logistic"])  # which has lambdas
def test_paths_and_models_survive_pickling_and_saving(name, tmp_path):
    data, path = fitted(name)
    model = path.select()
    copies = [pickle.loads(pickle.dumps(path)).select(), pickle.loads(pickle.dumps(model))]
    if name != "custom gamma":
        model.save(tmp_path / "model.json")
        copies.append(bisector.load(tmp_path / "model.json"))
    for copy in copies:
        assert copy.summary() == model.summary()
        assert copy.family == model.family
        assert_allclose(copy.predict(data.X[:1], data.offset[:1]), model.predict(data.X, data.offset)[:1])

"""A Dask array gives the answers of the array in memory, and stays on its workers."""

import joblib
import numpy as np
import pytest
from large_reference import assert_same_fit, other_problem, problem
from scipy import sparse

import bisector
from bisector.storage import ChunkedStorage

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")


@pytest.fixture
def client():
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def serial():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_paths_and_selections(serial, family):
    X, y, options = problem(family, p=4)
    options["sample_weight"][:100] = 0  # a whole chunk
    held = da.from_array(X.astype(np.float32), ((100, 0, 300, 200), 4))
    path = bisector.glm_path(held, da.from_array(y), family, **options)
    assert_same_fit(path, bisector.glm_path(X, y, family, **options), held, X, ["bic", "evidence"])


def test_cluster_and_cross_validation_through_joblib(client):
    X, y, options = problem("binomial", p=3)
    held = da.from_array(X, (300, 3))
    path, expected = (bisector.glm_path(table, y, "binomial", **options) for table in (held, X))
    assert_same_fit(path, expected, held, X, [])
    with joblib.parallel_config(backend="dask"):
        models = [each.select("cv", cv=2, n_jobs=2) for each in (path, expected)]
    for model in models:
        np.testing.assert_allclose(model.criterion.values, expected.select("cv", cv=2).criterion.values)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_only_sums_come_back(serial, monkeypatch, family):
    X, y, options = problem(family, p=3)
    monkeypatch.delattr(ChunkedStorage, "stacked")
    path = bisector.glm_path(da.from_array(X, (300, 3)), y, family, **options)
    assert path.select().terms == path.select("cv", cv=2).terms == [0, 1, 2]


@pytest.mark.parametrize("family", ["gamma", "multinomial", "multigaussian"])
def test_other_families(serial, family):
    X, y = other_problem(family)
    path = bisector.glm_path(da.from_array(X, (300, -1)), y, family)
    np.testing.assert_allclose(path.coef, bisector.glm_path(X, y, family).coef, atol=1e-5)


def test_cox_is_refused(serial):
    X, y = other_problem("cox")
    with pytest.raises(TypeError, match="across chunks"):
        bisector.glm_path(da.from_array(X), y, "cox")


def test_rows_keep_their_order(serial):
    X, rows = problem("gaussian")[0], np.random.default_rng(0).integers(0, 600, 50)
    held = ChunkedStorage.of(da.from_array(X, (70, 3))).rows(rows).rows(np.arange(49, 9, -1))
    np.testing.assert_array_equal(held.columns(np.array([3, 0])), X[rows[:9:-1]][:, [3, 0]])


def test_awkward_chunks(serial):
    X, y, _ = problem("gaussian")
    X = np.column_stack([X, np.full(600, 0.1), np.zeros(600), np.arange(600) >= 200, X[:, 1] + 1.7e9])
    X[:, -1] += np.arange(600) % 7
    expected, held = bisector.glm_path(X, y), da.from_array(X, (200, -1))
    unknown_length = held[da.ones(600, dtype=bool, chunks=200)]
    for table in (held, held.map_blocks(sparse.csr_array), unknown_length):
        path = bisector.glm_path(table, y)
        assert (path.order, path.aliased) == (expected.order, ["x8", "x9"])
    assert np.isnan(unknown_length.shape[0])


def test_missing_values(serial):
    X, y, _ = problem("gaussian")
    X[417, 3] = np.nan
    with pytest.raises(ValueError, match="column 3, row 417"):
        bisector.glm_path(da.from_array(X, 200), y)
    path = bisector.glm_path(da.from_array(X, 200), y, missing="drop")
    np.testing.assert_allclose(path.coef, bisector.glm_path(X, y, missing="drop").coef, atol=1e-8)


def test_separation_is_detected(serial):
    X = problem("binomial", n=80, p=3)[0]
    path = bisector.glm_path(da.from_array(X, 40), X[:, 0] > 0.5, "binomial")
    assert path.separated[0] == "x0"


def test_estimator(serial):
    X, y, _ = problem("gaussian", p=4)
    held = da.from_array(X, (300, -1))
    fitted = bisector.BisectorRegressor().fit(held, da.from_array(y))
    assert isinstance(fitted.path_._source.data.X, ChunkedStorage)
    np.testing.assert_allclose(fitted.predict(held), bisector.BisectorRegressor().fit(X, y).predict(X))

"""A Dask array gives the answers of the array in memory, and stays on its workers."""

import pickle
import weakref
from collections import Counter

import cloudpickle
import joblib
import numpy as np
import pytest
from family_reference import LOGISTIC, NAMES, sample
from large_reference import assert_same_fit, other_problem, problem
from scipy import sparse

import bisector
from bisector import families
from bisector.data.storage import ChunkedStorage, chunked
from bisector.foundations.runtime import Runtime

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
callbacks = pytest.importorskip("dask.callbacks")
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


@pytest.fixture
def unpersisted(monkeypatch):
    monkeypatch.setattr(chunked, "_MOST_PERSISTED_BYTES", 0)


@pytest.fixture
def result_sizes(serial, unpersisted):
    """The bytes of every task's result."""
    sizes = []
    with callbacks.Callback(posttask=lambda key, result, *_: sizes.append(len(pickle.dumps(result)))):
        yield sizes


def from_files(folder, X, count):
    def mapped(number, block):
        np.save(file := folder / f"{number}.npy", block)
        return da.from_delayed(dask.delayed(np.load)(file, mmap_mode="r"), block.shape, block.dtype)

    return da.concatenate([mapped(*each) for each in enumerate(np.array_split(X, count))])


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


def test_a_worker_gets_one_task_a_pass(client, unpersisted, tmp_path):
    X, y, options = problem("poisson", p=3)
    held = from_files(tmp_path, X, 12)
    run = ChunkedStorage.of(held).each(lambda chunk: (len(chunk), distributed.get_worker().address))
    with distributed.get_task_stream() as stream:
        rows, workers = zip(*run(), strict=True)
    assert (rows, len(stream.data), list(Counter(workers).values())) == ((50,) * 12, 2, [6, 6])
    path, expected = (bisector.glm_path(table, y, "poisson", **options) for table in (held, X))
    assert_same_fit(path, expected, held, X, ["bic"])
    with joblib.parallel_config(backend="dask"):
        values = path.select("cv", cv=2, n_jobs=2).criterion.values
    np.testing.assert_allclose(values, expected.select("cv", cv=2).criterion.values)


def test_values_in_the_graph_go_to_the_cluster_once(client, unpersisted):
    X = np.ones((2**16, 8))
    assert distributed.futures_of(ChunkedStorage.of(da.from_array(X, (2**15, -1))).array)
    assert not distributed.futures_of(ChunkedStorage.of(da.ones(X.shape, chunks=(2**15, -1))).array)


def test_work_that_chunks_share_is_done_once_a_pass(serial, unpersisted):
    X, calls = problem("gaussian")[0], []
    whole = da.from_delayed(dask.delayed(lambda: calls.append(0) or X)(), X.shape, X.dtype)
    moments = ChunkedStorage.of(whole.rechunk((100, -1))).moments(np.ones(len(X)), Runtime(1))
    np.testing.assert_allclose(moments[:, 0], X.mean(axis=0))
    assert len(calls) == 1


def test_most_round_trips_do_not_read_the_chunk(result_sizes):
    data, reads = sample("binomial", n=3000, p=6), []
    whole = da.from_delayed(dask.delayed(lambda: reads.append(0) or data.X)(), data.X.shape, float)
    bisector.glm_path(whole, data.y, "binomial")
    assert 0 < len(reads) < 0.7 * len(result_sizes)


def test_no_chunk_outlives_its_turn(serial, unpersisted):
    """Not even until the next garbage collection, or a worker would fill up."""
    X, y, _ = problem("binomial", p=3)
    made, alive = [], []

    def load(rows):
        alive.append(sum(chunk() is not None for chunk in made))
        made.append(weakref.ref(chunk := X[rows].copy()))
        return chunk

    halves = [slice(0, 300), slice(300, 600)]
    held = da.concatenate([da.from_delayed(dask.delayed(load)(rows), (300, 3), float) for rows in halves])
    bisector.glm_path(held, y, "binomial").select()
    assert max(alive) == 0


def test_a_custom_family_is_the_same_in_every_task():
    """Otherwise each would compile it. This one has lambdas, which are pickled by value."""
    first, second = (pickle.loads(cloudpickle.dumps(LOGISTIC)) for _ in range(2))
    assert first.functions != second.functions and first._compiled is second._compiled


@pytest.mark.parametrize("name", [name for name in NAMES if name != "cox"])
def test_every_family_agrees_and_only_sums_come_back(result_sizes, name):
    """A fold's part of a chunk has 3,000 rows, so not even a byte for each can pass."""
    data = sample(name, n=12_000, p=3)
    held = da.from_array(data.X, (6000, -1))
    path, expected = (bisector.glm_path(**data.arguments() | {"X": X}) for X in (held, data.X))
    errors = np.sqrt(expected.select(size=3).covariance.diagonal())
    gaps = np.concatenate([(path.intercept - expected.intercept)[:, None], path.coef - expected.coef], axis=1)
    assert path.order == expected.order
    assert np.abs(gaps.reshape(4, -1) / errors).max() < path.tol
    for criterion in ("bic", "cv", "evidence"):
        model, wanted = path.select(criterion, cv=2), expected.select(criterion, cv=2)
        np.testing.assert_allclose(model.criterion.values, wanted.criterion.values, rtol=1e-5)
        np.testing.assert_allclose(model.covariance, wanted.covariance, rtol=1e-4, atol=1e-12)
    assert max(result_sizes) < 2500


def test_only_sums_come_back_from_awkward_data(result_sizes):
    X = sample("binomial", n=6000, p=3).X
    X, y = np.column_stack([X, -2 * X[:, 1]]), X[:, 0] > 0
    X[4321, 2] = np.nan
    path = bisector.glm_path(da.from_array(X, (3000, -1)), y, "binomial", screen=2, missing="drop")
    assert (path.aliased, path.separated[0], path.n_missing, len(path.screened_out)) == (["x3"], "x0", 1, 1)
    assert max(result_sizes) < 2500


@pytest.mark.parametrize("family", [families.Gamma("inverse"), families.InverseGaussian("inverse_squared")])
def test_a_narrow_domain_is_entered_from_outside(serial, family):
    data = sample("gamma, inverse", p=3)
    X = data.X[np.argsort(data.X[:, 0])]  # so that the chunks need different moves
    path = bisector.glm_path(da.from_array(X, (50, -1)), data.y, family)
    model, outside, runtime = path._source.likelihood().model, np.array([0.1, 9, 0, 0]), Runtime(1)
    assert not model.contains(outside, runtime)
    moved = model.inside(outside, [0], runtime)
    assert model.contains(moved, runtime)
    np.testing.assert_allclose(moved[1:], outside[1:])


def test_a_path_along_the_edge_of_the_domain(serial):
    rng, family = np.random.default_rng(0), families.InverseGaussian("inverse_squared")
    X = rng.standard_t(3, size=(120, 3))
    y = rng.gamma(3, np.exp(X @ [1.2, -0.8, 0.3]).clip(1e-3, 1e3) / 3)
    held = da.from_array(X, (60, -1))
    assert_same_fit(bisector.glm_path(held, y, family), bisector.glm_path(X, y, family), held, X, [])


def test_only_sums_come_back_from_a_forward_path(result_sizes):
    data = sample("gaussian", n=6000, p=3)
    model, expected = (bisector.lars_path(X, data.y).select() for X in (da.from_array(data.X, 3000), data.X))
    np.testing.assert_allclose(model.criterion.values, expected.criterion.values)
    assert max(result_sizes) < 2500


def test_mistaken_inputs(serial):
    X, y, _ = problem("gaussian")
    with pytest.raises(TypeError, match="from_delayed"):
        bisector.glm_path(dask.delayed(X), y)
    with pytest.raises(ValueError, match="column name 'y', but X is not a pandas"):
        bisector.glm_path(da.from_array(X), "y")


def test_lazy_predictions(serial):
    X, y, _ = problem("poisson")
    model = bisector.glm_path(X, y, "poisson").select()
    lazy = da.from_array(X, (200, -1)).map_blocks(model.predict, drop_axis=1, dtype=float)
    np.testing.assert_allclose(lazy.compute(), model.predict(X))


def test_cox_is_refused(serial):
    X, y = other_problem("cox")
    with pytest.raises(TypeError, match=r"across chunks.*memory map"):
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


@pytest.mark.parametrize("persisted", [True, False])
def test_selecting_after_the_client_has_closed_names_the_cause(client, monkeypatch, persisted):
    monkeypatch.setattr("bisector.data.storage.chunked._MOST_PERSISTED_BYTES", 2**28 * persisted)
    data = sample("binomial", n=200, p=3)
    with distributed.Client(client.scheduler.address):
        path = bisector.glm_path(da.from_array(data.X, (100, -1)), data.y, "binomial")
    with pytest.raises(RuntimeError, match=r"client .* is closed"):
        path.select()

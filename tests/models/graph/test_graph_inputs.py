import _thread
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from graph_data import chain, sparse_graph

import bisector

X = chain(60, 5, 0.5)


def radii(data=None, n_threads=2):
    return bisector.graph_path(sparse_graph(300, 20)[0] if data is None else data, n_threads=n_threads).radius


def test_units_and_origins_change_nothing():
    moved = X * [1e9, 1e-9, 1, 1, 1] + [0, 0, 1.7e9, 0, 0]
    path, other = bisector.graph_path(X), bisector.graph_path(moved)
    assert path.order == other.order
    assert path.select().deviance == pytest.approx(other.select().deviance, rel=1e-5)


@pytest.mark.parametrize(("n", "correlation"), [(200, 0.99), (30, 0.99999), (100_000, 0.99999)])
def test_strong_correlations_in_any_units(n, correlation):
    data, scales = chain(n, 8, correlation), np.geomspace(1e-6, 1e6, 8)
    path = bisector.graph_path(data * scales)
    assert path.select("ebic").edges == bisector.graph_path(data).select("ebic").edges
    assert set(path.select("ebic").edges) >= {(i, i + 1) for i in range(7) if n > 30}
    for step in range(path.n_steps + 1):
        assert np.linalg.eigvalsh(path.precision(step) * np.outer(scales, scales))[0] > 0


@pytest.mark.parametrize("seed", range(6))
def test_data_of_almost_rank_two(seed):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(12, 2)) @ rng.normal(size=(2, 10)) + 0.02 * rng.normal(size=(12, 10))
    path = bisector.graph_path(data)
    for step in range(0, 46, 5):
        np.testing.assert_allclose(np.diag(np.linalg.inv(path.precision(step))), data.var(axis=0), rtol=1e-3)


@pytest.mark.parametrize("kind", ["float32", "int", "bool", "fortran", "strided", "memmap"])
def test_storage_changes_nothing(kind, tmp_path):
    np.save(tmp_path / "X.npy", X)
    data = {
        "float32": X.astype(np.float32),
        "int": (10 * X).astype(int),
        "bool": X > 0,
        "fortran": np.asfortranarray(X),
        "strided": np.repeat(X, 2, axis=1)[::-1, ::2],
        "memmap": np.load(tmp_path / "X.npy", mmap_mode="r"),
    }[kind]
    before = np.array(data, float, order="C")
    np.testing.assert_allclose(radii(data), radii(before), atol=1e-9)
    np.testing.assert_array_equal(data, before)


def changed(matrix, place, value):
    result = matrix.copy()
    result[place] = value
    return result


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": changed(X, (7, 2), np.nan)}, "X .* column 2, row 7"),
        ({"X": changed(X, (7, 2), np.inf), "missing": "drop"}, "column 2, row 7"),
        ({"X": X[:0]}, "no rows"),
        ({"X": X[:1]}, "at least 2"),
        ({"X": X * 1e200}, "variances"),
        ({"X": pd.DataFrame(X).assign(flat=0.1)}, "constant.*'flat'"),
        ({"X": pd.DataFrame(X).assign(name="a")}, "numbers.*name"),
        ({"X": np.corrcoef(X.T)}, "covariance="),
        ({"covariance": np.eye(3)}, "n_samples"),
        ({"covariance": X, "n_samples": 60}, "square"),
        ({"covariance": changed(np.eye(3), (0, 1), 0.5), "n_samples": 9}, "symmetric.*column 1, row 0"),
        ({"covariance": 1.9 * np.eye(3) - 0.9, "n_samples": 9}, "indefinite.*-0.8"),
        ({"covariance": np.diag([1.0, -1.0]), "n_samples": 9}, "positive"),
        ({"X": X[:4], "ridge": 0, "screen": False}, "singular"),
        ({"X": X, "ridge": 2}, "below 1"),
        ({"X": X, "keep": (0, 1)}, "list of pairs"),
        ({"X": X, "keep": [(1, 1)]}, "itself"),
        ({"X": X, "keep": [(0, 9)]}, "keep has 9"),
        ({"X": X, "keep": [(0, 1)], "forbid": [(1, 0)]}, "both kept and forbidden"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        bisector.graph_path(**arguments)


def test_missing_rows_are_dropped_on_request_and_counted():
    path = bisector.graph_path(pd.DataFrame(changed(X, ([0, 1], [3, 4]), np.nan)), missing="drop")
    np.testing.assert_allclose(path.radius, radii(X[2:]))
    assert path.n_samples == 58 and "2 rows" in path.notes[0]


@pytest.mark.parametrize("extra", [X[:, 0], -X[:, 0], X[:, 0] + X[:, 3]])
def test_a_dependent_column_is_named_and_the_covariance_shrunk(extra):
    frame = pd.DataFrame(X, columns=list("abcde")).assign(extra=extra)
    path = bisector.graph_path(frame)
    assert "singular" in path.notes[0] and "'extra'" in path.notes[0] and path.ridge > 0
    for model in [path.select(), path.select("cv"), bisector.BisectorGraph().fit(frame).model_]:
        assert ("a", "extra") in model.edges and np.isfinite(model.deviance)
        np.testing.assert_allclose(np.diag(model.covariance), frame.var(ddof=0), rtol=1e-6)


def test_few_rows_start_shrunk_and_still_refit_exactly():
    data = chain(15, 20, 0.8)
    path = bisector.graph_path(data)
    assert path.ridge > 0 and "n = 15" in path.notes[0] and "shrunk" in path.notes[1]
    model = path.select("ebic")
    assert model.edges
    np.testing.assert_allclose(model.covariance[model.adjacency], np.cov(data.T, bias=True)[model.adjacency])


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("correlation", [0.0, 0.4])
def test_among_ties_the_first_edge_leaves_first(correlation, n_threads):
    covariance = correlation + (1 - correlation) * np.eye(5)
    path = bisector.graph_path(covariance=covariance, n_samples=100, n_threads=n_threads)
    assert path.order == sorted(path.order) and len(path.order) == 10
    np.testing.assert_allclose(path.radius[1:], 0, atol=1e-6)


def test_paths_without_steps():
    assert bisector.graph_path(X[:, :1]).select().precision == pytest.approx(1 / X[:, 0].var())
    complete = bisector.graph_path(X, keep=np.ones((5, 5), bool))
    np.testing.assert_allclose(complete.select("cv").covariance, np.cov(X.T, bias=True))
    assert not bisector.graph_path(X, forbid=np.ones((5, 5), bool)).select().edges


def test_a_flag_seen_once_survives_every_fold():
    data = np.column_stack([X, np.arange(60) == 0])
    model = bisector.graph_path(data).select("cv")
    assert np.isfinite(model.criterion.values).all()
    assert model.stability(data, 5).frequency.between(0, 1).all()


def test_a_problem_too_large_is_refused():
    with pytest.raises(MemoryError, match=r"GB.*screen"):
        bisector.graph_path(np.random.default_rng(0).normal(size=(5, 2000)), screen=False)


def test_ctrl_c_stops_a_fit():
    data, timer = sparse_graph(1000, 70)[0], threading.Timer(0.1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        bisector.graph_path(data, tol=1e-8)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_threads_and_workers_give_the_same_path():
    expected = radii(n_threads=1)
    results = []
    # Fork first: a child could inherit the address sanitizer's lock from a thread that is exiting.
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results.append(pool.apply_async(radii).get(60))
    with ThreadPoolExecutor(2) as threads:
        results += threads.map(radii, [None] * 2)
    for result in results:
        np.testing.assert_array_equal(result, expected)

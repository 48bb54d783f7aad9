import itertools
import pickle

import numpy as np
import pytest
import reference
from graph_data import chain, sparse_graph, standard_errors
from sklearn.datasets import load_diabetes, load_iris, load_linnerud

import bisector


def literal_path(covariance, n, keep=(), forbid=()):
    scales = np.sqrt(np.diag(covariance))
    model = reference.GaussianGraph(covariance / np.outer(scales, scales), n)
    places = {(int(i), int(j)): k for k, (i, j) in enumerate(zip(model.i, model.j, strict=True)) if i != j}
    edges = [edge for edge in places if edge not in [*keep, *forbid]]
    kept = [*range(len(scales)), *(places[edge] for edge in keep)]
    thetas, order, radii = reference.bisector_path(model, [[places[edge]] for edge in edges], kept)
    estimates = [model.precision(theta) / np.outer(scales, scales) for theta in thetas]
    return np.array(estimates), [edges[term] for term in order], radii


def estimates(path, steps=None):
    return np.array([path.precision(step) for step in steps or range(path.n_steps + 1)])


@pytest.mark.parametrize(
    ("X", "options"),
    [
        (load_iris().data, {}),
        (np.hstack([load_linnerud().data, load_linnerud().target[:, :2]]), {}),
        (load_diabetes().data[:, 4:9], {"keep": [(0, 4), (2, 3)], "forbid": [(1, 3)]}),
        (chain(4, 5, 0.5), {"ridge": 0.2}),
    ],
)
def test_the_path_follows_its_definition(X, options):
    S, ridge = np.cov(X.T, bias=True), options.get("ridge", 0)
    S = (1 - ridge) * S + ridge * np.diag(np.diag(S))
    exact, order, radii = literal_path(S, len(X), options.get("keep", ()), options.get("forbid", ()))
    errors = standard_errors(exact[0], len(X))
    default, tight = (bisector.graph_path(X, screen=False, tol=tol, **options) for tol in (1e-3, 1e-8))
    assert np.max(abs(estimates(default) - exact) / errors) < 1e-3
    assert np.max(abs(estimates(tight) - exact) / errors) < 1e-6
    assert tight.order == order
    np.testing.assert_allclose(tight.radius, radii, atol=1e-6)


@pytest.mark.kernels
@pytest.mark.parametrize(("d", "screen"), [(22, False), (60, 200)])
def test_a_long_path_is_within_its_tolerance(d, screen):
    X = sparse_graph(1000, d)[0]
    default, tight = (bisector.graph_path(X, screen=screen, tol=tol) for tol in (1e-3, 1e-5))
    steps = range(0, default.n_steps, 7)
    gaps = abs(estimates(default, steps) - estimates(tight, steps))
    assert np.max(gaps / standard_errors(tight.precision(0), 1000)) < 1e-3


@pytest.mark.parametrize(("d", "density"), [(12, 0.3), (70, 0.05), (70, 0.4), (50, 1.0)])
def test_sparse_and_dense_trials_match_numpy(d, density):
    rng = np.random.default_rng(d)
    rows, cols = np.nonzero(np.triu(rng.random((d, d)) < density, 1))
    i, j = np.r_[np.arange(d), rows], np.r_[np.arange(d), cols]
    S, every = np.corrcoef(chain(200, d, 0.5).T), np.arange(len(i))
    theta = np.where(i == j, 2.0, rng.normal(size=len(i)) / (4 * np.sqrt(d)) * (every % 5 > 0))
    moves = rng.normal(size=(len(i), 11)) / (8 * np.sqrt(d))
    moves[0, [3, 10]] = -5

    def loss(values):
        K = np.zeros((d, d))
        K[i, j] = K[j, i] = values
        return np.sum(S * K) - np.linalg.slogdet(K)[1], (S - np.linalg.inv(K))[i, j] * (1 + (i != j))

    model, runtime = bisector._core.GaussianGraph(S, 2, rows, cols), bisector.foundations.runtime.Runtime(2)
    values, gradients = model.change(theta, every, moves, every, runtime)
    assert np.flatnonzero(~np.isfinite(values)).tolist() == [3, 10]
    for trial in np.flatnonzero(np.isfinite(values)):
        value, gradient = loss(theta + moves[:, trial])
        assert values[trial] == pytest.approx(value - loss(theta)[0], abs=1e-10)
        np.testing.assert_allclose(gradients[:, trial], gradient, atol=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_every_estimate_is_definite_and_has_the_sample_variances(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([3, 8, 40, 3000]), rng.integers(2, 9)
    X = rng.normal(size=(n, d)) @ rng.normal(size=(d, d))
    path = bisector.graph_path(X)
    for step, K in enumerate(estimates(path)):
        assert np.linalg.eigvalsh(K)[0] > 0
        np.testing.assert_allclose(np.diag(np.linalg.inv(K)), X.var(axis=0), rtol=1e-3)
        assert list(map(tuple, np.argwhere(np.triu(K, 1)))) == path.edges(step) == sorted(path.order[step:])


def test_a_covariance_or_correlation_gives_the_path_of_its_data():
    frame = load_iris(as_frame=True).data
    path = bisector.graph_path(frame)
    from_covariance = bisector.graph_path(covariance=frame.cov(ddof=0), n_samples=150)
    assert (
        path.order
        == from_covariance.order
        == bisector.graph_path(covariance=frame.corr(), n_samples=150).order
    )
    np.testing.assert_allclose(estimates(from_covariance), estimates(path), rtol=1e-8)
    assert path.order[-1] == ("petal length (cm)", "petal width (cm)")
    assert not path.notes


def test_a_screen_keeps_the_true_edges_and_lists_the_rest():
    X, truth = sparse_graph(1000, 30)
    path = bisector.graph_path(X, screen=90, keep=[(0, 1)], forbid=[(0, 2)])
    assert len(path.order) == 90
    assert sorted([*path.order, *path.screened_out, (0, 1), (0, 2)]) == list(
        itertools.combinations(range(30), 2)
    )
    assert not any(truth[edge] for edge in path.screened_out)
    assert "screen" in path.notes[0]


def test_a_fraction_of_a_step_lies_between_its_ends():
    path = bisector.graph_path(load_iris().data, tol=1e-8)
    before, between, after = (abs(path.precision(step)[np.triu_indices(4, 1)]) for step in (2, 2.5, 3))
    assert np.all((after < between) & (between < before) | (before == 0))
    np.testing.assert_allclose(path.precision(3 - 1e-9), path.precision(3), atol=1e-6)


def test_the_result_is_small_plain_data():
    path = bisector.graph_path(covariance=np.corrcoef(sparse_graph(500, 24)[0].T), n_samples=500)
    stored = pickle.dumps(path)
    assert len(stored) < 8 * 24**2 * path.n_steps / 4
    np.testing.assert_array_equal(pickle.loads(stored).precision(100), path.precision(100))
    assert path.to_frame()["parameters"].tolist() == list(range(300, 23, -1))
    assert "276 steps" in repr(path)

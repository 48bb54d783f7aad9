"""However X is held, the answers are those of the plain float64 array."""

import pickle

import numpy as np
import pandas as pd
import pytest
from large_reference import assert_same_fit, other_problem, problem
from scipy import sparse

import bisector
from bisector.data import coding
from bisector.data.formula import coding as formula_coding
from bisector.data.storage import DenseStorage, SparseStorage, as_storage
from bisector.foundations.runtime import Runtime

FAMILIES = ["gaussian", "binomial", "poisson"]


def assert_products(storage, X, columns):
    rng, runtime = np.random.default_rng(1), Runtime(2)
    weights = rng.uniform(0.5, 2, len(X))
    means, variances = storage.moments(weights, runtime).T
    np.testing.assert_allclose(means, np.average(X, 0, weights), atol=1e-12)
    np.testing.assert_allclose(variances, np.average((X - means) ** 2, 0, weights), atol=1e-12)
    spreads = rng.uniform(0.5, 2, X.shape[1])
    design = storage.design(means, spreads)
    Z = np.column_stack([np.ones(len(X)), (X - means) / spreads])[:, columns]
    for width in (1, 3, 7, 14):
        right, left = rng.normal(size=(width, len(columns))).T, rng.normal(size=(width, len(X))).T
        np.testing.assert_allclose(design.times(columns, right, runtime), Z @ right, atol=1e-9)
        np.testing.assert_allclose(design.transposed_times(columns, left, runtime), Z.T @ left, atol=1e-9)
    gram = design.gram(columns, weights**2, runtime)
    np.testing.assert_allclose(gram, (Z.T * weights**2) @ Z, atol=1e-8)
    np.testing.assert_array_equal(gram, design.gram(columns, weights**2, Runtime(1)))


@pytest.mark.parametrize(("n", "p"), [(5000, 12), (700, 450)])
def test_sparse_products(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 1, (n, p)) * (rng.random((n, p)) < rng.choice([0, 0.02, 0.3, 0.9], p))
    storage, shuffled = as_storage(sparse.csr_array(X)), 1 + rng.permutation(p)
    for columns in [np.arange(p + 1), shuffled, np.r_[0, shuffled[:5]], shuffled[:1], [0], []]:
        assert_products(storage, X, np.array(columns, int))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "i8", "f2", "f4", ">f8", "f8", "g"])
def test_mapped_products(tmp_path, dtype, order):
    rng = np.random.default_rng(0)
    X = np.memmap(tmp_path / "X", dtype, "w+", offset=dtype != "f8", shape=(1500, 9), order=order)
    X[:] = rng.uniform(-3 * (X.dtype.kind in "if"), 3, X.shape) * (rng.random(X.shape) < 0.7)
    rows = rng.integers(0, len(X), 1100)
    picked = as_storage(X).rows(rows)
    assert np.shares_memory(picked.array, X)
    assert_products(picked, X[rows].astype(float), np.array([0, 7, 2, 3]))
    assert_products(as_storage(X[::-2]), X[::-2].astype(float), np.arange(3, 10))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", ["sparse", "mapped"])
def test_paths_and_selections(tmp_path, kind, family):
    X, y, options = problem(family)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    held = sparse.csr_matrix(X) if kind == "sparse" else np.load(tmp_path / "X.npy", mmap_mode="r")
    path = pickle.loads(pickle.dumps(bisector.glm_path(held, y, family, **options)))
    assert_same_fit(path, bisector.glm_path(X, y, family, **options), held, X, ["bic", "cv", "evidence"])


@pytest.mark.parametrize("family", ["gamma", "multinomial", "multigaussian", "cox"])
@pytest.mark.parametrize("kind", ["sparse", "mapped"])
def test_other_families(tmp_path, kind, family):
    X, y = other_problem(family)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    held = sparse.csc_array(X) if kind == "sparse" else np.load(tmp_path / "X.npy", mmap_mode="r")
    path = bisector.glm_path(held, y, family)
    assert kind == "sparse" or np.shares_memory(path._source.data.X.array, held)
    assert path.select("cv", cv=2).terms == bisector.glm_path(X, y, family).select("cv", cv=2).terms
    np.testing.assert_allclose(path.coef, bisector.glm_path(X, y, family).coef, atol=1e-5)


@pytest.mark.parametrize("intercept", [True, False])
def test_awkward_sparse_columns(intercept):
    X, y, _ = problem("binomial")
    X = np.column_stack([X * np.logspace(-9, 9, 8), -X[:, 2], np.zeros(len(X)), np.full(len(X), 0.1)])
    X[:, 0] += 1.7e9 * intercept * X[:, 0].std()
    path, expected = (
        bisector.glm_path(held, y, "binomial", fit_intercept=intercept) for held in (sparse.coo_array(X), X)
    )
    assert (path.order, path.aliased) == (expected.order, expected.aliased)
    assert path.select().deviance == pytest.approx(expected.select().deviance)


def test_wide_sparse_matrix_is_screened():
    rng = np.random.default_rng(0)
    X = sparse.random_array((300, 900), density=0.05, rng=rng, format="csc")
    y = X[:, :3] @ np.full(3, 9.0) + rng.normal(size=300)
    path, expected = bisector.glm_path(X, y), bisector.glm_path(X.toarray(), y)
    assert (path.order, path.screened_out) == (expected.order, expected.screened_out)
    assert path.select("ebic").terms == [0, 1, 2]


def test_unsorted_duplicate_entries_are_summed_in_a_copy():
    X = sparse.csc_array(([1.0, 2, 3], [4, 0, 4], [0, 3]), shape=(9, 1))
    assert as_storage(X).moments(np.ones(9), Runtime(1))[0, 1] == pytest.approx(np.var([2, 4] + [0] * 7))
    assert X.indices.tolist() == [4, 0, 4]


def test_missing_values_in_a_sparse_matrix():
    X, y, _ = problem("gaussian")
    model = bisector.glm_path(X, y).select(size=8)
    X[17, 3] = np.nan
    with pytest.raises(ValueError, match="column 3, row 17"):
        bisector.glm_path(sparse.csr_array(X), y)
    with pytest.raises(ValueError, match="column 'x3', row 17"):
        model.predict(sparse.csr_array(X))
    path = bisector.glm_path(sparse.csr_array(X), y, missing="drop")
    np.testing.assert_allclose(path.coef, bisector.glm_path(X, y, missing="drop").coef, atol=1e-8)


@pytest.mark.parametrize("text", [None, "a * b + x:a + bs(z, df=4) + C(k, contr.sum)"])
def test_factors_are_held_sparse(monkeypatch, text):
    rng, n = np.random.default_rng(0), 4000
    frame = pd.DataFrame({"x": rng.normal(size=n), "z": rng.random(n), "k": rng.integers(0, 3, n)})
    frame = frame.assign(a=rng.integers(0, 4, n).astype(str), b=rng.integers(0, 40, n).astype(str))
    y = rng.poisson(np.exp(1 + 0.3 * frame.x + 0.5 * (frame.a == "2") + 0.5 * (frame.b < "2")))
    path = bisector.glm_path(frame, y, "poisson", formula=text)
    assert isinstance(path._source.data.X, SparseStorage)
    model = path.select()
    predictions = model.predict(frame)
    for module in (coding, formula_coding):
        monkeypatch.setattr(module, "LEAST_SPARSE", 2**40)
    expected = bisector.glm_path(frame, y, "poisson", formula=text)
    assert isinstance(expected._source.data.X, DenseStorage)
    assert (path.order, path.column_names) == (expected.order, expected.column_names)
    np.testing.assert_allclose(predictions, expected.select().predict(frame), rtol=1e-6)
    np.testing.assert_allclose(predictions, model.predict(frame))


def test_a_factor_too_large_for_memory_is_refused():
    frame = pd.DataFrame({"id": pd.Categorical(np.arange(1_500_000) // 5), "y": 1.0})
    with pytest.raises(MemoryError, match=r"'id', with 300,000 levels.*identifier"):
        bisector.glm_path(frame, "y")


def test_estimators_take_sparse_matrices():
    X, y, _ = problem("binomial")
    held = sparse.csr_array(X)
    fitted = bisector.BisectorClassifier().fit(held, y)
    expected = bisector.BisectorClassifier().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(fitted.predict_proba(held), expected, atol=1e-4)

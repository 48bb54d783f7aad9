"""The core's products and Cholesky factorisation against NumPy."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bisector import _core
from bisector.foundations.runtime import Runtime

pytestmark = pytest.mark.kernels

SERIAL = Runtime(1)
SHAPES = [
    (1, 1, 1),
    (1, 700, 1),
    (7, 1, 5),
    (1, 33, 65),
    (65, 33, 1),
    (3, 5000, 2),
    (25, 17, 9),
    (257, 515, 131),
]
LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda a: np.repeat(np.repeat(a, 2, axis=0), 3, axis=1)[::2, ::3],
}


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def definite(size):
    data = normal(2 * size + 3, size)
    return data.T @ data


@pytest.mark.skipif("BISECTOR_KERNELS" not in os.environ, reason="no instruction set was asked for")
def test_the_requested_kernels_run():
    assert _core.instruction_set() == os.environ["BISECTOR_KERNELS"]


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_product_is_within_rounding_in_any_layout(shape, single):
    left, right = normal(*shape[:2]), normal(*shape[1:])
    bound = 16 * np.finfo(np.float32 if single else float).eps * (np.abs(left) @ np.abs(right))
    for arrange_left in LAYOUTS.values():
        for arrange_right in LAYOUTS.values():
            result = _core.product(arrange_left(left), arrange_right(right), SERIAL, single)
            assert (np.abs(result - left @ right) <= bound).all()


def test_product_at_every_edge_of_a_tile():
    for rows in range(1, 51):
        for columns in range(1, 18):
            left, right = np.round(9 * normal(rows, 5)), np.round(9 * normal(5, columns))
            for single in [False, True]:
                assert_array_equal(_core.product(left, right, SERIAL, single), left @ right)


@pytest.mark.parametrize("shape", [(0, 3, 2), (3, 0, 2), (3, 2, 0)], ids=str)
def test_empty_products(shape):
    left, right = np.ones(shape[:2]), np.ones(shape[1:])
    assert_array_equal(_core.product(left, right, SERIAL), left @ right, strict=True)


def test_mismatched_factors_are_refused():
    with pytest.raises(ValueError, match="shapes"):
        _core.product(normal(2, 3), normal(4, 2), SERIAL)


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("shape", [(301, 530, 407), (9, 60_000, 11), (3000, 900, 1), (1, 900, 3000)], ids=str)
def test_product_does_not_depend_on_threads(shape, single):
    left, right = normal(*shape[:2]), normal(*shape[1:])
    serial = _core.product(left, right, SERIAL, single)
    for threads in [2, 5]:
        assert_array_equal(_core.product(left, right, Runtime(threads), single), serial)


@pytest.mark.parametrize("size", [1, 2, 31, 64, 65, 333])
def test_cholesky_matches_numpy_from_the_lower_triangle(size):
    matrix = definite(size)
    factor = _core.Cholesky(np.tril(matrix), SERIAL)
    assert factor.dependent == []
    assert_allclose(factor.log_determinant, np.linalg.slogdet(matrix)[1], rtol=1e-12)
    assert_allclose(factor.inverse_factor, np.linalg.inv(np.linalg.cholesky(matrix)), atol=1e-13)
    assert_allclose(factor.inverse(SERIAL), np.linalg.inv(matrix), atol=1e-13)


def test_cholesky_leaves_out_dependent_columns_in_any_units():
    data = normal(400, 150)
    data[:, 0], data[:, 70], data[:, 149] = 0, -data[:, 3], data[:, 5] + data[:, 100]
    units = np.geomspace(1e-9, 1e9, 150)
    factor = _core.Cholesky(data.T @ data * np.outer(units, units), SERIAL, 1e-12)
    assert factor.dependent == [0, 70, 149]
    kept = np.setdiff1d(range(150), factor.dependent)
    expected = np.zeros((150, 150))
    expected[np.ix_(kept, kept)] = np.linalg.inv(data[:, kept].T @ data[:, kept])
    assert_allclose(factor.inverse(SERIAL) * np.outer(units, units), expected, atol=1e-13)


def test_cholesky_does_not_depend_on_threads():
    serial, threaded = (_core.Cholesky(definite(700), Runtime(n)).inverse(Runtime(n)) for n in [1, 3])
    assert_array_equal(threaded, serial)

"""The forms that a table comes in, and bad ones."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from table_reference import random_table

from bisector import table_path

COUNTS = random_table((2, 3, 2), 300) * (np.arange(12) != 4).reshape(2, 3, 2)
FACTORS = {"a": ["NA", "None"], "b": ["01", "1", "=1+1"], "c": [3, 7]}
CELLS = (
    pd.MultiIndex.from_product(FACTORS.values(), names=FACTORS).to_frame(index=False).assign(n=COUNTS.ravel())
)
ROWS = CELLS.loc[CELLS.index.repeat(CELLS["n"]), list(FACTORS)].sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (CELLS, {"count": "n"}),
        (CELLS[CELLS["n"] > 0].rename(columns={"n": "Freq"}), {}),
        (pd.concat([CELLS.assign(n=CELLS["n"] / 2)] * 2), {"count": "n"}),
        (CELLS.set_index(list(FACTORS)), {"count": "n"}),
        (ROWS, {}),
        (ROWS.value_counts(), {}),
        (
            pd.crosstab(
                [ROWS["a"].to_numpy(), ROWS["b"].to_numpy()],
                ROWS["c"].to_numpy(),
                rownames=["a", "b"],
                colnames=["c"],
            ),
            {},
        ),
        (pl.DataFrame(ROWS.to_dict("list")), {}),
        (COUNTS.tolist(), {"factors": FACTORS}),
        (np.asfortranarray(COUNTS, np.float32), {"factors": FACTORS}),
        (np.repeat(COUNTS, 2, axis=1)[:, ::2], {"factors": FACTORS}),
    ],
)
def test_every_form_gives_the_same_path(data, options):
    path, expected = table_path(data, **options), table_path(COUNTS, factors=FACTORS)
    assert path.factors == FACTORS and path.order == expected.order
    assert_array_equal(path.counts, COUNTS)
    assert_array_equal(path.radius, expected.radius)
    assert path.select().criterion.value == expected.select().criterion.value


def test_the_input_is_neither_changed_nor_held(tmp_path):
    np.save(tmp_path / "counts.npy", COUNTS.astype(float))
    assert table_path(np.load(tmp_path / "counts.npy", mmap_mode="r")).pseudo_count > 0
    counts = COUNTS.astype(float)
    path = table_path(counts)
    assert_array_equal(counts, COUNTS)
    counts[:] = 1
    assert_array_equal(path.counts, COUNTS)


@pytest.mark.parametrize("by", ["term", "parameter"])
def test_an_unused_level_and_a_constant_factor_change_nothing(by):
    untidy = ROWS.assign(b=pd.Categorical(ROWS["b"], ["never", *FACTORS["b"]]), d="same")
    path, clean = table_path(untidy, by=by), table_path(ROWS, by=by)
    assert path.order == clean.order
    assert "b[never]" in path.notes[0] and path.notes[1].endswith(": d.")
    assert_allclose(path.fitted(1)[:, 1:, :, 0], clean.fitted(1))
    assert not path.fitted(1)[:, 0].any()
    assert path.model(2).df == clean.model(2).df
    pd.testing.assert_frame_equal(path.model(2).parameters, clean.model(2).parameters)


def test_missing_values_are_dropped_on_request():
    cells = pd.concat([CELLS, CELLS[:1].assign(a=None), CELLS[:1].assign(n=np.nan)])
    with pytest.raises(ValueError, match="column 'a', row 12"):
        table_path(cells, count="n")
    path = table_path(cells, count="n", missing="drop")
    assert_array_equal(path.counts, COUNTS)
    assert "2 of 14" in path.notes[0]


@pytest.mark.parametrize(
    "zeros", [COUNTS == 0, [{"a": "NA", "b": ["=1+1"], "c": 3}], CELLS.loc[[4], list(FACTORS)]]
)
def test_ways_to_name_structural_zeros(zeros):
    path = table_path(ROWS, structural_zeros=zeros)
    assert path.pseudo_count == 0 and path.n_parameters[0] == 11


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[1, np.nan], [2, 3]], {}, "counts must not be missing.*column 1, row 0"),
        (np.full((2, 2, 2), np.inf), {}, r"infinite.*\(0, 0, 0\)"),
        ([[1, 2], [-1, 3]], {}, "counts must not be negative.*column 0, row 1"),
        (CELLS.assign(n=-CELLS["n"]), {"count": "n"}, "'n' must not be negative.*row 0"),
        (np.zeros((2, 2)), {}, "all counts are 0"),
        (np.zeros((0, 2)), {}, "all counts are 0"),
        (np.full((2, 2), 1e300), {}, "add up to"),
        ([1, 2, 3], {}, "at least 2 factors"),
        ([["a", "b"], ["c", "d"]], {}, "real numbers"),
        (ROWS[:0], {}, "no rows"),
        (ROWS.assign(a=None), {"missing": "drop"}, "no rows"),
        (CELLS, {}, "column 'n'.*name it as the count"),
        (ROWS.assign(age=np.arange(len(ROWS)) % 50), {}, "column 'age' has 50 different numbers"),
        (CELLS, {"count": "m"}, "count has 'm'"),
        (CELLS.assign(count=1, Freq=1), {}, "could hold the counts"),
        (pd.crosstab(CELLS["a"], CELLS["b"], margins=True), {}, "without margins"),
        (pd.DataFrame(np.eye(30)), {}, "1,073,741,824 cells"),
        (np.ones((2,) * 14), {"max_order": 14}, "16,384 parameters.*lower max_order"),
        (np.ones((2,) * 14), {"keep": [range(14)]}, "16,384 parameters.*keep"),
        (COUNTS, {"max_order": 0}, "max_order"),
        (COUNTS, {"by": "cell"}, "by must be"),
        (COUNTS, {"pseudo_count": -1}, "pseudo_count"),
        (COUNTS, {"keep": [(0, 3)]}, "keep has 3"),
        (COUNTS, {"factors": ["a", "a", "b"]}, "different name"),
        (COUNTS, {"factors": FACTORS | {"c": [1]}}, "2 different levels"),
        (COUNTS, {"structural_zeros": np.zeros((2, 2), bool)}, r"shape \(2, 3, 2\)"),
        (ROWS, {"structural_zeros": {"a": "NA"}}, r"a\[NA\]:b\[01\]:c\[3\] is a structural zero"),
        (ROWS, {"structural_zeros": {"c": 1}}, "no level 1"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        table_path(data, **options)

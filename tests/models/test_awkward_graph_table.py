"""Awkward inputs to the predictions of graphs, and to tables."""

import numpy as np
import pandas as pd
import pytest
from graph_data import chain
from numpy.testing import assert_allclose
from table_reference import proportional_fit

from bisector import graph_path, table_path


def test_a_graph_predicts_one_row_by_its_names():
    frame = pd.DataFrame(chain(60, 3, 0.6) + 5, columns=list("abc"))
    model = graph_path(frame).select(size=3)
    others = np.column_stack([np.ones(60), frame[["b", "c"]]])
    expected = others[0] @ np.linalg.lstsq(others, frame["a"])[0]
    assert model.predict(frame.iloc[:1, ::-1].assign(id="x"))[0, 0] == pytest.approx(expected, rel=1e-6)
    with pytest.raises(ValueError, match="lacks the columns b"):
        model.predict(frame.drop(columns="b"))


@pytest.mark.parametrize("kind", [bool, np.uint8])
def test_counts_of_a_small_type_do_not_overflow(kind):
    counts = (np.random.default_rng(0).integers(0, 4, (20, 3)) * 80).astype(kind)
    counts[:, 0] = 255
    expected = proportional_fit(counts.astype(float), [(0,), (1,)])
    assert_allclose(table_path(counts).model(-1).fitted_counts, expected, rtol=1e-6)


@pytest.mark.parametrize("criterion", ["bic", "evidence", "cv"])
def test_exact_independence_gives_the_model_of_independence(criterion):
    counts = np.einsum("i,j,k->ijk", [10, 20], [1, 2, 3], [4, 1])
    path = table_path(counts)
    assert_allclose(path.radius, 0, atol=1e-5)
    assert path.select(criterion).generating_class == "[A][B][C]"


def test_a_duplicated_factor_gives_a_finite_model():
    rows = pd.DataFrame(np.random.default_rng(0).choice(["x", "y"], (200, 2)), columns=["a", "b"])
    path = table_path(rows.assign(copy=rows["a"]))
    model = path.select()
    assert "no maximum likelihood estimate" in path.notes[0] and model.generating_class == "[a:copy][b]"
    assert_allclose(model.fitted_counts, proportional_fit(path.counts, [(0, 2), (1,)]), atol=1e-6)
    assert np.isfinite(model.parameters["estimate"]).all()

"""Graphs, tables, geometry and designs match labelled arguments by their labels, or refuse them."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats
from sklearn import config_context
from sklearn.model_selection import GroupKFold, cross_val_score

from bisector import BisectorGraph, graph_path, table_path
from bisector.design import d_optimal, rasch_poisson
from bisector.geometry import canonical_correlations, explain, principal_axes

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(90, 4)).cumsum(axis=1), [f"r{row}" for row in range(90)], list("abcd"))
COUNTS = pd.DataFrame(
    [[0, 12, 30], [25, 8, 0], [9, 14, 21]],
    pd.Index(list("xyz"), name="from"),
    pd.Index(list("uvw"), name="to"),
)


def xarray_of(frame):
    return pytest.importorskip("xarray").DataArray(frame)


TABLES = {
    "pandas": lambda frame: frame,
    "arrow": pa.Table.from_pandas,
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "xarray": xarray_of,
}
every_table = pytest.mark.parametrize("convert", TABLES.values(), ids=TABLES)


def adjacency(names, edge=("a", "b")):
    frame = pd.DataFrame(False, list(names), list(names))
    frame.loc[edge] = True
    return frame


def missing_edges(**options):
    precision = graph_path(options.pop("data", X), **options).precision(0)
    return np.argwhere(np.triu(precision == 0)).tolist()


@every_table
def test_an_adjacency_frame_is_matched_by_name(convert):
    assert missing_edges(data=convert(X), forbid=convert(adjacency("dcba"))) == [[0, 1]]


@pytest.mark.parametrize(
    "forbid",
    [
        adjacency("dcba").loc[list("bdac")],
        adjacency("cba"),
        adjacency("dcba").astype("boolean"),
        nx.to_pandas_adjacency(nx.Graph([("b", "a")])),
        pd.DataFrame(adjacency("abcd").to_numpy()),
        pd.DataFrame({"source": ["b"], "target": ["a"]}),
        pa.table({"source": ["b"], "target": ["a"]}),
    ],
)
def test_other_frames_of_edges(forbid):
    assert missing_edges(forbid=forbid) == [[0, 1]]


def test_an_adjacency_frame_of_other_variables_is_refused():
    with pytest.raises(ValueError, match="keep has the label 'z'"):
        graph_path(X, keep=adjacency("abcz"))


def test_integer_names_are_names():
    numbered = X.set_axis([1, 2, 3, 4], axis=1)
    assert missing_edges(data=numbered, forbid=adjacency([4, 3, 2, 1], (1, 2))) == [[0, 1]]
    fitted = BisectorGraph(forbid=[(1, 2)]).fit(numbered)
    assert fitted.precision_[0, 1] == 0 and (2, 3) in fitted.edges_
    assert fitted.score(numbered.iloc[:, ::-1]) == fitted.score(numbered)


@every_table
def test_a_covariance_frame_names_the_variables(convert):
    assert graph_path(covariance=convert(X.cov()), n_samples=90).order == graph_path(X).order


def test_the_rows_of_a_covariance_are_matched_to_its_columns():
    found = graph_path(covariance=X.cov()[::-1], n_samples=90)
    np.testing.assert_allclose(found.precision(0), np.linalg.inv(X.cov()))


@every_table
def test_the_graph_estimator_finds_its_columns_by_name(convert):
    fitted, turned = BisectorGraph().fit(convert(X)), convert(X.iloc[:, ::-1])
    density = stats.multivariate_normal(fitted.location_, fitted.covariance_)
    assert fitted.score(turned) == pytest.approx(density.logpdf(X).mean())
    np.testing.assert_allclose(fitted.mahalanobis(turned), fitted.mahalanobis(X))
    assert fitted.error_norm(X.cov().iloc[::-1, ::-1]) == fitted.error_norm(X.cov().to_numpy())


def test_the_graph_estimator_takes_a_splitters_groups():
    sites = pd.Series(np.arange(90) % 7, X.index)
    expected = BisectorGraph("cv", cv=list(GroupKFold(3).split(X, groups=sites))).fit(X)
    estimator = BisectorGraph("cv", cv=GroupKFold(3))
    found = estimator.fit(X, groups=sites[::-1]).model_.criterion.values
    np.testing.assert_allclose(found, expected.model_.criterion.values)
    with config_context(enable_metadata_routing=True):
        assert np.isfinite(cross_val_score(estimator, X, cv=GroupKFold(2), params={"groups": sites})).all()


@pytest.mark.parametrize(
    "form",
    [lambda mask: mask, lambda mask: mask.T, lambda mask: mask.stack(), lambda mask: 1 * mask, xarray_of],
)
def test_a_mask_of_structural_zeros_is_matched_by_level(form):
    expected = table_path(COUNTS.to_numpy(), structural_zeros=COUNTS.to_numpy() == 0).fitted(1)
    found = table_path(COUNTS, structural_zeros=form((COUNTS == 0).iloc[::-1, [1, 2, 0]]))
    np.testing.assert_allclose(found.fitted(1), expected)


def test_a_mask_that_does_not_name_its_factors_is_refused():
    with pytest.raises(ValueError, match=r"must name the factors \(from, to\)"):
        table_path(COUNTS, structural_zeros=(COUNTS == 0).rename_axis(index=None, columns=None))


@pytest.mark.parametrize("kind", ["arrow", "polars", "lazy"])
def test_other_tables_of_cells(kind):
    cells = COUNTS.stack().rename("count").reset_index()
    empty = cells.loc[cells["count"] == 0, ["to", "from"]]
    found = table_path(TABLES[kind](cells), structural_zeros=TABLES[kind](empty))
    np.testing.assert_allclose(found.fitted(1), table_path(COUNTS, structural_zeros=COUNTS == 0).fitted(1))


def test_an_xarray_of_counts_names_its_factors_and_levels():
    counts = RNG.poisson(20, (2, 3, 2))
    labelled = pytest.importorskip("xarray").DataArray(counts, {"q": list("zyx")}, list("pqr"))
    found, expected = (
        table_path(labelled),
        table_path(counts, factors={"p": [0, 1], "q": list("zyx"), "r": [0, 1]}),
    )
    pd.testing.assert_frame_equal(found.select().residuals, expected.select().residuals)


def test_geometry_matches_rows_by_their_index():
    weights = pd.Series(RNG.integers(1, 4, 90), X.index)
    found = explain(X[["a", "b"]], X.c[::-1], sample_weight=weights.sort_values())
    expected = explain(X[["a", "b"]], X.c.to_numpy(), sample_weight=weights.to_numpy())
    pd.testing.assert_frame_equal(found.coefficients(), expected.coefficients())
    assert canonical_correlations(X.a, X[["b"]][::-1]).pairs.correlation[0] == pytest.approx(X.a.corr(X.b))
    with pytest.raises(ValueError, match="index of Y differs"):
        canonical_correlations(X[:45], X[45:])


@every_table
def test_geometry_reads_other_tables(convert):
    pd.testing.assert_frame_equal(principal_axes(convert(X)).loadings, principal_axes(X).loadings)
    assert explain(convert(X[["a"]]), X.b).summary()["r_squared"] == pytest.approx(X.a.corr(X.b) ** 2)


@every_table
@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_a_guess_is_matched_to_the_candidates_columns(convert, kind):
    expected = d_optimal(X[["a", "b"]].to_numpy(), [0.3, 1, -0.5])
    found = d_optimal(convert(X[["a", "b"]]), kind({"b": -0.5, "const": 0.3, "a": 1}))
    assert found.log_det == pytest.approx(expected.log_det)


def test_a_guess_with_other_labels_is_refused():
    with pytest.raises(ValueError, match="guess has the labels const, a, z, but needs one for the intercept"):
        d_optimal(X[["a", "b"]], pd.Series({"const": 0.3, "a": 1, "z": -0.5}))


def test_rasch_coefficients_are_matched_to_the_rules():
    beta = pd.Series({"q": -2, "p:q": 0.4, "Intercept": 1, "p": -0.5})
    assert rasch_poisson(2, 2, beta, names=["p", "q"]).model.beta.tolist() == [1, -0.5, -2, 0.4]


def test_a_designs_weights_are_matched_to_its_points():
    design = d_optimal(X[["a", "b"]], [0.3, 1, -0.5])
    weights = pd.Series(design.weights, design.points.index)
    assert design.efficiency(design.points, weights.sort_values()) == pytest.approx(1)
    with pytest.raises(ValueError, match="index of weights differs from that of points"):
        design.efficiency(design.points, weights.reset_index(drop=True))


def test_numbers_held_as_objects_make_a_graph():
    assert BisectorGraph().fit(X.astype(object)).edges_ == BisectorGraph().fit(X).edges_

"""A regression matches labelled arguments by their labels, or refuses them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bisector
from bisector import BisectorClassifier, BisectorRegressor, GroupLars, glm_path, gram_path, lars_path

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 4)), [f"r{row}" for row in range(120)], list("abcd"))
OFFSET = pd.Series(RNG.normal(size=120) / 2, X.index)
WEIGHTS = pd.Series(RNG.integers(1, 4, 120), X.index)
Y = 2 * X.a - X.b + OFFSET + RNG.normal(size=120)
COUNTS = pd.Series(RNG.poisson(np.exp(1 + X.a / 2 + OFFSET)), X.index)
SITES = pd.Series(RNG.integers(0, 8, 120), X.index)
ESTIMATORS = [(BisectorRegressor, Y), (BisectorClassifier, Y > 0), (GroupLars, Y)]


def shuffled(values, seed=1):
    return values.sample(frac=1, random_state=seed)


def xarray_of(frame):
    return pytest.importorskip("xarray").DataArray(frame)


TABLES = {
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "xarray": xarray_of,
    "dataset": lambda frame: pytest.importorskip("xarray").Dataset(frame),
}


def test_rows_are_matched_by_their_index():
    found = glm_path(X, shuffled(Y), sample_weight=shuffled(WEIGHTS, 2), offset=shuffled(OFFSET, 3))
    roots = np.sqrt(WEIGHTS.to_numpy())
    solution = np.linalg.lstsq(np.c_[np.ones(120), X] * roots[:, None], (Y - OFFSET) * roots)[0]
    np.testing.assert_allclose(found.coef[0], solution[1:])
    forward = lars_path(X.assign(y=Y - OFFSET), ["y"], sample_weight=shuffled(WEIGHTS))
    np.testing.assert_allclose(forward.coef[-1], solution[1:])


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, xarray_of])
def test_a_stored_index_and_coordinates_are_labels(convert):
    np.testing.assert_allclose(glm_path(convert(shuffled(X)), Y).coef, glm_path(X, Y).coef)


@pytest.mark.parametrize(
    ("table", "y", "cause"),
    [
        (X[:60], Y[60:], "y has no row 'r0'"),
        (X, Y.reset_index(drop=True), "y has no row 'r0'"),
        (X.set_axis(SITES), shuffled(Y.set_axis(SITES)), "a label is repeated"),
        (X.reset_index(drop=True), shuffled(Y.reset_index(drop=True)), "may have been reset"),
        (shuffled(X.reset_index(drop=True)), Y.reset_index(drop=True), "may have been reset"),
        (X.set_axis(pd.MultiIndex.from_arrays([SITES, X.index])), Y, "y has no row"),
    ],
)
def test_an_index_that_cannot_be_matched_is_refused(table, y, cause):
    for fit in (glm_path, lars_path, BisectorRegressor().fit, GroupLars().fit):
        with pytest.raises(ValueError, match=f"index of y differs from that of X.*{cause}"):
            fit(table, y)


def test_arguments_must_agree_where_x_has_no_index():
    with pytest.raises(ValueError, match="index of sample_weight differs from that of y"):
        glm_path(X.to_numpy(), Y, sample_weight=shuffled(WEIGHTS))


def test_an_index_with_repeats_is_fine_if_it_is_shared():
    np.testing.assert_allclose(glm_path(X.set_axis(SITES), Y.set_axis(SITES)).coef, glm_path(X, Y).coef)


@pytest.mark.parametrize(("kind", "y"), ESTIMATORS)
def test_estimators_match_rows_in_fit_and_score(kind, y):
    plain = kind().fit(X, y.to_numpy(), WEIGHTS.to_numpy())
    fitted = kind().fit(X, shuffled(y), shuffled(WEIGHTS, 2))
    np.testing.assert_allclose(fitted.coef_, plain.coef_)
    assert fitted.score(X, shuffled(y), shuffled(WEIGHTS, 2)) == plain.score(X, y, WEIGHTS)


def test_an_estimator_matches_the_offset_of_new_rows():
    fitted = BisectorRegressor().fit(X, Y, offset=OFFSET)
    np.testing.assert_allclose(fitted.predict(X, shuffled(OFFSET)), fitted.predict(X, 0) + OFFSET)


def test_responses_and_their_offsets_are_matched_by_name():
    both, shifts = pd.DataFrame({"u": Y, "v": X.c + COUNTS}), pd.DataFrame({"v": COUNTS, "u": OFFSET})
    np.testing.assert_allclose(glm_path(X, both, offset=shifts).coef, glm_path(X, both - shifts).coef)
    for fitted in (BisectorRegressor().fit(X, both), GroupLars().fit(X, both)):
        assert fitted.score(X, both[["v", "u"]]) == r2_score(both, fitted.predict(X))


@pytest.mark.parametrize("convert", TABLES.values(), ids=TABLES)
def test_other_tables_are_read_by_name(convert):
    expected = glm_path(X, Y).select()
    for model in (
        glm_path(convert(X), Y).select(),
        glm_path(convert(X.assign(y=Y)), formula="y ~ .").select(),
    ):
        assert model.terms == ["a", "b"]
        np.testing.assert_allclose(model.predict(convert(X.iloc[:, ::-1])), expected.predict(X))
    for kind, y in ESTIMATORS:
        fitted = kind().fit(convert(X), y)
        assert fitted.feature_names_in_.tolist() == list("abcd")
        np.testing.assert_allclose(fitted.predict(convert(X.iloc[:, ::-1])), kind().fit(X, y).predict(X))


def test_an_arrow_table_keeps_its_factors():
    frame = X.assign(f=pd.Categorical(SITES % 3, [2, 1, 0]).rename_categories(str), g=SITES.astype(str))
    assert glm_path(pa.Table.from_pandas(frame), Y).column_names == glm_path(frame, Y).column_names


def test_an_xarray_of_three_dimensions_is_refused():
    with pytest.raises(ValueError, match="dimensions dim_0, dim_1, dim_2 is no table"):
        glm_path(xarray_of(np.ones((120, 2, 2))), Y)


@pytest.mark.parametrize("kind", [dict, pd.Series])
@pytest.mark.parametrize("path", [glm_path, lars_path])
def test_groups_are_matched_by_column_name(path, kind):
    groups = {"d": "q", "b": "p", "other": "r", "c": "q", "a": "p"}
    np.testing.assert_allclose(path(X, Y, groups=kind(groups)).coef, path(X, Y, groups=list("ppqq")).coef)
    del groups["c"]
    with pytest.raises(ValueError, match=r"groups .* no (key|label) 'c'"):
        path(X, Y, groups=kind(groups))


def test_groups_without_names_go_by_position():
    assert glm_path(X, Y, groups=pd.Series(list("ppqq"))).order == ["q", "p"]
    assert glm_path(X.to_numpy(), Y, groups=pd.Series(list("ppqq"), X.columns)).order == ["q", "p"]


def test_sums_are_matched_by_name():
    products, cross = X.T @ X, X.T @ Y
    found = gram_path(products[::-1], cross[::-1], Y @ Y, 120)
    np.testing.assert_allclose(found.coef[0], np.linalg.solve(products, cross))
    with pytest.raises(ValueError, match="xty has no label 'a'"):
        gram_path(products, cross.rename({"a": "z"}), Y @ Y, 120)


@pytest.mark.parametrize("argument", ["sample_weight", "offset"])
def test_a_dot_leaves_out_the_columns_that_arguments_name(argument):
    frame = X.assign(y=Y, w=WEIGHTS)
    expected = glm_path(X, Y, **{argument: WEIGHTS}).coef
    np.testing.assert_allclose(glm_path(frame, formula="y ~ .", **{argument: "w"}).coef, expected)
    np.testing.assert_allclose(glm_path(frame, "y", formula=".", **{argument: "w"}).coef, expected)
    assert sorted(glm_path(frame, formula="I(y / w) ~ .", **{argument: "w"}).order) == list("abcd")
    assert glm_path(frame, formula="y ~ np.log(w)", **{argument: "w"}).order == ["np.log(w)"]


@pytest.mark.parametrize(
    "classes", [[3, 7], [-1.0, 1.0], [False, True], ["no", "yes"], [5, 1, 3], list("zyx")]
)
def test_a_classifiers_model_has_its_classes(classes, tmp_path):
    fitted = BisectorClassifier().fit(X, np.array(classes)[pd.qcut(Y, len(classes), labels=False)])
    fitted.model_.save(tmp_path / "model.json")
    for model in (bisector.load(tmp_path / "model.json"), fitted.path_.select()):
        assert model.classes == sorted(classes)
    assert bisector.load(tmp_path / "model.json").predict(X, kind="class").tolist() == list(fitted.predict(X))


@pytest.mark.parametrize(("kind", "y"), ESTIMATORS)
def test_an_estimator_needs_no_values_in_unused_columns(kind, y):
    fitted = kind(criterion=2).fit(X, y)
    np.testing.assert_array_equal(fitted.predict(X.assign(d=np.nan, more="text")), fitted.predict(X))
    with pytest.raises(ValueError, match="no column 'a'"):
        fitted.predict(X.drop(columns="a"))


@pytest.mark.parametrize(
    ("estimator", "y"), [(BisectorRegressor("poisson"), COUNTS), (BisectorClassifier(), Y > 0)]
)
def test_an_offset_is_routed_to_fit_and_score(estimator, y):
    expected = []
    for train, test in KFold(3).split(X):
        fitted = estimator.fit(X.iloc[train], y.iloc[train], offset=OFFSET.iloc[train])
        predicted = fitted.predict(X.iloc[test], OFFSET.iloc[test])
        expected.append(
            np.mean(predicted == y.iloc[test]) if y.dtype == bool else r2_score(y.iloc[test], predicted)
        )
    with config_context(enable_metadata_routing=True):
        np.testing.assert_allclose(
            cross_val_score(estimator, X, y, cv=KFold(3), params={"offset": OFFSET}), expected
        )
        pipeline = make_pipeline(StandardScaler(), estimator)
        search = GridSearchCV(pipeline, {}, cv=KFold(3)).fit(X, y, offset=OFFSET)
    assert search.best_score_ == pytest.approx(np.mean(expected))


def test_an_offset_column_reaches_any_scorer():
    frame, estimator = X.assign(exposure=OFFSET), BisectorRegressor("poisson")
    found = cross_val_predict(estimator, frame, COUNTS, cv=KFold(2), params={"offset": "exposure"})
    fitted = estimator.fit(X[60:], COUNTS[60:], offset=OFFSET[60:])
    np.testing.assert_allclose(found[:60], fitted.predict(X[:60], OFFSET[:60]))
    fitted = pickle.loads(pickle.dumps(estimator.fit(frame[60:], COUNTS[60:], offset="exposure")))
    np.testing.assert_allclose(found[:60], fitted.predict(frame[:60]))


@pytest.mark.parametrize(("kind", "y"), ESTIMATORS)
def test_a_splitters_groups_are_given_to_fit(kind, y):
    expected = kind(criterion="cv", cv=list(GroupKFold(3).split(X, y, SITES))).fit(X, y)
    estimator = kind(criterion="cv", cv=GroupKFold(3))
    fitted = estimator.fit(X, y, groups=shuffled(SITES))
    np.testing.assert_allclose(fitted.model_.criterion.values, expected.model_.criterion.values)
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(estimator, X, y, cv=GroupKFold(2), params={"groups": SITES}).min() > 0.5


def test_an_integer_is_a_name_before_it_is_a_position():
    assert 1 not in glm_path(X.set_axis([1, 2, 3, 4], axis=1), Y, keep=[1]).order
    assert 2001 not in glm_path(X.set_axis([2001, 2002, 2003, 2004], axis=1), Y, keep=[0]).order
    with pytest.raises(ValueError, match="keep has 0, which is not among the names 1, 2, 3, 4"):
        glm_path(X.set_axis([1, 2, 3, 4], axis=1), Y, keep=[0, 1])
    with pytest.raises(ValueError, match="not a mask"):
        glm_path(X.to_numpy(), Y, keep=[False, False, False, True])


@pytest.mark.parametrize(
    "form",
    [
        pd.Series.to_frame,
        pa.array,
        lambda y: pa.table({"y": y}),
        lambda y: pl.DataFrame({"y": y.tolist()}, {"y": pl.Enum(["low", "high"])}),
    ],
)
def test_classes_keep_their_own_order(form):
    y = pd.cut(Y, [-np.inf, 0, np.inf], labels=["low", "high"])
    model = glm_path(X, form(y), "binomial").select()
    assert model.classes == ["low", "high"] and model.coef[0] > 0

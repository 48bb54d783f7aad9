"""A formula gives the model of the columns worked out by hand, and each row's prediction is its own."""

import decimal
import pickle
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from formulaic import model_matrix
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import bisector
from bisector import glm_path
from bisector.data.formula.coding import ParsedFormula


def sample(n=200):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(18, 90, n), "b": rng.integers(1, 60, n), "x": rng.normal(size=n)})
    frame = frame.assign(z=rng.uniform(0.5, 4, n), p=rng.random(n) < 0.5, q=rng.random(n) < 0.5)
    frame = frame.assign(f=rng.choice(["lo", "mid", "(1,2]"], n), g=rng.choice(["u", "v"], n))
    frame["stamp"] = (pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 10**8, n), "s")).astype(str)
    frame = frame.assign(**{"x y": frame.x**2, "x-y": frame.z**2, "w.1": frame.z, "log": frame.a / 9})
    return frame.assign(y=frame.x + frame.z + rng.normal(size=n))


FRAME = sample()


def full(*arguments, **options):
    path = glm_path(*arguments, **options)
    return path.select(size=path.n_steps)


def coded(formula, frame):
    coding, matrix = ParsedFormula(formula, frame, True).code(frame)
    return coding.column_names, matrix.columns(np.arange(matrix.shape[1]))


BY_HAND = {
    "I(a**12)": lambda d: (1.0 * d.a) ** 12,
    "I(a**-1)": lambda d: 1 / d.a,
    "a.pow(12)": lambda d: (1.0 * d.a) ** 12,
    "I(a.astype('int8') * b.astype('int8'))": lambda d: d.a * d.b,
    "I(p + q)": lambda d: 1.0 * d.p + d.q,
    "I((x > 0) - (z > 2))": lambda d: 1.0 * (d.x > 0) - (d.z > 2),
    "I(-p)": lambda d: -1.0 * d.p,
    "I(~p | q)": lambda d: ~d.p | d.q,
    "exp(p)": lambda d: np.exp(1.0 * d.p),
    "exp10(x)": lambda d: 10**d.x,
    "np.log(z).clip(0, 1)": lambda d: np.log(d.z).clip(0, 1),
    "I(np.log(z).clip(0, 1))": lambda d: np.log(d.z).clip(0, 1),
    "C(np.where(x > 0, 'up', 'down'))": lambda d: d.x > 0,
    "np.where(x > 0, 'up', 'down')": lambda d: d.x > 0,
    "I(x - x.mean())": lambda d: d.x - d.x.mean(),
    "I(z / np.max(z) + len(z))": lambda d: d.z / d.z.max() + len(d),
    "I((x - x.mean()).abs().max() * z)": lambda d: (d.x - d.x.mean()).abs().max() * d.z,
    "np.digitize(x, x.quantile([0.3, 0.6]))": lambda d: np.digitize(d.x, d.x.quantile([0.3, 0.6])),
    "np.max([x, z], axis=0)": lambda d: np.maximum(d.x, d.z),
    "I(sum([x, z]))": lambda d: d.x + d.z,
    "I(f.str.len())": lambda d: [len(label) for label in d.f],
    "I(np.array([2, 7, 1])[b % 3])": lambda d: (d.b % 3).map({0: 2, 1: 7, 2: 1}),
    "I(center(x) * center(x))": lambda d: (d.x - d.x.mean()) ** 2,
    "I(center(`x y`) * center(`x-y`))": lambda d: (d["x y"] - d["x y"].mean()) * (d.z**2 - (d.z**2).mean()),
    "center(Q('x y'))": lambda d: d["x y"] - d["x y"].mean(),
    "np.tanh(`a` / 50)": lambda d: np.tanh(d.a / 50),
    "log(`w.1`)": lambda d: np.log(d.z),
    "log(log)": lambda d: np.log(d.a / 9),
    "I(f == '(1,2]')": lambda d: d.f == "(1,2]",
    "I(g.map({'u': 2, 'v': 7}))": lambda d: np.where(d.g == "u", 2, 7),
    "I(stamp.str[:4].astype(int))": lambda d: pd.to_datetime(d.stamp).dt.year,
}


@pytest.mark.parametrize("term", BY_HAND)
def test_a_term_is_its_column_worked_out_by_hand(term, tmp_path):
    column = np.asarray(BY_HAND[term](FRAME), float)
    assert_allclose(coded(term, FRAME)[1][:, 0], column, rtol=1e-13)
    model = full(FRAME, formula=f"y ~ {term}")
    model.save(tmp_path / "model.json")
    expected = model.intercept + model.coef[0] * column
    for copy in (model, bisector.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert_allclose(copy.predict(FRAME[3:4]), expected[3:4])
        assert_allclose(copy.predict(FRAME[::-7]), expected[::-7])


@pytest.mark.parametrize("rows", [200, 12_000], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    "formula",
    [
        "f * g * x + C(b)",
        "f:g + C(b):x",
        "0 + C(b):g + z",
        "f / poly(x, 2) + C(b, Treatment(7))",
        "C(b, contr.sum) * g + C(f, contr.helmert) + C(f, contr.poly):z",
        "g:bs(x, df=5, include_intercept=True) + hashed(a, levels=40) + 2:z",
    ],
)
def test_the_columns_are_formulaics(formula, rows):
    frame = sample(rows)
    expected = model_matrix(formula, frame).drop(columns="Intercept", errors="ignore")
    names, matrix = coded(formula, frame)
    assert names == list(expected)
    assert_allclose(matrix, expected, atol=1e-12)


@pytest.mark.parametrize(
    "kind",
    ["int8", "uint8", "Int8", "float16", "float32", "int8[pyarrow]", object, "decimal", "arrow decimal"],
)
def test_the_type_of_a_number_does_not_matter(kind):
    numbers, formula = FRAME[["a", "b"]], "a * b + I(b - a) + log(a) + poly(b, 3, raw=True) + scale(a)"
    if "decimal" in str(kind):
        typed = numbers.map(decimal.Decimal)
        typed = typed if kind == "decimal" else typed.astype(pd.ArrowDtype(pa.decimal128(5, 2)))
    else:
        typed = numbers.astype(kind)
    assert_allclose(coded(formula, typed)[1], coded(formula, numbers.astype(float))[1], rtol=1e-14)


@pytest.mark.parametrize(
    "term",
    [
        "x.rank()",
        "np.cumsum(x)",
        "lag(x).fillna(0)",
        "I(x - x.iloc[0])",
        "I(x / x.size)",
        "x.sort_values()",
        "x.expanding().mean()",
        "x.groupby(g).transform('mean')",
        "I(a.duplicated())",
        "C(x.rank() > 100)",
        "np.arange(len(x))",
    ],
)
def test_what_depends_on_other_rows_is_refused(term):
    with pytest.raises(ValueError, match="depends on the other rows"):
        glm_path(FRAME, formula=f"y ~ {term}")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I(a^2)", "write ** instead"),
        ("y ~ x + x^2", "I(x**2)"),
        ("y ~ I(x > 0 & z > 1)", "its own brackets"),
        ("a / b ~ x", "inside I()"),
        ("a - b ~ x", "inside I()"),
        ("y**2 ~ x", "inside I()"),
        ("a:g ~ x", "holds labels"),
        ("y ~ . - stmap", "did you mean 'stamp'"),
        ("y ~ x + y", "y is on the right side too"),
        ("y ~ 'x'", "backticks"),
        ("y ~ x z", "between `x` and `z`"),
        ("y ~ log(x", "in the formula"),
        ("y ~ I(x +)", "syntax"),
        ("y ~ ns(x, 3)", "'ns' is not defined"),
        ("y ~ I(3)", "one value per row"),
        ("y ~ I(x * 9**9**9**9)", "cannot be worked out"),
        ("y ~ poly(p, 2)", "number of different values"),
        ("y ~ C(g, levels=['u'])", "not listed: {'v'}"),
        ("y ~ C(g, Treatment('w'))", "not among"),
        ("y ~ C(g, [1, 2])", "a row for each level"),
        ("y ~ C(g, [[1], [2], [3]])", "contrasts for 3"),
        ("y ~ C(g.map({'u': 'a'}))", "no value in row"),
        ("y ~ (a + b + x + z + p + q)**9", "products of terms"),
    ],
)
def test_a_mistake_is_named(formula, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        glm_path(FRAME, formula=formula)


@pytest.mark.parametrize(
    ("left", "by_hand"),
    [
        ("a:b", lambda d: d.a * d.b),
        ("scale(a)", lambda d: (d.a - d.a.mean()) / d.a.std()),
        ("I(Q('a') - center(b))", lambda d: d.a - d.b + d.b.mean()),
        ("log(a) + b", lambda d: np.c_[np.log(d.a), d.b]),
    ],
)
def test_the_left_side_is_the_response_and_no_candidate(left, by_hand):
    frame = FRAME[["a", "x", "z"] + ["b"] * ("b" in left)].astype({"a": "int8"})[::-1]
    model, expected = full(frame, formula=f"{left} ~ ."), full(frame[["x", "z"]], by_hand(FRAME[::-1]))
    assert model.terms == ["x", "z"]
    assert_allclose(model.coef, expected.coef)


def test_a_dot_leaves_out_a_taken_column_that_a_term_may_still_use():
    parsed = ParsedFormula("y ~ . + log(a)", FRAME[["a", "x", "y"]], True, taken=["a"])
    assert parsed.code(FRAME)[0].column_names == ["x", "log(a)"]


def test_a_gap_in_a_scaled_response_drops_only_its_row():
    frame = FRAME.assign(y=FRAME.y.mask(FRAME.index == 3))
    model = full(frame, formula="scale(y) ~ x", missing="drop")
    assert_allclose(model.coef, full(frame.dropna(), formula="scale(y) ~ x").coef)


def test_a_response_of_labels():
    model = full(FRAME, formula="C(b % 3) ~ x", family="multinomial")
    assert_allclose(model.coef, full(FRAME[["x"]], FRAME.b % 3, "multinomial").coef)


@pytest.mark.parametrize(
    "levels",
    [
        lambda b: np.array(["A", "__other__", "c"])[b % 3],
        lambda b: pd.Categorical(b % 3 + 1, [0, 1, 2, 3]),
        lambda b: np.array([1, "1", "c"], object)[b % 3],
        lambda b: pd.cut(b, 3),
    ],
)
@pytest.mark.parametrize("term", ["h", "C(h)"])
def test_a_factor_is_coded_as_without_a_formula(levels, term):
    frame = pd.DataFrame({"h": levels(FRAME.b), "y": FRAME.y})
    model, expected = full(frame, formula=f"y ~ {term}"), full(frame, "y")
    assert_allclose(model.to_frame(), expected.to_frame())
    assert_allclose(model.predict(frame[:2]), expected.predict(frame[:2]))


def test_sum_contrasts_leave_out_an_unused_level():
    frame = FRAME.assign(g=pd.Categorical(FRAME.g, ["u", "v", "w"]))
    model = full(frame, formula="y ~ C(g, contr.sum)")
    assert model.intercept == pytest.approx(FRAME.groupby("g").y.mean().mean())


def test_whole_numbers_name_their_levels():
    frame = FRAME.assign(code=2**60 + FRAME.b % 2)
    names = coded("C(a // 50) + C(code)", frame)[0]
    assert names == ["C(a // 50)[T.1]", f"C(code)[T.{2**60 + 1}]"]


def test_a_spline_continues_past_its_range():
    model, new = full(FRAME, formula="y ~ bs(z, knots=[3, 2])"), np.array([-1, 0.2, 2.5, 6])
    knots = np.r_[[FRAME.z.min()] * 4, 2, 3, [FRAME.z.max()] * 4]
    expected = model.intercept + BSpline(knots, np.r_[0, model.coef], 3)(new)
    assert_allclose(model.predict(pd.DataFrame({"z": new})), expected)


def test_columns_named_by_numbers_or_with_dots():
    frame = FRAME[["x", "z", "y"]].set_axis([0, "Sepal.Length", "y"], axis=1)
    model = full(frame, formula="y ~ . + log(Sepal.Length)")
    assert_allclose(model.predict(frame), full(FRAME, formula="y ~ x + z + log(z)").predict(FRAME))


def test_a_model_with_interactions_is_saved(tmp_path):
    model = full(FRAME, formula="y ~ x * f * g")
    model.save(tmp_path / "model.json")
    assert_allclose(bisector.load(tmp_path / "model.json").predict(FRAME), model.predict(FRAME))


def test_code_cannot_change_the_frame():
    frame = sample()
    glm_path(frame, formula="y ~ np.exp(x, z)")
    pd.testing.assert_frame_equal(frame, FRAME)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (None, {"f[(1,2]]": [1, 2], "g[u]": [3]}),
        ("x + f * g", {"f[T.(1,2]]": [1, 2], "g[T.u]": [3]}),
        ("0 + f + C(g, Treatment('v'))", {"C(g, Treatment('v'))[T.v]": [3]}),
        ("C(f, contr.sum) + x:g + C(x > 0)", {"C(x > 0)[T.False]": [2]}),
    ],
)
def test_the_baselines_are_named_like_their_siblings(formula, expected):
    coding = full(FRAME[["x", "f", "g"]], FRAME.y, formula=formula).coding
    assert {name: columns.tolist() for name, columns in coding.baselines()} == expected

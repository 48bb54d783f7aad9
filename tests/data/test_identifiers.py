"""A term that all but identifies the rows is refused before it is coded."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from bisector import BisectorRegressor, glm_path, lars_path

ROWS = 6000
rng = np.random.default_rng(0)
TIMES = pd.Series(pd.date_range("2000", periods=ROWS))
FRAME = pd.DataFrame({"x": rng.normal(size=ROWS), "y": rng.normal(size=ROWS)})


@pytest.mark.parametrize(
    "labels",
    [TIMES.astype(str), TIMES.dt.date, TIMES.astype("category"), (FRAME.index // 2).astype(str)],
    ids=["text", "dates", "categorical", "pairs"],
)
def test_an_identifier_is_named(labels):
    frame = FRAME.assign(key=labels)
    for fit in (
        lambda: glm_path(frame, "y"),
        lambda: glm_path(frame, formula="y ~ ."),
        lambda: lars_path(frame, "y"),
        lambda: BisectorRegressor().fit(frame[["key", "x"]], frame.y),
    ):
        with pytest.raises(ValueError, match=r"'key' has \d,000 different labels in 6,000 rows"):
            fit()


@pytest.mark.parametrize(
    ("formula", "message"),
    [("y ~ C(x)", "6,000 different labels"), ("y ~ C(a) * C(b) * C(c)", "combinations of levels")],
)
def test_a_formula_is_refused_before_it_is_coded(formula, message):
    frame = FRAME.assign(a=FRAME.index % 200, b=FRAME.index % 199, c=FRAME.index % 197)
    glm_path(frame, formula="y ~ C(a % 2)")  # so that the imports are not counted
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            glm_path(frame, formula=formula)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("formula", [None, "y ~ x + key"])
def test_a_large_factor_with_enough_rows_is_fitted(formula):
    frame = FRAME.assign(key=(FRAME.index % 600).astype(str))
    model = glm_path(frame, None if formula else "y", formula=formula).select(size=2)
    within = FRAME - FRAME.groupby(frame.key).transform("mean")
    assert model.coef[0] == pytest.approx(within.x @ within.y / (within.x @ within.x))


def test_a_formula_may_leave_out_an_identifier_or_take_it_apart():
    frame = FRAME.assign(key=TIMES.astype(str))
    assert set(glm_path(frame, formula="y ~ . - key + C(key.str[5:7])").order) == {"x", "C(key.str[5:7])"}


@pytest.mark.parametrize("formula", [None, "y ~ ."])
def test_a_time_is_no_number(formula):
    with pytest.raises(ValueError, match=r"when.* must hold real numbers"):
        glm_path(FRAME.assign(when=TIMES), None if formula else "y", formula=formula)

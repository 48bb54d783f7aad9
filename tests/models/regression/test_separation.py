"""Under separation, the estimates that exist are those of the fit without the separated rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import sparse

from bisector import glm_path


def frame_with_empty_level(family, empty):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.normal(size=400), "g": rng.choice(list("abcd"), 400)})
    eta = 0.5 * frame.x + 0.8 * (frame.g == "c") + 0.3
    frame["x"] += 2 * (frame.g == empty)
    y = (
        eta + rng.logistic(size=400) > 0
        if family in ("binomial", "probit")
        else rng.negative_binomial(3, 3 / (3 + np.exp(eta)))
    )
    frame = frame.assign(y=1.0 * y * (frame.g != empty), time=rng.exponential(np.exp(-eta)))
    return frame.assign(y=1.0 * (frame.y > 0)) if family == "cox" else frame


def full(frame, family, **options):
    path = glm_path(
        frame, formula=("time + y" if family == "cox" else "y") + " ~ x + g", family=family, **options
    )
    return path, path.select(size=path.n_steps)


@pytest.mark.parametrize("family", ["binomial", "probit", "poisson", "negative_binomial", "tweedie", "cox"])
@pytest.mark.parametrize("empty", ["a", "d"])
def test_estimates_that_exist_are_at_their_limit(family, empty):
    frame = frame_with_empty_level(family, empty)
    (path, model), (_, limit) = full(frame, family, keep="x"), full(frame[frame.g != empty], family)
    assert model.coef[0] == pytest.approx(limit.coef[0], abs=1e-5)
    others = frame[frame.g != empty]
    gaps = model.predict(others, kind="link") - limit.predict(others, kind="link")
    assert np.abs(gaps - gaps[0] * (family == "cox")).max() < 1e-4
    if family != "tweedie":  # whose dispersion has the empty level's degrees of freedom
        assert model.to_frame().std_error["x"] == pytest.approx(limit.to_frame().std_error["x"], rel=1e-3)
    assert len(path.separated) == 1 and f"{empty}]" in path.separated[0]
    assert abs(path.coef[0, 0] - limit.coef[0]) < limit.to_frame().std_error["x"]
    assert np.abs(model.coef).max() < 15 and model.deviance < model.null_deviance


def test_the_limit_is_that_of_statsmodels():
    frame = frame_with_empty_level("poisson", "b")
    fit = smf.poisson("y ~ x + g", frame[frame.g != "b"]).fit(disp=0)
    table = full(frame, "poisson")[1].to_frame().drop("g[T.b]")
    assert table.estimate.to_numpy() == pytest.approx(fit.params.iloc[[0, 3, 1, 2]].to_numpy(), abs=1e-6)
    assert table.std_error.to_numpy() == pytest.approx(fit.bse.iloc[[0, 3, 1, 2]].to_numpy(), rel=1e-5)


def test_a_class_that_one_level_lacks():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=500), "g": rng.integers(2, size=500)})
    y = np.argmax(
        rng.gumbel(size=(500, 3)) + np.outer(frame.x, [0, 1, 2]) - 50 * np.outer(frame.g, [0, 0, 1]), axis=1
    )
    model = glm_path(frame, y, "multinomial").select(size=2)
    fit = smf.mnlogit("y ~ x + g", frame.assign(y=y)).fit(disp=0, maxiter=25, warn_convergence=False)
    assert model.coef[0, 1:] - model.coef[0, 0] == pytest.approx(fit.params.loc["x"].to_numpy(), abs=1e-5)


def test_a_sparse_column_that_separates_a_few_rows():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=300), np.where(np.arange(300) < 20, rng.lognormal(size=300), 0)]
    y = (X[:, 0] + rng.logistic(size=300) > 0) | (X[:, 1] > 0)
    limit = glm_path(X[20:, :1], y[20:], "binomial").coef[0, 0]
    assert glm_path(sparse.csc_array(X), y, "binomial").select(size=2).coef[0] == pytest.approx(
        limit, abs=1e-4
    )


@pytest.mark.parametrize("cell", ["bu", "bv", "cu", "dv"])
def test_an_empty_cell_is_named(cell):
    frame = pd.DataFrame([(g, h) for g in "bcd" for h in "uv"] * 10, columns=["g", "h"])
    y = (1 + np.arange(60) % 5) * (frame.g + frame.h != cell)
    assert glm_path(frame, y, "poisson", formula="g * h").separated == [f"g[{cell[0]}]:h[{cell[1]}]"]
    assert glm_path(
        frame, y * (frame.g != "d") + (frame.g != "d"), "poisson", formula="C(g, contr.sum)"
    ).separated == ["g[d]"]


def test_every_empty_level_of_many_is_named():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": pd.Categorical(np.append(np.arange(150), rng.integers(150, size=900)))})
    y = (1 + rng.poisson(3, len(frame))) * (frame.g.astype(int) % 10 > 0)
    assert sorted(glm_path(frame, y, "poisson").separated) == sorted(f"g[{k}]" for k in range(0, 150, 10))

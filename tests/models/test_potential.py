"""potential_path, against the literal definition."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
import statsmodels.api as sm
from family_reference import sample
from numpy.testing import assert_allclose
from scipy.special import log_ndtr

import bisector
from bisector import potential_path


class TruncatedNormal(reference.Potential):
    """The density is proportional to exp(a y + b y^2) on y > 0, with a = X theta[:-1] and b = theta[-1]."""

    def __init__(self, X, y):
        self.X, self.statistic = X, np.append(X.T @ y, y @ y)
        self.start = np.append(np.zeros(X.shape[1]), -0.5 / np.mean(y**2))

    def psi(self, theta):
        if theta[-1] >= 0:
            return reference.OUTSIDE
        X, variance = self.X, -0.5 / theta[-1]
        mean = variance * (X @ theta[:-1])
        logs = (
            mean**2 / (2 * variance) + np.log(2 * np.pi * variance) / 2 + log_ndtr(mean / np.sqrt(variance))
        )
        m1 = mean + variance * np.exp(-logs)
        m2 = mean * m1 + variance
        m3 = mean * m2 + 2 * variance * m1
        m4 = mean * m3 + 3 * variance * m2
        cross = X.T @ (m3 - m1 * m2)
        hessian = np.block([[(X.T * (m2 - m1**2)) @ X, cross[:, None]], [cross, (m4 - m2**2).sum()]])
        return logs.sum(), np.append(X.T @ m1, m2.sum()), hessian


def logistic(y=None):
    data = sample("binomial")
    return data, reference.GLM(data.design, data.y if y is None else y(data.X), "binomial")


@pytest.mark.parametrize("threads", [1, 3])
def test_a_truncated_normal_follows_the_definition(threads):
    data = sample("gaussian", p=7)
    model = TruncatedNormal(data.design[data.y > -1], data.y[data.y > -1] + 1)
    path = potential_path(model.psi, model.statistic, model.start, keep=[0, -1], n_threads=threads)
    path = pickle.loads(pickle.dumps(path))
    exact, order, _ = reference.bisector_path(model, [[j] for j in range(1, 8)], [0, 8])
    errors = np.sqrt(np.linalg.inv(model.psi(exact[0])[2]).diagonal())
    assert path.order == [term + 1 for term in order]
    assert np.abs((path.theta - exact) / errors).max() < 1e-3


def test_a_logistic_potential_gives_the_logistic_path_and_model(tmp_path):
    data, model = logistic()
    options = {"groups": list("iabcdd"), "keep": "one", "names": ["one", *"vwxyz"], "n_samples": 150}
    path = potential_path(model.psi, model.statistic, model.start, **options)
    theirs = bisector.glm_path(data.X, data.y, "binomial", groups=list("abcdd"))
    assert path.order == theirs.order
    assert_allclose(path.theta[:, 1:], theirs.coef, atol=1e-3)
    assert_allclose(path.theta_at(2.5)[1:], theirs.coef_at(2.5), atol=1e-3)
    assert path.select("aic", refit=False).step == theirs.select("aic", refit=False).step
    path.select().save(tmp_path / "model.json")
    chosen = bisector.load(tmp_path / "model.json")
    fit = sm.Logit(data.y, data.design[:, chosen.support]).fit(disp=0)
    assert chosen.step == theirs.select().step
    assert_allclose(chosen.to_frame().T, [fit.params, fit.bse], rtol=1e-6)
    assert_allclose(chosen.criterion.value, fit.bic)
    assert "one" in chosen.summary() and len(path.plot().lines) >= 1


def test_a_missing_maximum_is_named():
    _, model = logistic(lambda X: 1.0 * (X[:, 1] > 0))
    with pytest.raises(ValueError, match="no single maximum"):
        potential_path(model.psi, model.statistic, model.start)


def test_the_potential_s_own_exception_comes_through():
    _, model = logistic()

    def potential(theta):
        if abs(theta[1]) > 0.3:
            raise KeyError("mine")
        return model.psi(theta)

    with pytest.raises(KeyError, match="mine"):
        potential_path(potential, model.statistic, model.start)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda v, g, h: (v, 2 * g + 1, h), "gradient does not match"),
        (lambda v, g, h: (v, g, 2 * h), "Hessian does not match"),
        (lambda v, g, h: (v, g, -h), "convex"),
        (lambda v, g, h: (v, g[1:], h), "shapes"),
        (lambda v, g, h: (np.inf, None, None), "finite at start"),
    ],
)
def test_a_wrong_potential_is_refused(spoil, message):
    _, model = logistic()
    with pytest.raises(ValueError, match=message):
        potential_path(lambda theta: spoil(*model.psi(theta)), model.statistic, model.start)


def test_labelled_arguments_are_matched_to_the_names():
    gram = np.array([[9.0, 2, 1], [2, 8, 3], [1, 3, 7]])
    names, statistic, groups = ["a", "b", "c"], [20.0, 1.0, 5.0], ["g", "g", "h"]

    def quadratic(theta):
        return theta @ gram @ theta / 2, gram @ theta, gram

    plain = potential_path(quadratic, statistic, np.zeros(3), groups=groups, names=names)
    statistic, groups = pd.Series(statistic, names)[::-1], pd.Series(groups, names)[::-1]
    labelled = potential_path(quadratic, statistic, np.zeros(3), groups=groups, names=names)
    assert labelled.order == plain.order == ["h", "g"]
    assert_allclose(labelled.theta, plain.theta)
    with pytest.raises(ValueError, match="statistic has no label 'c'"):
        potential_path(quadratic, statistic.rename({"c": "z"}), np.zeros(3), names=names)

"""A plain twin of every family, for reference.bisector_path, and data to fit it to."""

import math
from dataclasses import dataclass

import numpy as np
import reference
import statsmodels.api as sm
from scipy.special import logsumexp, softmax

from bisector import families

links, plain = sm.families.links, sm.families

LOGISTIC = families.Custom(
    loss=lambda y, eta: math.log1p(math.exp(-abs(eta))) + max(eta, 0.0) - y * eta,
    gradient=lambda y, eta: 1 / (1 + math.exp(-eta)) - y,
    mean=lambda eta: 1 / (1 + math.exp(-eta)),
    information=lambda eta: math.exp(-abs(eta)) / (1 + math.exp(-abs(eta))) ** 2,
)


def gamma_loss(y, eta):
    return y * eta - 1 - np.log(y * eta)


def gamma_gradient(y, eta):
    return y - gamma_mean(eta)


def gamma_mean(eta):
    return 1 / eta


def gamma_information(eta):
    return gamma_mean(eta) ** 2


GAMMA = families.Custom(gamma_loss, gamma_gradient, gamma_mean, gamma_information, dispersion=None, start=1.0)


def _flips(rng, mean):
    return 1.0 * (rng.random(len(mean)) < mean)


def _gammas(rng, mean):
    return rng.gamma(4, mean / 4)


def _counts(rng, mean):
    return 1.0 * rng.poisson(rng.gamma(2, mean / 2))


def _walds(rng, mean):
    return rng.wald(mean, 8.0)


# Our family, statsmodels' (or a function of the estimated shape), and a sampler given the mean.
SCALAR = {
    "gaussian, known variance": (
        families.Gaussian(2.0),
        plain.Gaussian(),
        lambda rng, mean: rng.normal(mean),
    ),
    "binomial": ("binomial", plain.Binomial(), _flips),
    "probit": ("probit", plain.Binomial(links.Probit()), _flips),
    "cloglog": ("cloglog", plain.Binomial(links.CLogLog()), _flips),
    "quasi-binomial": ("quasi-binomial", plain.Binomial(), _flips),
    "poisson": ("poisson", plain.Poisson(), _counts),
    "quasi-Poisson": ("quasipoisson", plain.Poisson(), _counts),
    "negative binomial, given": (families.NegativeBinomial(2.0), plain.NegativeBinomial(alpha=0.5), _counts),
    "negative binomial": ("negative_binomial", plain.NegativeBinomial(alpha=1.0), _counts),
    "gamma": ("gamma", plain.Gamma(links.Log()), _gammas),
    "gamma, known": (families.Gamma(dispersion=0.3), plain.Gamma(links.Log()), _gammas),
    "gamma, inverse": (families.Gamma("inverse"), plain.Gamma(), _gammas),
    "inverse Gaussian": ("inverse_gaussian", plain.InverseGaussian(links.Log()), _walds),
    "inverse Gaussian, canonical": (
        families.InverseGaussian("inverse_squared"),
        plain.InverseGaussian(),
        _walds,
    ),
    "Tweedie": (
        families.Tweedie(1.4),
        plain.Tweedie(var_power=1.4),
        lambda rng, mean: rng.gamma(rng.poisson(mean)),
    ),
    "custom logistic": (LOGISTIC, plain.Binomial(), _flips),
    "custom gamma": (GAMMA, plain.Gamma(), _gammas),
}
NAMES = [*SCALAR, "gaussian", "multi-response", "multinomial", "cox"]


@dataclass
class Sample:
    family: object
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    @property
    def design(self):
        return sm.add_constant(self.X)

    def arguments(self, rows=slice(None)):
        given = {"X": self.X, "y": self.y, "sample_weight": self.weights, "offset": self.offset}
        return {name: values[rows] for name, values in given.items()} | {
            "family": self.family,
            "weight_kind": "frequency",
        }


def sample(name, n=150, p=5, seed=0):
    """Columns 0 and 2 matter. Weights are whole numbers."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, p))
    X[:, 1:] += 0.4 * X[:, :-1]
    weights, offset = 1.0 * rng.integers(1, 4, n), rng.uniform(-0.1, 0.1, n)
    score = 0.9 * X[:, 0] - 0.7 * X[:, 2]
    if name in SCALAR:
        family, twin, draw = SCALAR[name]
        inverse = isinstance(twin.link, links.InversePower | links.InverseSquared)
        return Sample(
            family, X, draw(rng, twin.link.inverse(score + offset + 2.2 * inverse)), weights, offset
        )
    if name == "gaussian":
        return Sample(name, X, rng.normal(score + offset), weights, offset)
    if name == "cox":
        times = np.ceil(8 * rng.exponential(np.exp(-score - offset)))
        return Sample(name, X, np.column_stack([times, rng.random(n) < 0.7]), weights, offset)
    offset = rng.uniform(-0.1, 0.1, (n, 3))
    scores = np.outer(score, [1.2, 0.2, -1]) + offset
    if name == "multinomial":
        return Sample(name, X, (scores + rng.gumbel(size=(n, 3))).argmax(axis=1), weights, offset)
    errors = rng.normal(size=(n, 3)) @ [[1, 0.5, 0], [0, 1, 0.5], [0, 0, 2]]
    return Sample("gaussian", X, scores + errors, weights, offset)


def statsmodels_family(name, path):
    twin = SCALAR[name][1]
    return plain.NegativeBinomial(alpha=1 / path.family.shape) if name.startswith("negative") else twin


class Deviance:
    """Half of statsmodels' deviance over a dispersion. The Hessian is the Fisher information."""

    def __init__(self, data, family, dispersion, start):
        self.data, self.X, self.family, self.start = data, data.design, family, start
        self.weights = data.weights / dispersion

    def _against(self, y, theta):
        eta = self.X @ theta + self.data.offset
        if isinstance(self.family.link, links.InversePower | links.InverseSquared) and eta.min() <= 0:
            return reference.OUTSIDE
        mean, slope = self.family.link.inverse(eta), self.family.link.inverse_deriv(eta)
        scale = self.weights * slope / self.family.variance(mean)
        value = self.family.deviance(y, mean, freq_weights=self.weights) / 2
        return value, self.X.T @ (scale * (mean - y)), (self.X.T * (scale * slope)) @ self.X

    def loss(self, theta):
        return self._against(self.data.y, theta)

    def divergence_from(self, theta):
        mean = self.family.link.inverse(self.X @ theta + self.data.offset)
        return lambda other: self._against(mean, other)


class Multinomial(reference.Potential):
    """Class 0 is the baseline, and theta has the other two for each column in turn."""

    def __init__(self, data):
        self.data, self.X = data, data.design
        self.statistic = ((self.X.T * data.weights) @ np.eye(3)[data.y][:, 1:]).ravel()
        self.start = 0 * self.statistic

    def psi(self, theta):
        scores = np.pad(self.X @ theta.reshape(-1, 2), [(0, 0), (1, 0)]) + self.data.offset
        p, weights = softmax(scores, axis=1)[:, 1:], self.data.weights
        spread = weights[:, None, None] * p[:, :, None] * (np.eye(2) - p[:, None, :])
        hessian = np.einsum("ij,iab,ik->jakb", self.X, spread, self.X, optimize=True).reshape(len(theta), -1)
        return weights @ logsumexp(scores, axis=1), ((self.X.T * weights) @ p).ravel(), hessian


class Cox(reference.Potential):
    """Efron's partial likelihood, with a row of `at_risk` for each event."""

    def __init__(self, data):
        self.X, self.offset = data.X, data.offset
        times, deaths, rows = data.y[:, 0], data.y[:, 1] * data.weights, []
        for time in np.unique(times[deaths > 0]):
            tied = (times == time) & (deaths > 0)
            count = round(deaths[tied].sum())
            rows += [data.weights * ((times >= time) - tied * gone / count) for gone in range(count)]
        self.at_risk, self.statistic, self.start = np.array(rows), deaths @ self.X, np.zeros(self.X.shape[1])

    def psi(self, theta):
        risks = np.exp(self.X @ theta + self.offset)
        totals = self.at_risk @ risks
        means, expected = (
            self.at_risk @ (risks[:, None] * self.X) / totals[:, None],
            (1 / totals) @ self.at_risk * risks,
        )
        return np.log(totals).sum(), means.sum(axis=0), (self.X.T * expected) @ self.X - means.T @ means


def normal_twin(data):
    """The responses stacked, after whitening by the full model's residual covariance."""
    rows = np.repeat(np.arange(len(data.X)), data.weights.astype(int))
    X, Y = data.design[rows], (data.y - data.offset)[rows].reshape(len(rows), -1)
    residuals = Y - X @ np.linalg.lstsq(X, Y, rcond=None)[0]
    covariance = residuals.T @ residuals
    whitener = np.linalg.inv(np.linalg.cholesky(covariance / covariance[0, 0]))
    return reference.NormalUnknownVariance(np.kron(X, whitener), (Y @ whitener.T).ravel())


def twin_of(name, data, path):
    """The twin, the path in its coordinates, each column's coordinates, and the other coordinates."""
    table = np.concatenate([path.intercept[:, None], path.coef], axis=1)
    if name == "cox":
        return Cox(data), path.coef, np.arange(data.X.shape[1])[:, None], []
    if name == "multinomial":
        table = table[:, :, 1:] - table[:, :, :1]
    thetas = table.reshape(len(table), -1)
    places = np.arange(thetas.shape[1]).reshape(table.shape[1], -1)
    if name == "multinomial":
        return Multinomial(data), thetas, places[1:], places[0].tolist()
    if name in SCALAR:
        start = np.append(path.intercept[-1], np.zeros(data.X.shape[1]))
        return (
            Deviance(data, statsmodels_family(name, path), path.dispersion[0], start),
            thetas,
            places[1:],
            [0],
        )
    precision = 1 / path.dispersion.reshape(len(table), -1)[:, :1]
    return (
        normal_twin(data),
        np.hstack([thetas * precision, precision]),
        places[1:],
        [*places[0], places.size],
    )

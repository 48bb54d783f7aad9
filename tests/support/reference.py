"""The bisector path computed straight from its definition: slow, short, and easy to audit.

Standardise the columns first. A model provides:
    loss(theta)            negative log-likelihood of the data: value, gradient, Hessian
    divergence_from(theta) the function  other -> KL(theta || other): value, gradient, Hessian
    start                  a feasible parameter vector
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

OUTSIDE = np.inf, None, None


class Potential:
    """An exponential family given by its convex potential psi and sufficient statistic."""

    def loss(self, theta):
        return self._tilted(self.statistic, 0.0)(theta)

    def divergence_from(self, theta):
        value, eta, _ = self.psi(theta)
        return self._tilted(eta, eta @ theta - value)

    def _tilted(self, eta, constant):
        def function(theta):
            value, gradient, hessian = self.psi(theta)
            if not np.isfinite(value):
                return OUTSIDE
            return value - eta @ theta + constant, gradient - eta, hessian

        return function


CUMULANTS = {
    "normal": lambda u: (u * u / 2, u, np.ones_like(u)),
    "binomial": lambda u: (np.logaddexp(0, u), expit(u), expit(u) * expit(-u)),
    "poisson": lambda u: (np.exp(u),) * 3,
}


class GLM(Potential):
    """Canonical GLM. X holds the intercept column; ridge is one precision per column."""

    def __init__(self, X, y, family, weights=1.0, offset=0.0, ridge=0.0):
        self.X, self.cumulant, self.offset = X, CUMULANTS[family], offset
        self.weights = np.broadcast_to(weights, len(y))
        self.ridge = np.broadcast_to(ridge, X.shape[1])
        self.statistic = X.T @ (self.weights * y)
        self.start = np.zeros(X.shape[1])

    def psi(self, theta):
        b, mean, variance = self.cumulant(self.X @ theta + self.offset)
        return (
            self.weights @ b + self.ridge @ theta**2 / 2,
            self.X.T @ (self.weights * mean) + self.ridge * theta,
            self.X.T @ ((self.weights * variance)[:, None] * self.X) + np.diag(self.ridge),
        )


class NormalUnknownVariance(Potential):
    """theta = (beta / sigma^2, 1 / sigma^2). X holds the intercept column."""

    def __init__(self, X, y, ridge=0.0):
        self.n, self.gram = len(y), X.T @ X + (ridge if np.ndim(ridge) else ridge * np.eye(X.shape[1]))
        self.statistic = np.append(X.T @ y, -y @ y / 2)
        self.start = np.append(np.zeros(X.shape[1]), 1 / np.mean(y**2))

    def psi(self, theta):
        tau = theta[-1]
        if tau <= 0:
            return OUTSIDE
        beta = theta[:-1] / tau
        cross = self.gram @ beta
        fitted = beta @ cross
        corner = fitted / tau + self.n / (2 * tau**2)
        hessian = np.block([[self.gram / tau, -cross[:, None] / tau], [-cross / tau, corner]])
        gradient = np.append(cross, -fitted / 2 - self.n / (2 * tau))
        return tau * fitted / 2 - self.n * np.log(tau) / 2, gradient, hessian


class GaussianGraph(Potential):
    """theta = the precision matrix's diagonal, then its upper triangle row by row."""

    def __init__(self, covariance, n):
        d = len(covariance)
        upper = np.triu_indices(d, 1)
        self.n, self.d = n, d
        self.i, self.j = (np.concatenate([np.arange(d), index]) for index in upper)
        self.count = np.where(self.i == self.j, 1.0, 2.0)
        self.statistic = -n / 2 * self.count * covariance[self.i, self.j]
        self.start = np.append(1 / np.diag(covariance), np.zeros(len(upper[0])))

    def precision(self, theta):
        K = np.zeros((self.d, self.d))
        K[self.i, self.j] = K[self.j, self.i] = theta
        return K

    def psi(self, theta):
        K, i, j = self.precision(theta), self.i, self.j
        eigenvalues = np.linalg.eigvalsh(K)
        if eigenvalues[0] <= 0:
            return OUTSIDE
        S = np.linalg.inv(K)
        pairs = S[np.ix_(i, i)] * S[np.ix_(j, j)] + S[np.ix_(i, j)] * S[np.ix_(j, i)]
        return (
            -self.n / 2 * np.log(eigenvalues).sum(),
            -self.n / 2 * self.count * S[i, j],
            self.n / 4 * np.outer(self.count, self.count) * pairs,
        )


def minimise(function, theta, free):
    """Damped Newton over the coordinates in `free`; returns the minimiser and the minimum."""
    theta, free = theta.copy(), list(free)
    value, gradient, hessian = function(theta)
    previous = np.inf
    for _ in range(500):
        step = np.zeros_like(theta)
        step[free] = -np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        decrement, length = -gradient @ step, 1.0
        while function(theta + length * step)[0] > value + 1e-7 * (1 + abs(value)):
            length /= 2
        theta += length * step
        value, gradient, hessian = function(theta)
        if decrement < 1e-14 or previous <= decrement < 1e-9:  # converged, or down to rounding
            return theta, value
        previous = decrement
    raise RuntimeError("Newton's method did not converge")


def move(function, theta, target, fixed, free):
    """Minimise over `free` with theta[fixed] = target, in stages if the domain is left."""
    while True:
        share, trial = 1.0, theta.copy()
        trial[fixed] = target
        while not np.isfinite(function(trial)[0]):
            share /= 2
            trial[fixed] = theta[fixed] + share / 2 * (target - theta[fixed])
        theta, value = minimise(function, trial, free)
        if share == 1.0:
            return theta, value


def bisector_step(model, theta, groups, kept, largest_radius=np.inf):
    """Return (the next estimate, the group that leaves, the radius). `groups` maps names to coordinates."""
    divergence = model.divergence_from(theta)
    moved = [j for group in groups.values() for j in group]

    def radius(scale, group, less=0.0):
        others = [j for j in kept + moved if j not in group]
        _, value = move(divergence, theta, scale * theta[group], group, others)
        return (np.sqrt(2 * max(value, 0) / len(group)) if scale < 1 else 0.0) - less

    reach = {name: radius(0.0, group) for name, group in groups.items()}
    least = min(*reach.values(), largest_radius)
    nearest = next((name for name in groups if reach[name] <= least + 1e-6 * max(1, least)), None)
    target = theta.copy()
    for name, group in groups.items():
        target[group] *= 0.0 if name == nearest else brentq(radius, 0, 1, (group, least), xtol=1e-13)
    return move(model.loss, theta, target[moved], moved, kept)[0], nearest, least


def bisector_path(model, groups, kept):
    """Return (estimates, drop order, radii). Each group is a list of coordinates."""
    groups, kept = dict(enumerate(groups)), list(kept)
    theta, _ = minimise(model.loss, model.start, kept + [j for group in groups.values() for j in group])
    estimates, order, radii = [theta], [], []
    while groups:
        theta, nearest, least = bisector_step(model, theta, groups, kept)
        del groups[nearest]
        estimates.append(theta), order.append(nearest), radii.append(least)
    return np.array(estimates), order, np.array(radii)

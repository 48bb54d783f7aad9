import numpy as np


def chain(n, d, correlation, seed=0):
    covariance = correlation ** abs(np.subtract.outer(np.arange(d), np.arange(d)))
    return np.random.default_rng(seed).normal(size=(n, d)) @ np.linalg.cholesky(covariance).T


def sparse_graph(n, d, seed=0):
    """Data, and the adjacency matrix of a ring with a few chords."""
    rng = np.random.default_rng(seed)
    ring = np.roll(np.eye(d), 1, axis=1) + np.roll(np.eye(d), d // 3, axis=1) * (np.arange(d) % 4 == 0)
    upper = np.triu(ring + ring.T) * rng.choice([-0.25, 0.25], (d, d))
    precision = np.eye(d) + upper + upper.T
    return rng.normal(size=(n, d)) @ np.linalg.cholesky(np.linalg.inv(precision)).T, upper + upper.T != 0


def standard_errors(precision, n):
    return np.sqrt((np.outer(np.diag(precision), np.diag(precision)) + precision**2) / n)


def f1(found, truth):
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())

"""Log-linear models with an explicit design matrix, and the tables that the tests share."""

import itertools
import json
from fractions import Fraction

import numpy as np
import places
import reference
from scipy.optimize import linprog
from scipy.special import xlogy

# Tables of R's datasets package, and what expected/loglin.R computed from them.
LOGLIN = json.loads((places.EXPECTED / "loglin.json").read_text())


def classic(name):
    """The counts, and each factor's levels."""
    factors = LOGLIN[name]["factors"]
    return np.reshape(LOGLIN[name]["counts"], [len(levels) for levels in factors.values()]), factors


def random_table(shape, total, seed=0, spread=0.7):
    rng = np.random.default_rng(seed)
    weights = np.exp(spread * rng.standard_normal(shape))
    return rng.poisson(total * weights / weights.sum())


def all_terms(factors, order):
    return [term for size in range(order + 1) for term in itertools.combinations(range(factors), size)]


def design(shape, terms):
    """The matrix, and each column's term."""
    cells = np.indices(shape).reshape(len(shape), -1).T
    columns, owners = [], []
    for term in terms:
        for levels in itertools.product(*(range(1, shape[axis]) for axis in term)):
            columns.append((cells[:, list(term)] == levels).all(axis=1))
            owners.append(term)
    return np.array(columns, float).T, owners


def deviance(counts, fitted):
    return 2 * np.sum(xlogy(counts, counts) - xlogy(counts, fitted) - counts + fitted)


def proportional_fit(counts, terms, possible=True):
    fitted = np.ones(counts.shape) * possible
    for _ in range(2000):
        before = fitted
        for term in terms:
            others = tuple(set(range(counts.ndim)) - set(term))
            margin = fitted.sum(others, keepdims=True)
            fitted = fitted * counts.sum(others, keepdims=True) / np.where(margin > 0, margin, 1)
        if np.allclose(fitted, before, rtol=1e-12, atol=0):
            break
    return fitted


def newton_step(X, y, fitted):
    """In exact arithmetic, so at any spread of the counts: how far each positive log mean has yet to move."""
    X = X[fitted > 0].astype(int).astype(object)
    y, fitted = (np.array([Fraction(float(v)) for v in values[fitted > 0]]) for values in (y, fitted))
    system = np.column_stack([(X.T * fitted) @ X, X.T @ (y - fitted)])
    for j, row in enumerate(system):
        if row[j]:
            unit = row / row[j]
            system -= np.outer(system[:, j], unit)
            system[j] = unit
    return (X @ system[:, -1]).astype(float)


def vanishing_cells(X, y):
    """By linear programming: the empty cells whose means can fall while no other kind of cell's changes."""
    empty, (rows, columns) = y == 0, X.shape
    slacks = np.eye(rows)[:, empty]
    matrix = np.hstack([X, slacks])
    solution = linprog(
        np.r_[np.zeros(columns), -np.ones(empty.sum())],
        *(matrix[empty], np.zeros(empty.sum())),
        *(matrix[~empty], np.zeros((~empty).sum())),
        [(None, None)] * columns + [(0, 1)] * empty.sum(),
    )
    return slacks @ solution.x[columns:] > 0.5


def literal_path(counts, order, by="term", keep=(), possible=None):
    """Log fitted counts of the possible cells by step, their standard errors at the start, and the radii."""
    X, owners = design(counts.shape, all_terms(counts.ndim, order))
    rows = np.ones(counts.size, bool) if possible is None else possible.ravel()
    used = X[rows].any(axis=0)
    X, owners = X[rows][:, used], list(itertools.compress(owners, used))
    model = reference.GLM(X, counts.ravel()[rows], "poisson")
    thetas, radii = [], []
    for size in range(order, 1, -1):
        kept = [j for j, term in enumerate(owners) if len(term) < size or term in keep]
        moved = [j for j, term in enumerate(owners) if len(term) == size and term not in keep]
        groups = itertools.groupby(moved, owners.__getitem__ if by == "term" else None)
        estimates, _, more = reference.bisector_path(model, [list(group) for _, group in groups], kept)
        thetas += list(estimates[bool(thetas) :])
        radii += list(more)
    covariance = np.linalg.inv(model.psi(thetas[0])[2])
    return np.array(thetas) @ X.T, np.sqrt((X @ covariance * X).sum(axis=1)), np.array(radii)

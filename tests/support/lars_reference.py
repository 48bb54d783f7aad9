"""Forward paths straight from their definition, and the conditions that they must meet."""

import numpy as np
from scipy.optimize import brentq


def strength(block, norm):
    return np.linalg.norm(np.linalg.norm(block, axis=0), norm) / np.sqrt(len(block))


def orthonormal_groups(X, groups):
    centred = X - X.mean(axis=0)
    return [np.linalg.svd(centred[:, groups == j], full_matrices=False)[0] for j in np.unique(groups)]


def mrrgv(X, Y, groups, norm):
    """Per knot: the level, the fitted values and the degrees of freedom."""
    Q = orthonormal_groups(X, groups)
    R = Y - Y.mean(axis=0)
    level = first = max(strength(q.T @ R, norm) for q in Q)
    levels, fits, lengths = [level], [Y - R], [np.zeros(len(Q))]
    while level > 1e-11 * first:
        active = [j for j, q in enumerate(Q) if strength(q.T @ R, norm) >= level * (1 - 1e-9)]
        columns = np.hstack([Q[j] for j in active])
        D = np.linalg.lstsq(columns, R, rcond=1e-10)[0]
        move, share = columns @ D, 1.0
        for j in set(range(len(Q))) - set(active):
            given = (Q[j].T @ R, Q[j].T @ move, level, norm)
            if _excess(1, *given) > 1e-11 * first:
                share = min(share, brentq(_excess, 0, 1, given, xtol=1e-15))
        R, level = R - share * move, level * (1 - share)
        lengths.append(lengths[-1].copy())
        pieces = np.split(D, np.cumsum([Q[j].shape[1] for j in active])[:-1])
        lengths[-1][active] += [share * np.linalg.norm(piece) for piece in pieces]
        levels.append(level)
        fits.append(Y - R)
    counts = Y.shape[1] * np.array([q.shape[1] for q in Q])
    shares = np.array(lengths) / np.maximum(lengths[-1], 1e-300)
    return np.array(levels), np.array(fits), Y.shape[1] + ((shares > 0) + (counts - 1) * shares).sum(axis=1)


def _excess(share, start, slope, level, norm):
    return strength(start - share * slope, norm) - (1 - share) * level


def assert_scalar_path(path, X, y, tolerance=1e-8):
    """No column is over the level, moving ones are at it, and signs follow the method's rule."""
    centred = X - X.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    residuals = y - path.coef @ X.T - path.intercept[:, None]
    correlations = residuals @ centred / np.where(lengths > 1e-12, lengths, np.inf)
    correlations[:, [path.column_names.index(name) for name in path.aliased]] = 0
    levels, slack = path.correlation[:, None], tolerance * np.linalg.norm(y)
    moves = np.diff(path.coef, axis=0) * lengths
    assert (np.abs(correlations) <= levels + slack).all()
    for ends in (slice(None, -1), slice(1, None)):
        assert (np.abs(correlations) >= levels - slack)[ends][np.abs(moves) > slack].all()
    if path.method == "lasso":
        assert (np.abs(np.sign(path.coef) * levels - correlations)[path.coef != 0] <= slack).all()
    if path.method == "stagewise":
        assert (moves * np.sign(correlations[:-1]) >= -slack)[levels[:-1, 0] > slack].all()
    assert path.correlation[-1] <= slack
    np.testing.assert_allclose(path.rss, (residuals**2).sum(axis=1), atol=slack * np.linalg.norm(y) + 1e-20)

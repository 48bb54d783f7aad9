"""Normal regression from X'X, X'y, y'y and n.

The fit depends on the rows only through these sums, so a few made-up rows with the same sums stand in.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from bisector.data.dataset import make_dataset
from bisector.families import Gaussian
from bisector.foundations.labels import in_name_order
from bisector.foundations.runtime import Progress
from bisector.foundations.validation import Floats, as_floats, as_frame, check_finite, is_number
from bisector.models.regression.path import GlmPath, checked_options, path_of

# As shares of a sum of squares: what centring leaves of a constant column, and how far off the sums may be.
_ROUNDING, _SLACK = 1e-12, 1e-6


def gram_path(
    xtx: Any,
    xty: Any,
    yty: float,
    n_samples: float,
    *,
    x_mean: Any = None,
    y_mean: float | None = None,
    dispersion: float | None = None,
    groups: Any = None,
    keep: Any = None,
    ridge: float | str = "auto",
    screen: int | str | bool = "auto",
    tol: float = 1e-3,
    n_threads: int | None = None,
    progress: Progress = None,
) -> GlmPath:
    """The bisector path of a normal regression, from its sums of squares and products.

    Parameters
    ----------
    xtx : array or frame of shape (p, p)
        X'X, not centred. A frame's columns name the terms, and any index here is matched to them.
    xty : array of shape (p,)
    yty : float
    n_samples : float
        The number of rows, or the sum of their weights.
    x_mean : array of shape (p,), optional
    y_mean : float, optional
        With both means the model has an intercept, and without them it has none.
    dispersion : float, optional
        The error variance, if it is known.
    groups, keep, ridge, screen, tol, n_threads, progress
        As in `glm_path`.

    Returns
    -------
    GlmPath
        It selects by every criterion but cross-validation, which needs the rows.
    """
    options = checked_options(ridge, screen, tol)
    if not is_number(n_samples, 2):
        raise ValueError(f"n_samples must be a number from 2 up, not {n_samples!r}")
    if (x_mean is None) != (y_mean is None):
        raise ValueError("give both x_mean and y_mean for a model with an intercept, or neither")
    frame = as_frame(xtx)
    names = None if frame is None else list(frame.columns)
    if frame is not None:
        xtx = frame
    size = len(np.atleast_1d(xtx))
    cross, products = _sums("xty", xty, (size,), names), _sums("xtx", xtx, (size, size), names)
    moments = np.block([[products, cross[:, None]], [cross, _sums("yty", yty, ())]]) / n_samples
    means = (
        None
        if x_mean is None
        else np.append(_sums("x_mean", x_mean, (size,), names), _sums("y_mean", y_mean, ()))
    )
    rows = _rows_like(moments, means, min(int(n_samples), size + 2))
    data = make_dataset(
        rows[:, :-1] if frame is None else type(frame)(rows[:, :-1], columns=names),
        rows[:, -1],
        Gaussian(dispersion),
        groups=groups,
        keep=keep,
        sample_weight=np.diff(np.linspace(0, n_samples, len(rows) + 1)),  # equal, with an exact sum
        weight_kind="frequency",
        fit_intercept=means is not None,
    )
    return path_of(replace(data, made_up=True), options, n_threads, progress)


def _sums(name: str, values: Any, shape: tuple[int, ...], names: list[Any] | None = None) -> Floats:
    array = as_floats(name, values if names is None else in_name_order(name, values, names))
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    check_finite(name, np.atleast_1d(array), names)
    return array


def _rows_like(moments: Floats, means: Floats | None, count: int) -> Floats:
    """So many rows, with these mean products and these means."""
    from scipy.fft import idct

    root, first = _root(moments, means), int(means is not None)
    if (np.sum(root[count - first :] ** 2, axis=0) > _SLACK * moments.diagonal()).any():
        raise ValueError(
            f"the sums have rank {len(root) + first}, which {count} rows cannot give; check n_samples"
        )
    # The cosine transform is orthogonal, and its first vector alone has a mean.
    spectrum = np.zeros((count, len(moments)))
    spectrum[first : first + len(root)] = root[: count - first]
    return idct(spectrum, axis=0, norm="ortho") * np.sqrt(count) + (0 if means is None else means)


def _root(moments: Floats, means: Floats | None) -> Floats:
    """R such that R'R is the moments about the means, with as few rows as their rank."""
    from scipy.linalg.lapack import dpstrf

    scales = np.sqrt(np.where(moments.diagonal() > 0, moments.diagonal(), 1.0))
    scaled = (moments if means is None else moments - np.outer(means, means)) / np.outer(scales, scales)
    if np.abs(scaled - scaled.T).max() > _SLACK:
        raise ValueError("xtx is not symmetric")
    constant = np.abs(scaled.diagonal()) <= _ROUNDING
    factor, pivots, rank, _ = dpstrf(scaled, tol=_ROUNDING)
    root = np.triu(factor[:rank])[:, np.argsort(pivots)]
    rest = pivots[rank:] - 1
    if np.abs(scaled[np.ix_(rest, rest)] - root[:, rest].T @ root[:, rest]).max(initial=0) > _SLACK:
        raise ValueError(
            "these sums imply a negative variance; they must all be of the same rows, and not centred"
        )
    return root * np.where(constant, 0, scales)

"""abess's best subsets, with its defaults."""

import multiprocessing
from collections.abc import Callable

import abess
import numpy as np

from bench.harness.training_sets import fit_each

PACKAGE = "abess"
MODELS = {"gaussian": "LinearRegression", "binomial": "LogisticRegression", "poisson": "PoissonRegression"}


def select(
    X: np.ndarray, y: np.ndarray, training: np.ndarray, family: str, threads: int
) -> tuple[Callable, Callable]:
    def fit(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        model = getattr(abess, MODELS[family])(thread=threads).fit(X, y)
        return np.append(model.intercept_, model.coef_)

    return fit_each(fit, X, y, training)


def limited(
    X: np.ndarray, y: np.ndarray, family: str, limit: float, threads: int
) -> tuple[Callable, Callable]:
    """One fit, in a forked process that is stopped after `limit` seconds."""

    def fit() -> bool:
        model = getattr(abess, MODELS[family])(thread=threads)
        process = multiprocessing.get_context("fork").Process(target=model.fit, args=(X, y))
        process.start()
        process.join(limit)
        if process.exitcode:
            raise RuntimeError("abess failed")
        finished = not process.is_alive()
        process.kill()
        return finished

    return fit, lambda finished: {"finished": finished}

"""adelie's group lasso."""

from collections.abc import Callable
from typing import Any

import adelie
import numpy as np
from scipy.sparse import csc_matrix

PACKAGE = "adelie"
_OTHER_FAMILIES = {
    "probit": lambda y: adelie.glm.binomial(y, link="probit"),
    "cox": lambda y: adelie.glm.cox(np.zeros(len(y)), y[:, 0].copy(), y[:, 1].copy()),
}


def path(
    X: np.ndarray, y: np.ndarray, family: str, threads: int, groups: list[int] | None = None
) -> tuple[Callable, Callable]:
    """The default path. `family` names a function of adelie.glm; `groups` has each group's first column."""
    response = np.ascontiguousarray(y)
    starts = None if groups is None else np.array(groups)

    def fit() -> Any:
        glm = _OTHER_FAMILIES.get(family) or getattr(adelie.glm, family)
        return adelie.grpnet(X, glm(response), groups=starts, n_threads=threads, progress_bar=False)

    def report(state: Any) -> dict[str, Any]:
        return {"models": len(state.lmdas), "largest": state.betas[-1].count_nonzero()}

    return fit, report


def sparse_path(
    values: np.ndarray, rows: np.ndarray, starts: np.ndarray, y: np.ndarray, family: str, threads: int
) -> tuple[Callable, Callable]:
    """`path` on compressed columns."""
    X = csc_matrix((values, rows.astype(np.int32), starts.astype(np.int32)), (len(y), len(starts) - 1))
    return path(adelie.matrix.sparse(X, n_threads=threads), y, family, threads)


def cross_validate(
    X: np.ndarray, y: np.ndarray, training: np.ndarray, family: str, threads: int
) -> tuple[Callable, Callable]:
    """The default cross-validation of each training set, for its time alone."""
    y = np.eye(int(y.max()) + 1)[y.astype(int)] if family == "multinomial" else y
    glm = _OTHER_FAMILIES.get(family) or getattr(adelie.glm, family)
    sets = [(np.asfortranarray(X[rows > 0]), y[rows > 0].copy()) for rows in training.T]

    def fit() -> None:
        for columns, response in sets:
            adelie.cv_grpnet(columns, glm(response), seed=0, n_threads=threads, progress_bar=False)

    return fit, lambda _: {}

"""The scikit-learn estimator."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import check_is_fitted, validate_data

from bisector.foundations.labels import in_name_order, match_rows
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, as_frame
from bisector.models.graph import select_graph
from bisector.paths.schedule import ORDER_TOL


@pickled("estimators.BisectorGraph")
@dataclass(repr=False, eq=False)
class BisectorGraph(EmpiricalCovariance):
    """A sparse precision matrix, whose edges are ranked by the bisector path and then refitted.

    It takes the place of scikit-learn's `GraphicalLassoCV`, and has the same `score`, `mahalanobis` and
    `error_norm`. The result does not depend on the columns' units.

    Parameters
    ----------
    criterion : "evidence", "auto", "aic", "bic", "ebic" or "cv"
        As in `GraphPath.select`.
    keep, forbid : list of pairs, or boolean adjacency matrix
        Edges that the graph must have, and must not have. A frame is matched by its labels.
    ridge : "auto", "evidence" or a number below 1
        The shrinkage of the covariance on which the edges are ranked. "auto" is 2d / (n + 2d), or less
        where the marginal likelihood shows strong correlations.
    screen : "auto", False or int
        The number of candidate edges. "auto" starts from 3d, or 300 if that is more, and doubles it while
        the chosen graph takes over 60% of them, up to 5,000 parameters.
    shrink : bool
        Shrink the chosen graph's estimate a little, which predicts better. False gives its exact MLE.
    gamma, cv, random_state, n_jobs
        As in `GraphPath.select`.
    tol : float
        The path's accuracy. It is loose, because only the order of the edges is used.
    assume_centered : bool
        Take the mean to be zero.
    n_threads : int, optional
        By default, the limit that threadpoolctl or joblib has set.

    Attributes
    ----------
    precision_, covariance_ : ndarray, d by d
    location_ : ndarray
    edges_ : list of pairs
    model_ : GraphModel
        The chosen graph, with its partial correlations, plots and stability.
    path_ : GraphPath
        It does not hold on to the data.
    """

    store_precision = True
    __metadata_request__fit: ClassVar = {"groups": True}

    criterion: str = "evidence"
    _: KW_ONLY
    keep: Any = None
    forbid: Any = None
    ridge: float | str = "auto"
    screen: int | str = "auto"
    shrink: bool = True
    gamma: float = 0.5
    cv: Any = 5
    random_state: Any = 0
    tol: float = ORDER_TOL
    assume_centered: bool = False
    n_jobs: int | None = None
    n_threads: int | None = None

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> BisectorGraph:
        """Select and fit a graph. `y` is ignored.

        `groups` has a label per row, for `cv`: rows with the same label stay in one fold.
        """
        X, _, (groups,) = match_rows(X, groups=groups)
        numbers = validate_data(self, X, ensure_all_finite=False)
        data = {"X": numbers if as_frame(X) is None else X, "assume_centered": self.assume_centered}
        start = {name: getattr(self, name) for name in ["keep", "forbid", "ridge", "screen", "tol"]}
        choice = {
            name: getattr(self, name) for name in ["criterion", "gamma", "cv", "random_state", "n_jobs"]
        }
        choice |= {"cv_groups": groups, "refit": "ridge" if self.shrink else True}
        path, self.model_ = select_graph(start, data, self.n_threads, None, **choice)
        self.path_ = path.without_data()
        self.location_, self.edges_ = self.model_.mean, self.model_.edges
        self.precision_, self.covariance_ = self.model_.precision, self.model_.covariance
        return self

    def score(self, X_test: Any, y: Any = None) -> float:
        """The mean log-likelihood of new rows. `y` is ignored."""
        return super().score(self._in_fitted_order(X_test))

    def mahalanobis(self, X: Any) -> Floats:
        """Each row's squared Mahalanobis distance from the mean."""
        return super().mahalanobis(self._in_fitted_order(X))

    def error_norm(
        self, comp_cov: Any, norm: str = "frobenius", scaling: bool = True, squared: bool = True
    ) -> float:
        """The size of the difference from another covariance, as in scikit-learn's `EmpiricalCovariance`."""
        check_is_fitted(self)
        for axis in (0, 1):
            comp_cov = in_name_order("comp_cov", comp_cov, self.model_.labels, axis)
        return super().error_norm(np.asarray(comp_cov), norm, scaling, squared)

    def _in_fitted_order(self, X: Any) -> Any:
        check_is_fitted(self)
        return in_name_order("X", X, self.model_.labels, axis=1)

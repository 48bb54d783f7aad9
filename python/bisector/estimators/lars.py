"""The scikit-learn estimator of the forward paths."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from bisector.estimators.base import PathEstimator
from bisector.foundations.labels import match_rows
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats
from bisector.models.forward.path import lars_path


@pickled("estimators.GroupLars")
@dataclass(repr=False, eq=False)
class GroupLars(MultiOutputMixin, RegressorMixin, PathEstimator):
    """A sparse linear model of one response or several, chosen along a forward path.

    Parameters
    ----------
    criterion : {"auto", "cp", "cv", "bic", "aic", "aicc", "ebic"} or int
        How the model is chosen; an integer is its number of terms. See `LarsPath.select`.
    refit : bool, optional
        Whether to refit the chosen terms by least squares. By default only "auto" does.
    cv, n_jobs, random_state
        As in `LarsPath.select`.
    method, groups, norm, formula, fit_intercept, scale_responses, max_steps, n_threads
        As in `lars_path`.
    weight_kind : str
        As in `BisectorRegressor`.

    Attributes
    ----------
    coef_ : ndarray of shape (coded columns,) or (responses, coded columns)
    intercept_, feature_importances_, support_
        As in `BisectorRegressor`.
    model_ : LarsModel
    path_ : LarsPath
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    _: KW_ONLY
    method: str = "lar"
    groups: Any = None
    norm: float | str = 2
    criterion: str | int = "auto"
    refit: bool | None = None
    cv: Any = 5
    formula: str | None = None
    fit_intercept: bool = True
    weight_kind: str = "auto"
    scale_responses: bool = False
    max_steps: int | None = None
    n_threads: int | None = None
    n_jobs: int | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """y has one response or several. Weights that are whole numbers repeat rows.

        `groups` has a label per row, for `cv`: rows with the same label stay in one fold.
        """
        self._require_target(y)
        X, _, (y, sample_weight, groups) = match_rows(X, y=y, sample_weight=sample_weight, groups=groups)
        options = self.get_params(deep=False)
        choice = {name: options.pop(name) for name in ("criterion", "refit", "cv", "n_jobs", "random_state")}
        options["weight_kind"] = self._weight_kind(X, sample_weight)
        self.path_ = lars_path(self._checked(X, reset=True), y, sample_weight=sample_weight, **options)
        if not isinstance(self.criterion, str):
            choice["size"] = choice.pop("criterion")
        if self.refit is None:
            choice["refit"] = str(self.criterion).lower() == "auto"
        self.model_ = self.path_.select(**choice, cv_groups=groups)
        self.coef_, self.intercept_ = self.model_.coef.T, self.model_.intercept
        if np.asarray(y).ndim == 2:
            self.coef_, self.intercept_ = np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)
        self.feature_importances_ = self._importances(X, self.path_._units.spreads)
        self.support_ = self.feature_importances_ > 0
        return self

    def predict(self, X: Any) -> Floats:
        """The expected responses, shaped like the y of the fit."""
        return self._predictor(X, None).reshape(-1, *self.coef_.shape[:-1])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared, averaged over the responses."""
        X, y, sample_weight, _ = self._scored(X, y, sample_weight)
        return super().score(X, y, sample_weight)

"""scikit-learn estimators for regression and classification."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from bisector import families
from bisector.estimators.base import PathEstimator
from bisector.families import Family
from bisector.families.canonical import has_columns
from bisector.foundations.labels import match_rows
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, as_weights
from bisector.models.regression.model import likeliest
from bisector.models.regression.path import glm_path

_PARAMETERS = """criterion : {"evidence", "cv", "auto", "bic", "aic", "aicc", "ebic"} or int
        How the model is chosen; an integer is its number of terms. The default, the marginal likelihood, is
        followed by a short search that adds, drops and swaps terms. See `GlmPath.select`.
    refit : bool or "ridge"
        "ridge" refits with the ridge of greatest marginal likelihood, True by maximum likelihood.
    cv : int or splitter
        For ``criterion="cv"``. A splitter's groups are given to `fit`.
    formula : str, optional
        The right side alone, such as ``"a * b + bs(x, df=4)"``.
    groups, keep, fit_intercept, ridge, screen, tol, n_threads
        As in `glm_path`.
    weight_kind : {"auto", "frequency", "precision", "sampling"}
        As in `glm_path`, except that "auto" reads whole numbers as repeated rows in every family,
        unless they are the trials of proportions or the exposures of rates.
    n_jobs : int, optional
        Folds to run at once.
    random_state : int
        Shuffles the folds.

    Attributes
    ----------
    coef_, intercept_
        There is one coefficient per coded column; `model_.column_names` names them.
    feature_importances_ : ndarray
        Per column of X, the size of its standardised coefficients; 0 if it is not in the model.
    support_ : ndarray of bool
        Which columns of X the model uses.
    model_ : GlmModel
    path_ : GlmPath
        It loses its reference to the training data when the estimator is pickled.
    """


@dataclass(repr=False, eq=False)
class _BisectorGlm(PathEstimator):
    _: KW_ONLY
    criterion: str | int = "evidence"
    refit: bool | str = "ridge"
    cv: Any = 5
    formula: str | None = None
    groups: Any = None
    keep: Any = None
    fit_intercept: bool = True
    weight_kind: str = "auto"
    ridge: float | str = "evidence"
    screen: int | str | bool = "auto"
    tol: float = 1e-3
    n_threads: int | None = None
    n_jobs: int | None = None
    random_state: Any = 0

    # Under metadata routing these need no set_..._request: leaving them out is never what was meant.
    __metadata_request__fit: ClassVar = {"offset": True, "groups": True}
    __metadata_request__predict: ClassVar = {"offset": True}
    __metadata_request__score: ClassVar = {"offset": True}

    def _fit(self, X: Any, y: Any, family: Family, sample_weight: Any, offset: Any, groups: Any) -> None:
        self._offset_column = offset if isinstance(offset, str) else None
        self.path_ = glm_path(
            self._checked(X, reset=True),
            y,
            family,
            formula=self.formula,
            groups=self.groups,
            keep=self.keep,
            sample_weight=sample_weight,
            weight_kind=self._weight_kind(X, sample_weight, y, family),
            offset=offset,
            fit_intercept=self.fit_intercept,
            ridge=self.ridge,
            screen=self.screen,
            tol=self.tol,
            n_threads=self.n_threads,
        )
        choice: dict[str, Any] = {"criterion" if isinstance(self.criterion, str) else "size": self.criterion}
        self.model_ = self.path_.select(
            **choice,
            refit=self.refit,
            search=str(self.criterion).lower() == "evidence" and self.refit is not False,
            cv=self.cv,
            cv_groups=groups,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        self.feature_importances_ = self._importances(X)
        self.support_ = self.feature_importances_ > 0


@pickled("estimators.BisectorRegressor")
@dataclass(repr=False, eq=False)
class BisectorRegressor(RegressorMixin, _BisectorGlm):
    __doc__ = f"""A sparse generalized linear model, chosen along the bisector path.

    Parameters
    ----------
    family : str or Family
        A normal y may have a column for each of several responses; `coef_` then has a row for each.
    {_PARAMETERS}"""

    family: str | Family = "gaussian"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None) -> Self:
        """Weights that are whole numbers repeat rows. The offset is added to the linear predictor.

        An offset that names a column of X is read from that column in `predict` and `score` too. `groups` has
        a label per row, for `cv`: rows with the same label stay in one fold.
        """
        self._require_target(y)
        X, _, (y, sample_weight, offset, groups) = match_rows(
            X, y=y, sample_weight=sample_weight, offset=offset, groups=groups
        )
        family = families.resolve(self.family)
        if not (has_columns(y) and family.traits.takes_columns):
            y = column_or_1d(y, warn=not family.traits.is_normal)
        self._fit(X, y, family, sample_weight, offset, groups)
        self.coef_, self.intercept_ = self.model_.coef.T, self.model_.intercept
        return self

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The expected response. A model that was fitted with an offset needs one here."""
        eta = self._predictor(X, offset)
        return self.model_.family.mean(eta)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R squared; or for a Cox model, its gain in log partial likelihood over no model, per row."""
        X, y, sample_weight, offset = self._scored(X, y, sample_weight, offset)
        family = self.model_.family
        if family.traits.is_row_sum:
            return float(r2_score(y, self.predict(X, offset), sample_weight=sample_weight))
        eta = self._predictor(X, offset)
        times, weights = family.encode(y, len(eta))[0], as_weights("sample_weight", sample_weight, len(eta))
        family.check(times)
        gain = family.deviance(times, 0 * eta, weights) - family.deviance(times, eta, weights)
        return gain / (2 * float(weights.sum()))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        try:
            normal = families.resolve(self.family).traits.is_normal
        except ValueError:  # which is for fit to report
            return tags
        tags.target_tags.positive_only, tags.target_tags.multi_output = not normal, normal
        return tags


@pickled("estimators.BisectorClassifier")
class BisectorClassifier(ClassifierMixin, _BisectorGlm):
    __doc__ = f"""A sparse logistic regression of two or more classes, chosen along the bisector path.

    An input is in the model for all classes or for none.

    Parameters
    ----------
    {_PARAMETERS}"""

    __metadata_request__decision_function: ClassVar = {"offset": True}
    __metadata_request__predict_proba: ClassVar = {"offset": True}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None) -> Self:
        """As `BisectorRegressor.fit`. The offset is added to `decision_function`."""
        self._require_target(y)
        X, _, (y, sample_weight, offset, groups) = match_rows(
            X, y=y, sample_weight=sample_weight, offset=offset, groups=groups
        )
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        family = families.Multinomial() if len(self.classes_) > 2 else families.Binomial()
        self._fit(X, pd.Categorical.from_codes(codes, self.classes_), family, sample_weight, offset, groups)
        self.coef_, self.intercept_ = np.atleast_2d(self.model_.coef.T), np.atleast_1d(self.model_.intercept)
        return self

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The log odds of the second class; or with more than two, a score for each."""
        return self._predictor(X, offset)

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        eta = self._predictor(X, offset)
        return self.model_.family.mean(np.column_stack([-eta, eta]) if eta.ndim == 1 else eta)

    def predict(self, X: Any, offset: Any = None) -> Any:
        """The most probable class."""
        eta = self._predictor(X, offset)
        return self.classes_[likeliest(self.model_.family.mean(eta))]

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of rows whose class is predicted."""
        X, y, sample_weight, offset = self._scored(X, y, sample_weight, offset)
        return float(accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight))

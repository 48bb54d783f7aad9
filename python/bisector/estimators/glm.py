"""scikit-learn estimators for regression and classification."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from bisector import families
from bisector.data.dataset import make_dataset
from bisector.estimators.base import PathEstimator
from bisector.families import Family
from bisector.families.canonical import has_columns
from bisector.foundations.labels import match_rows
from bisector.foundations.runtime import running
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, as_weights
from bisector.models.regression.averaging.model import average_of
from bisector.models.regression.averaging.prior import read_prior
from bisector.models.regression.model import likeliest
from bisector.models.regression.path import GlmPath, checked_options, path_of
from bisector.models.regression.start import MOST_UNSCREENED, make_likelihood

_PARAMETERS = """criterion : {"average", "evidence", "cv", "auto", "bic", "aic", "aicc", "ebic"} or int
        The default is the smallest model that stays close to the average over models; see `GlmPath.average`.
        The others choose along the path, as in `GlmPath.select`; an integer is the number of terms.
    refit : bool or "ridge"
        For a model of the path: "ridge" refits with the ridge of greatest marginal likelihood, True without.
    cv : int or splitter
        For ``criterion="cv"``. A splitter's groups are given to `fit`.
    formula : str, optional
        The right side alone, such as ``"a * b + bs(x, df=4)"``.
    groups, keep, prior, fit_intercept, ridge, screen, tol, n_threads
        As in `glm_path`. The average does not depend on `ridge`, `screen` or `tol`.
    weight_kind : {"auto", "frequency", "precision", "sampling"}
        As in `glm_path`, except that "auto" reads whole numbers as repeated rows in every family,
        unless they are the trials of proportions or the exposures of rates.
    n_jobs : int, optional
        Folds to run at once.
    random_state : int
        Seeds the average, and shuffles the folds.

    Attributes
    ----------
    coef_, intercept_
        There is one coefficient per coded column; `model_.column_names` names them.
    inclusion_ : ndarray
        Per coded column, the inclusion probability of its term. Only the default criterion gives it.
    feature_importances_ : ndarray
        Per column of X, the size of its standardised coefficients; 0 if it is not in the model.
    support_ : ndarray of bool
        Which columns of X the model uses.
    model_ : GlmModel
    path_ : GlmPath
        The default criterion does not need it, so it is traced when first asked for. A pickled estimator has
        it without the training data; if X has over 5,000 columns, only if it was asked for.
    """


@dataclass(repr=False, eq=False)
class _BisectorGlm(PathEstimator):
    _: KW_ONLY
    criterion: str | int = "average"
    refit: bool | str = "ridge"
    cv: Any = 5
    formula: str | None = None
    groups: Any = None
    keep: Any = None
    prior: Any = None
    fit_intercept: bool = True
    weight_kind: str = "auto"
    ridge: float | str = "evidence"
    screen: int | str | bool = "auto"
    tol: float = 1e-3
    n_threads: int | None = None
    n_jobs: int | None = None
    random_state: Any = 0
    _untraced = None  # what the path will need

    # Under metadata routing these need no set_..._request: leaving them out is never what was meant.
    __metadata_request__fit: ClassVar = {"offset": True, "groups": True}
    __metadata_request__predict: ClassVar = {"offset": True}
    __metadata_request__score: ClassVar = {"offset": True}

    def _fit(self, X: Any, y: Any, family: Family, sample_weight: Any, offset: Any, groups: Any) -> None:
        self._offset_column = offset if isinstance(offset, str) else None
        options = checked_options(self.ridge, self.screen, self.tol)
        data = make_dataset(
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
        )
        for name in ("path_", "inclusion_"):
            self.__dict__.pop(name, None)
        options = replace(options, prior=read_prior(self.prior, data.terms))
        self._untraced = data, data.fingerprint(), options
        if str(self.criterion).lower() == "average":
            with running(self.n_threads, None) as runtime:
                likelihood = make_likelihood(data, runtime)
                average = average_of(likelihood, options.prior, self.random_state, runtime)
                self.model_, self.inclusion_ = average.sparse(), average.inclusion[data.terms.of_column]
            spreads = likelihood.units.spreads
        else:
            choice: dict[str, Any] = {
                "criterion" if isinstance(self.criterion, str) else "size": self.criterion
            }
            choice |= {name: getattr(self, name) for name in ("refit", "cv", "random_state", "n_jobs")}
            self.model_, spreads = self.path_.select(**choice, cv_groups=groups), self.path_._units.spreads
        self.feature_importances_ = self._importances(X, spreads)
        self.support_ = self.feature_importances_ > 0

    @cached_property
    def path_(self) -> GlmPath:
        if self._untraced is None:
            raise NotFittedError(
                "path_ needs the training data, which a new or pickled estimator lacks; call fit"
            )
        data, fingerprint, options = self._untraced
        data.check_unchanged(fingerprint)
        return path_of(data, options, self.n_threads, None)

    def __getstate__(self) -> dict[str, Any]:
        if self._untraced is not None and self._untraced[0].X.shape[1] <= MOST_UNSCREENED:
            # The fitted model must be stored even if its path fails.
            with suppress(ValueError, RuntimeError, MemoryError):
                _ = self.path_
        return {name: value for name, value in super().__getstate__().items() if name != "_untraced"}


@pickled("estimators.BisectorRegressor")
@dataclass(repr=False, eq=False)
class BisectorRegressor(RegressorMixin, _BisectorGlm):
    __doc__ = f"""A sparse generalized linear model, close to the average over models.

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

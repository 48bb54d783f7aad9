"""What the scikit-learn estimators of all regression paths share."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from bisector.data.coding import ArrayCoding
from bisector.data.dataset import read_rows
from bisector.data.storage import is_dask
from bisector.data.weights import are_whole, make_counts
from bisector.families import Family
from bisector.families.canonical import has_columns
from bisector.foundations.labels import in_name_order
from bisector.foundations.validation import Floats, as_floats, as_frame
from bisector.models.regression.model import GlmModel


class PathEstimator(BaseEstimator):
    path_: Any
    model_: GlmModel
    weight_kind = "auto"
    _offset_column: str | None = None

    def _weight_kind(self, X: Any, sample_weight: Any, y: Any = None, family: Family | None = None) -> str:
        """In scikit-learn, whole numbers repeat rows. That says nothing of a proportion's trials."""
        if self.weight_kind != "auto" or sample_weight is None:
            return self.weight_kind
        weights = as_floats("sample_weight", read_rows(X, sample_weight=sample_weight)[2][0])
        if not (np.isfinite(weights).all() and are_whole(weights)):
            return "auto"
        is_rate = isinstance(y, np.ndarray) and y.shape == weights.shape and y.dtype.kind == "f"
        are_trials = family and is_rate and np.isfinite(y).all() and make_counts(family, y, weights)
        return "auto" if are_trials else "frequency"

    def _checked(self, X: Any, reset: bool) -> Any:
        """Frames stay frames, for their factors. The path looks for NaN itself, in a pass that it needs."""
        frame = as_frame(X)
        if frame is None:
            return validate_data(
                self,
                X,
                reset=reset,
                skip_check_array=is_dask(X),
                accept_sparse=["csc", "csr"],
                ensure_all_finite=not reset,
                ensure_min_samples=1 + reset,
            )
        # A model of a frame finds the columns that it uses by their names, and needs no others.
        if reset or isinstance(self.model_.coding, ArrayCoding):
            validate_data(self, frame, reset=reset, skip_check_array=True)
        return frame

    def _importances(self, X: Any, spreads: Floats) -> Floats:
        model, frame = self.model_, as_frame(X)
        squares = (model.coef.T * spreads).reshape(-1, len(model.coef)) ** 2
        place = {
            name: i for i, name in enumerate(range(self.n_features_in_) if frame is None else frame.columns)
        }
        totals = np.zeros(self.n_features_in_)
        for column, inputs in zip(model.support, model.coding.inputs(model.support), strict=True):
            totals[[place[name] for name in inputs]] += squares[:, column].sum()
        return np.sqrt(totals)

    def _predictor(self, X: Any, offset: Any) -> Floats:
        check_is_fitted(self)
        X, _, (offset,) = read_rows(X, offset=self._offset_column if offset is None else offset)
        return self.model_.linear_predictor(
            self._checked(X, reset=False), self._by_response("offset", offset)
        )

    def _scored(self, X: Any, y: Any, sample_weight: Any, offset: Any = None) -> list[Any]:
        """The arguments of `score`, in the order of X's rows and of the fit's responses."""
        check_is_fitted(self)
        X, _, (y, sample_weight, offset) = read_rows(X, y=y, sample_weight=sample_weight, offset=offset)
        return [X, self._by_response("y", y), sample_weight, offset]

    def _by_response(self, name: str, values: Any) -> Any:
        """A frame with a column per response or class, in the order of the fit."""
        if self.model_.classes is None or not has_columns(values):
            return values
        return in_name_order(name, values, self.model_.classes, axis=1)

    def _require_target(self, y: Any) -> None:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"path_": self.path_.without_data()} if "path_" in state else state

"""The estimators inside scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from regression_cases import problem
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from bisector import BisectorClassifier, BisectorRegressor


@parametrize_with_checks([BisectorRegressor(), BisectorRegressor("poisson"), BisectorClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline():
    X, y = problem("gaussian", n=300, p=10)
    pipeline = make_pipeline(StandardScaler(), BisectorRegressor())
    search = GridSearchCV(pipeline, {"bisectorregressor__criterion": [1, "evidence"]}, cv=3).fit(X, y)
    assert search.best_params_ == {"bisectorregressor__criterion": "evidence"}
    assert np.flatnonzero(search.best_estimator_[-1].coef_).tolist() == [0, 1, 2]


@pytest.mark.parametrize("estimator", [BisectorRegressor(), BisectorClassifier()])
def test_select_from_model_takes_the_selected_columns_in_any_units(estimator):
    X, y = problem("binomial", n=1500, p=10)
    assert SelectFromModel(estimator).fit(X, y).get_support(indices=True).tolist() == [0, 1, 2]
    selector = SelectFromModel(estimator, threshold=1e-300).fit(X * np.geomspace(1e-4, 1e9, 10), y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2]


def test_frames_with_factors_and_formulas():
    X, y = problem("gaussian", n=300, p=20)
    frame = pd.DataFrame(X, columns=list("abcdeghijklmnopqrstu")).assign(f=list("uvw") * 100)
    y = y + (frame.f == "v")
    for formula in (None, "a + b + poly(c, 2) + f + g + h + i + j + k + l + m"):
        fitted = BisectorRegressor(formula=formula).fit(frame, y)
        assert fitted.feature_names_in_[fitted.support_].tolist() == ["a", "b", "c", "f"]
        np.testing.assert_allclose(fitted.predict(frame.iloc[:, ::-1]), fitted.predict(frame))


def test_separable_real_data_predict_well():
    X, y = load_breast_cancer(return_X_y=True)
    assert cross_val_score(BisectorClassifier(), X, y, scoring="neg_log_loss", cv=3).mean() > -0.13


def test_a_pickled_estimator_has_no_training_data():
    X, y = problem("gaussian", n=20_000)
    fitted = BisectorRegressor().fit(X, y)
    assert len(pickle.dumps(fitted)) < X.nbytes / 20
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).path_.coef, fitted.path_.coef)
    assert fitted.path_.select("bic").terms == [0, 1, 2]

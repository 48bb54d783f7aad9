"""liblinear's lasso through scikit-learn, one class against the rest."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier

PACKAGE = "sklearn"


def select(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int, y: np.ndarray, threads: int
) -> tuple[Callable, Callable]:
    """On compressed rows, with four penalties and three folds."""
    X = csr_matrix((values, columns.astype(np.int32), starts.astype(np.int32)), (len(y), width))
    model = OneVsRestClassifier(LogisticRegression(penalty="l1", solver="liblinear", random_state=0))
    search = GridSearchCV(model, {"estimator__C": [1, 3, 10, 30]}, cv=3, n_jobs=threads)

    def report(found: GridSearchCV) -> dict:
        return {
            "fits": np.hstack(
                [np.append(own.intercept_, own.coef_) for own in found.best_estimator_.estimators_]
            )[None]
        }

    return lambda: search.fit(X, y), report

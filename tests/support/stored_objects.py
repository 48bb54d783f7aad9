"""One small object of each kind that users pickle, and what can be read from it.

`python tests/support/stored_objects.py PREFIX`, run with a release installed, fills tests/saved.
"""

import pickle
import sys

import numpy as np
import pandas as pd
import places
from scipy import sparse

import bisector

ROWS = np.arange(40)
X = np.sin(np.outer(ROWS + 1, [1.0, 2.3, 3.7, 5.9]))
NOISE = np.cos(ROWS**2.0)
Y = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * NOISE
COUNTS = np.round(np.exp(1 + X[:, 0] + NOISE))
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(g=list("uvwx") * 10)
TABLE = np.round(20 * np.exp(X[:12, 0])).reshape(2, 3, 2)


def potential(theta):
    means = np.exp(X @ theta)
    return means.sum(), X.T @ means, (X.T * means) @ X


def objects():
    glm_path, survival = bisector.glm_path, np.c_[np.exp(-Y), ROWS % 4 > 0]
    paths = {
        "formula": glm_path(FRAME, Y, formula="a + b * c + g + bs(d, df=3)", sample_weight=1 + ROWS % 2),
        "separated": glm_path(FRAME, (X[:, 0] > 0.1).astype(int), "binomial"),
        "sparse": glm_path(sparse.csc_array(X * (X > 0)), COUNTS, "negative_binomial", offset=NOISE / 9),
        "cox": glm_path(X.astype(np.float32), survival, "cox"),
        "responses": glm_path(X, np.c_[Y, COUNTS]),
        "gram": bisector.gram_path(X.T @ X, X.T @ Y, Y @ Y, 40),
        "graph": bisector.graph_path(FRAME[list("abcd")].assign(e=Y)),
        "table": bisector.table_path(TABLE),
        "lars": bisector.lars_path(FRAME, np.c_[Y, COUNTS]),
        "potential": bisector.potential_path(potential, X.T @ COUNTS, np.zeros(4), n_samples=40),
    }
    for name, path in paths.items():
        yield f"{name}-path", path
    yield "models", [path.select("bic") for path in paths.values()]
    yield "regressor", bisector.BisectorRegressor("gamma").fit(FRAME, np.exp(Y))
    yield (
        "classifier",
        bisector.BisectorClassifier().fit(X, np.array(list("pqr"))[np.digitize(Y, [-0.4, 0.4])]),
    )
    yield "graph-estimator", bisector.BisectorGraph().fit(np.c_[X, Y])
    yield "group-lars", bisector.GroupLars().fit(X, Y)
    yield "design", bisector.design.rasch_poisson(3, 1, [0, -1, -1, -1])


def observed(thing):
    """Plain values by name, read through the public interface."""
    if isinstance(thing, list):
        return {(i, name): value for i, item in enumerate(thing) for name, value in observed(item).items()}
    names = "radius coef intercept dispersion theta deviance n_parameters covariance"
    names += " fitted_counts coef_ precision_ points weights"
    values = {
        name: np.asarray(getattr(thing, name)).tolist() for name in names.split() if hasattr(thing, name)
    }
    values |= {
        name: str(getattr(thing, name)) for name in ["order", "terms", "edges_"] if hasattr(thing, name)
    }
    if isinstance(thing, bisector.GraphPath):
        values["precision"] = thing.precision(2).tolist()
    if isinstance(thing, bisector.TablePath):
        values["fitted"] = thing.fitted(1).tolist()
    if hasattr(thing, "select"):
        values["selected"] = thing.select("aic").criterion.value
    if hasattr(thing, "path_"):
        values |= observed(thing.model_) | {"path": str(thing.path_.order)}
    if hasattr(thing, "path_") and hasattr(thing, "predict"):
        predicted = thing.predict(FRAME if hasattr(thing, "feature_names_in_") else X)
        values["predicted"] = predicted.tolist() if predicted.dtype.kind == "f" else "".join(predicted)
    return values


if __name__ == "__main__":
    import stored_objects  # so that the potential is pickled under this module's name

    for name, thing in stored_objects.objects():
        file = places.SAVED / f"{sys.argv[1]}-{name}.pickle"
        file.write_bytes(pickle.dumps((thing, observed(thing)), protocol=4))

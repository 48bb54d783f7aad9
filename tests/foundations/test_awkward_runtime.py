"""Forks and threads, for the models that test_runtime.py and test_graph_inputs.py leave out."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
from regression_cases import problem
from table_reference import random_table

import bisector
from bisector.design import rasch_poisson

MODELS = ["gram", "forward", "table", "design", "potential"]


def fit(model, n_threads=2):
    X, y = problem("gaussian", n=400, p=330)
    match model:
        case "gram":
            return bisector.gram_path(X.T @ X, X.T @ y, y @ y, 400, n_threads=n_threads).radius
        case "forward":
            return bisector.lars_path(X, y, method="lasso", n_threads=n_threads).rss
        case "table":
            return bisector.table_path(random_table((3,) * 5, 9000), n_threads=n_threads).radius
        case "design":
            return rasch_poisson(12, 1, np.linspace(0, -1, 13), n_threads=n_threads).weights
    glm = reference.GLM(X[:, :12], y > 0, "binomial")
    return bisector.potential_path(glm.psi, glm.statistic, glm.start, n_threads=n_threads).radius


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("model", MODELS)
def test_a_fit_and_then_fits_in_threads_and_forked_workers(model):
    results = [fit(model)]
    # Fork first: a child could inherit the address sanitizer's lock from a thread that is exiting.
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results.append(pool.apply_async(fit, [model]).get(300))
    with ThreadPoolExecutor(2) as threads:
        results += threads.map(fit, [model] * 2)
    np.testing.assert_array_equal(results, [fit(model, 1)] * len(results))


def test_a_gram_path_can_be_interrupted():
    def stop(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bisector.gram_path(np.eye(3), [1, 2, 3], 20, 10, progress=stop)

"""Threads, forks, progress and Ctrl-C."""

import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from regression_cases import FAMILIES, estimates, problem
from threadpoolctl import threadpool_limits

from bisector import glm_path
from bisector.foundations.runtime import Runtime


def fit(family, n_threads=2):
    return estimates(glm_path(*problem(family, n=3000, p=70), family, n_threads=n_threads))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_result_is_the_same_at_any_thread_count(family):
    for n_threads in (2, 7):
        np.testing.assert_array_equal(fit(family, n_threads), fit(family, 1))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_in_forked_workers_and_in_threads():
    expected = [fit(family) for family in FAMILIES]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        np.testing.assert_array_equal(pool.map_async(fit, FAMILIES).get(timeout=300), expected)
    with ThreadPoolExecutor(3) as threads:
        np.testing.assert_array_equal(list(threads.map(fit, FAMILIES)), expected)


def test_the_default_threads_follow_threadpoolctl_and_joblib():
    with threadpool_limits(1):
        assert Runtime.quiet().threads == 1
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        runtimes = joblib.Parallel(2)(joblib.delayed(Runtime.quiet)() for _ in range(2))
    assert [runtime.threads for runtime in runtimes] == [1, 1]


@pytest.mark.parametrize("family", FAMILIES)
def test_progress_counts_up_to_the_last_step(family):
    reports = []
    glm_path(*problem(family, p=9), family, progress=lambda *report: reports.append(report))
    assert reports[-1] == (9, 9) and reports == sorted(reports)


def test_ctrl_c_stops_the_core_while_other_threads_run():
    """The signal comes from a Python thread, which can run only if the core has released the GIL."""
    X, y = problem("binomial", n=4000, p=500)
    started, reports = threading.Event(), []

    def report(done, total):
        reports.append(done)
        started.set()

    interrupter = threading.Thread(target=lambda: started.wait(300) and signal.raise_signal(signal.SIGINT))
    interrupter.start()
    with pytest.raises(KeyboardInterrupt):
        glm_path(X, y, "binomial", tol=1e-9, progress=report)
    interrupter.join()
    assert reports[-1] < 400

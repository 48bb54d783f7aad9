"""Random and degenerate problems end in a right answer or a clear error.

BISECTOR_FUZZ sets how many there are, and BISECTOR_FUZZ_START the first seed. The full run has 10,000.
A test's id is its seed.
"""

import os

import fuzz_inputs as inputs
import fuzz_paths as paths
import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# The only errors that these problems may end in.
REFUSALS = (
    "needs more observations than parameters",
    "there is nothing to model",
    "all counts are 0",
    "a constant column has no precision",
    "cv must be from 2 to the number of rows (1)",
)

# Of every 100 seeds.
SHARES = {
    paths.check_glm: 36,
    paths.check_family: 3,
    paths.check_graph: 7,
    paths.check_table: 6,
    paths.check_uneven_table: 2,
    paths.check_lars: 8,
    paths.check_potential: 4,
    inputs.check_sparse: 6,
    inputs.check_dask: 1,
    inputs.check_frame: 6,
    inputs.check_interactions: 4,
    inputs.check_gram: 4,
    inputs.check_glm_estimator: 7,
    inputs.check_lars_estimator: 3,
    inputs.check_graph_estimator: 3,
}
CHECKS = [check for check, share in SHARES.items() for _ in range(share)]

ONCE_FAILED = {
    paths.check_glm: "435 534 554 834 1042 1283 1455 1472 1831 2204 2275 3264 14225 16523 16953 18024 21225 "
    "21273 22375 23042 30620 33281 34422 34761 38773 42122 50009 52429 52709 62106 207007",
    paths.check_graph: "67640",
    inputs.check_sparse: "93967 501366 505471",
    paths.check_lars: "29278 35048 61155",
}


def run(check, seed):
    try:
        check(np.random.default_rng(seed))
    except ValueError as error:
        if not any(refusal in str(error) for refusal in REFUSALS):
            raise


FIRST = int(os.environ.get("BISECTOR_FUZZ_START", 0))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + int(os.environ.get("BISECTOR_FUZZ", 500))))
def test_a_right_answer_or_a_clear_error(seed):
    run(CHECKS[seed % len(CHECKS)], seed)


@pytest.mark.parametrize(
    ("check", "seed"), [(check, int(seed)) for check, seeds in ONCE_FAILED.items() for seed in seeds.split()]
)
def test_a_problem_that_once_failed(check, seed):
    run(check, seed)

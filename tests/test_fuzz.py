"""Random and degenerate problems end in a right answer or a clear error.

BISECTOR_FUZZ sets how many there are, and BISECTOR_FUZZ_START the first seed. The full run has 10,000.
A test's id is its seed.
"""

import os

import fuzz_inputs as inputs
import fuzz_paths as paths
import numpy as np
import pytest
from fuzz_problems import once_failed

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

VERIFY = {
    "glm": paths.verify_glm,
    "graph": paths.verify_graph,
    "lars": paths.verify_lars,
    "sparse": inputs.verify_sparse,
}


def run(check, *arguments, **options):
    try:
        check(*arguments, **options)
    except ValueError as error:
        if not any(refusal in str(error) for refusal in REFUSALS):
            raise


FIRST = int(os.environ.get("BISECTOR_FUZZ_START", 0))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + int(os.environ.get("BISECTOR_FUZZ", 500))))
def test_a_right_answer_or_a_clear_error(seed):
    run(CHECKS[seed % len(CHECKS)], np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("name", "case"), once_failed().items(), ids=lambda value: value if isinstance(value, str) else ""
)
def test_a_problem_that_once_failed(name, case):
    run(VERIFY[name.split()[0]], **case)

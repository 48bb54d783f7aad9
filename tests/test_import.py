import subprocess
import sys

import pytest

HEAVY = {
    *("dask", "formulaic", "matplotlib", "networkx", "numba", "pandas", "polars", "pyarrow", "sklearn"),
    *("scipy.optimize", "scipy.sparse", "scipy.special", "scipy.stats"),
}


@pytest.mark.parametrize("module", ["bisector", "bisector.cli"])
def test_importing_loads_no_heavy_library(module):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert module in loaded
    assert not loaded & HEAVY

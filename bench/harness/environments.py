"""The peers' two environments. adelie needs NumPy 1, so they cannot share ours."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
HOME = ROOT / "bench" / ".peers"
PYTHON = HOME / "python" / "bin" / "python"
RSCRIPT = HOME / "r" / "bin" / "Rscript"

PYTHON_PEERS = ["numpy<2", "abess", "adelie", "pandas", "scikit-learn", "statsmodels"]
R_PEERS = [
    "base=4.4",
    "algdesign",
    "ggm",
    "glasso",
    "glmnet",
    "huge",
    "jsonlite",
    "lars",
    "mass",
    "survival",
    "susier",
]


def install_peers() -> None:
    subprocess.run([sys.executable, "-m", "venv", HOME / "python"], check=True)
    subprocess.run([PYTHON, "-m", "pip", "install", *PYTHON_PEERS], check=True)
    packages = [f"r-{name}" for name in R_PEERS]
    subprocess.run(
        ["micromamba", "create", "-y", "-p", HOME / "r", "-c", "conda-forge", *packages], check=True
    )

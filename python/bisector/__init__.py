"""Bisector regression: one nested sequence of candidate models, and the best of them."""

from __future__ import annotations

import importlib
import sys
from typing import TYPE_CHECKING, Any

from bisector import families
from bisector._core import ConvergenceError
from bisector.archive.loading import load
from bisector.archive.migration import OldModules
from bisector.foundations.saving import _revive  # noqa: F401
from bisector.models.forward import LarsModel, LarsPath, lars_path
from bisector.models.graph import GraphModel, GraphPath, graph_path
from bisector.models.potential import PotentialModel, PotentialPath, potential_path
from bisector.models.regression.averaging.model import GlmAverage
from bisector.models.regression.gram import gram_path
from bisector.models.regression.model import GlmModel
from bisector.models.regression.path import GlmPath, glm_path
from bisector.models.table import TableModel, TablePath, table_path

if TYPE_CHECKING:
    from bisector.estimators import BisectorClassifier, BisectorGraph, BisectorRegressor, GroupLars

sys.meta_path.append(OldModules())

# What is slow to import, such as all that is built on scikit-learn.
_ESTIMATORS = ("BisectorClassifier", "BisectorGraph", "BisectorRegressor", "GroupLars")
_LAZY_MODULES = ("design", "geometry")

__all__ = [
    "BisectorClassifier",
    "BisectorGraph",
    "BisectorRegressor",
    "ConvergenceError",
    "GlmAverage",
    "GlmModel",
    "GlmPath",
    "GraphModel",
    "GraphPath",
    "GroupLars",
    "LarsModel",
    "LarsPath",
    "PotentialModel",
    "PotentialPath",
    "TableModel",
    "TablePath",
    "families",
    "glm_path",
    "gram_path",
    "graph_path",
    "lars_path",
    "load",
    "potential_path",
    "table_path",
]


def __getattr__(name: str) -> Any:
    if name in _ESTIMATORS:
        return getattr(importlib.import_module("bisector.estimators"), name)
    if name in _LAZY_MODULES:
        return importlib.import_module(f"bisector.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("bisector")
    raise AttributeError(f"module 'bisector' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_LAZY_MODULES, "__version__"])

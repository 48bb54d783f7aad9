"""The scikit-learn estimators."""

from bisector.estimators.glm import BisectorClassifier, BisectorRegressor
from bisector.estimators.graph import BisectorGraph
from bisector.estimators.lars import GroupLars

__all__ = ["BisectorClassifier", "BisectorGraph", "BisectorRegressor", "GroupLars"]

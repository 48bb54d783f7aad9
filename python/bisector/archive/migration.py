"""Opens the pickles of release 0.1.0, which name each class by a module that has since moved.

Such a module is made up when pickle asks for it. Fields that are newer than that release have defaults.
"""

from __future__ import annotations

from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from bisector.foundations.saving import class_of

# Per module under bisector, the tags of its classes.
_TAGS: dict[str, dict[str, str]] = {
    "_selection": {"Criterion": "criterion"},
    "_trace": {"Layout": "layout", "Stage": "stage", "Trace": "trace"},
    "design._algebra": {"Binomial": "design.Binomial"},
    "design._design": {"Design": "design.Design"},
    "design._glm": {"GlmGuess": "design.GlmGuess"},
    "design._rasch": {"RaschModel": "design.RaschModel"},
    "design._regions": {"OptimalityMap": "design.OptimalityMap"},
    "design._saturated": {"Inequalities": "design.Inequalities"},
    "forward._estimator": {"GroupLars": "estimators.GroupLars"},
    "forward._knots": {"Knots": "knots", "Options": "forward options"},
    "forward._model": {"LarsModel": "forward model"},
    "forward._path": {"LarsPath": "forward path", "_Source": "forward source"},
    "forward._problem": {"_Responses": "forward responses"},
    "geometry._fit": {"LinearFit": "geometry.LinearFit"},
    "geometry._subspaces": {name: f"geometry.{name}" for name in ["CanonicalAngles", "PrincipalAxes"]},
    "graph._estimator": {"BisectorGraph": "estimators.BisectorGraph"},
    "graph._model": {"GraphModel": "graph model"},
    "graph._path": {"GraphPath": "graph path"},
    "graph._sample": {"Sample": "graph sample"},
    "graph._start": {"Settings": "graph settings"},
    "graph._walk": {"Walk": "graph walk"},
    "potential": {
        "PotentialModel": "potential model",
        "PotentialPath": "potential path",
        "_Problem": "potential",
    },
    "regression.coding": {
        "ArrayCoding": "array coding",
        "FrameCoding": "frame coding",
        "Variable": "frame variable",
    },
    "regression.dataset": {"Dataset": "dataset"},
    "regression.estimators": {
        name: f"estimators.{name}" for name in ["BisectorClassifier", "BisectorRegressor"]
    },
    "regression.formula": {"FormulaCoding": "formula coding"},
    "regression.likelihood": {"Units": "units"},
    "regression.model": {"GlmModel": "regression model"},
    "regression.path": {"GlmPath": "regression path", "_Source": "regression source"},
    "regression.ridge": {"Penalty": "penalty"},
    "regression.start": {"Options": "regression options", "Solution": "regression solution"},
    "regression.terms": {"Terms": "terms"},
    "storage.chunked": {"ChunkedStorage": "chunked matrix"},
    "storage.dense": {"DenseStorage": "dense matrix"},
    "storage.sparse": {"SparseStorage": "sparse matrix"},
    "table._coding": {"Coding": "table coding"},
    "table._path": {"TablePath": "table path"},
    "table._problem": {"Problem": "table candidates"},
    "table._selected": {"TableModel": "table model"},
    "table._table": {"Table": "table"},
}


class OldModules(MetaPathFinder, Loader):
    """It comes last among the finders, so it hides no real module."""

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        name = fullname.removeprefix("bisector.")
        if name != fullname and any(name in (old, old.partition(".")[0]) for old in _TAGS):
            return ModuleSpec(fullname, self, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        tags = _TAGS.get(module.__name__.removeprefix("bisector."), {})
        vars(module).update({name: class_of(tag) for name, tag in tags.items()})

"""What the parts of a saved model must agree on. Each rule raises a ValueError that names the part."""

from __future__ import annotations

import ast
import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from bisector.data.coding import ArrayCoding
from bisector.data.formula.coding import FormulaCoding
from bisector.data.formula.transforms import LEARNING
from bisector.foundations.validation import Floats, Ints
from bisector.selection.criterion import RULES

_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def check_part(tag: str, part: Any) -> None:
    """The parts inside it have been checked already."""
    hints = _hints(type(part))
    for field in dataclasses.fields(part):
        if not _is_of_type(getattr(part, field.name), hints[field.name]):
            raise ValueError(f"the {tag}'s {field.name} is not of type {field.type}")
    if tag in _RULES:
        _RULES[tag](part)


def _is_of_type(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint in (Floats, Ints):
        return isinstance(value, np.ndarray) and value.dtype.kind in ("fi" if hint == Floats else "i")
    if origin in (Union, UnionType):
        return any(_is_of_type(value, argument) for argument in arguments)
    if origin is Literal:
        return any(type(value) is type(choice) and value == choice for choice in arguments)
    if origin is list or (origin is tuple and Ellipsis in arguments):
        return isinstance(value, origin) and all(_is_of_type(item, arguments[0]) for item in value)
    if origin is Sequence:
        return isinstance(value, list | tuple) and all(_is_of_type(item, arguments[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(_is_of_type(item, arguments[1]) for item in value.values())
    if origin is Any or not isinstance(origin, type):
        return True
    return isinstance(value, int | float if origin is float else origin)


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _shapes(part: Any, **shapes: tuple[int, ...]) -> None:
    for name, shape in shapes.items():
        found = np.shape(getattr(part, name))
        _require(found == shape, f"{name} has the shape {found}, where the other parts need {shape}")


def _numbers(part: Any, *names: str) -> None:
    for name in names:
        values = np.asarray(getattr(part, name))
        _require(values.dtype.kind in "fi" and np.isfinite(values).all(), f"{name} is not finite")


def _places(name: str, places: Any, count: int) -> None:
    inside = np.all((np.asarray(places) >= 0) & (np.asarray(places) < count))
    _require(inside, f"{name} points outside its {count} places")


def _distinct(name: str, labels: Any) -> None:
    _require(len(set(labels)) == len(labels), f"{name} has an entry twice")


def _support(support: Ints, name: str, estimates: Floats) -> None:
    _require(support.ndim == 1 and (np.diff(support) > 0).all(), "support is not in increasing order")
    _places("support", support, len(estimates))
    _require(not np.delete(estimates, support, axis=0).any(), f"{name} is not 0 outside support")


def _criterion(criterion: Any) -> None:
    _require(criterion.name in RULES, f"there is no criterion {criterion.name!r}")
    steps = (len(criterion.values),)
    _shapes(criterion, values=steps, sizes=steps)
    if criterion.standard_errors is not None:
        _shapes(criterion, standard_errors=steps)
    _places("step", criterion.step, steps[0])


def _variable(variable: Any) -> None:
    _distinct(f"the list of {variable.name!r}'s levels", variable.levels or [])
    baseline = [] if variable.baseline is None else [variable.baseline]
    _places(f"a level of {variable.name!r}", [*baseline, *variable.unused], len(variable.levels or []))


def _frame_coding(coding: Any) -> None:
    _distinct("variables", [variable.name for variable in coding.variables])


def _formula_coding(coding: Any) -> None:
    _frame_coding(coding)
    kinds = {kind for term in coding.factors for _, kind in term}
    _require(kinds <= {"literal", "lookup", "python"} and all(coding.factors), "factors has an unknown kind")
    _shapes(coding, sizes=(len(coding.factors),))
    _require(min(coding.sizes, default=0) >= 0, "sizes has a negative number")
    terms = zip(coding.factors, coding.sizes, strict=True)
    width = sum(size for term, size in terms if any(kind != "literal" for _, kind in term))
    _shapes(coding, names=(width,))
    levels = {variable.name: variable.levels for variable in coding.variables}
    for text, expression in coding.expressions.items():
        _distinct(f"the list of {text}'s levels", coding.levels.get(text, []))
        if not expression.is_code:
            _require(expression.columns, f"variables lacks {text!r}")
            own = levels[expression.columns[0]] or []
            _require(set(own) == set(coding.levels.get(text, [])), f"{text!r} has two sets of levels")
    _require(coding.levels.keys() <= coding.expressions.keys(), "levels names a factor that no term has")
    _level_names(coding)
    _transform_state(coding)


def _level_names(coding: FormulaCoding) -> None:
    terms = coding.terms()
    for term, text in enumerate(terms.names):
        names = [coding.names[column] for column in terms.columns([term])]
        if names and term not in terms.degrees and all(name.startswith(f"{text}[T.") for name in names):
            listed, named = [f"{text}[T.{level}]" for level in coding.levels.get(text, [])], set(names)
            in_order = names == [name for name in listed if name in named]
            # Two levels, such as 1 and "1", may be spelt alike.
            _require(in_order or len(set(listed)) < len(listed), f"names does not match {text}'s levels")
            _require(len(names) < len(listed), f"{text} has no baseline")


def _transform_state(coding: FormulaCoding) -> None:
    _require(all(isinstance(state, dict) for state in coding.transform_state.values()), "a state is no dict")
    learned = {call.partition("(")[0] for call in coding.transform_state}
    for text, expression in coding.expressions.items():
        calls = {ast.unparse(node.func) for node in ast.walk(expression.tree) if isinstance(node, ast.Call)}
        # Release 0.1 kept no state for exp10.
        _require(calls & {*LEARNING} <= {*learned, "exp10"}, f"transform_state lacks what {text} learned")


def _regression(model: Any, covariance_of_one: bool = False) -> None:
    coding, extra = model.coding, model.coef.shape[1:2]
    width = coding.n_columns if isinstance(coding, ArrayCoding) else len(coding.column_names)
    _shapes(model, coef=(width, *extra), intercept=extra)
    _numbers(model, "coef", "intercept")
    _support(model.support, "coef", model.coef)
    count = (len(model.support) + model.has_intercept) * math.prod(extra)
    side = count // math.prod(extra) if covariance_of_one else count
    if model.covariance.shape != (0, 0) or model.criterion.name != "average":
        _shapes(model, covariance=(side, side))
    _require(0 <= model.n_parameters <= count, "n_parameters does not match support")
    dispersion = np.asarray(model.dispersion)
    _require(
        dispersion.dtype.kind in "fi" and dispersion.shape in ((), extra), "dispersion does not match coef"
    )
    if extra or model.classes is not None:
        _require(len(model.classes or []) == (extra or (2,))[0], "classes does not match coef")
    if not covariance_of_one:
        takes_several = model.family.traits.takes_columns and model.family.predictors(np.ones((1, 2))) > 1
        needs_several = takes_several and not model.family.traits.is_normal
        _require(needs_several <= bool(extra) <= takes_several, "family does not match the shape of coef")
    _require(model.family.traits.is_row_sum == (model.baseline is None), "baseline does not match family")
    if model.baseline is not None:
        _shapes(model, baseline=(2, model.baseline.size // 2))
    _terms(model)


def _terms(model: Any) -> None:
    _distinct("terms", model.terms)
    if isinstance(model.coding, FormulaCoding):
        terms = model.coding.terms()
        agree = set(model.terms) == {terms.labels[term] for term in terms.of_column[model.support]}
    else:  # They may be groups of columns, of which the file has only the labels.
        agree = min(len(model.support), 1) <= len(model.terms) <= len(model.support)
    _require(agree, "terms does not match support")


def _forward(model: Any) -> None:
    _regression(model, covariance_of_one=True)
    responses = model.coef.shape[1:]
    _shapes(model, dispersion=responses, deviances=responses or (1,), null_deviances=responses or (1,))


def _average(model: Any) -> None:
    _regression(model)
    _shapes(model, inclusion=(len(model.term_labels),))
    _require(((model.inclusion >= 0) & (model.inclusion <= 1)).all(), "inclusion is no probability")


def _graph(model: Any) -> None:
    nodes, edges = len(model.labels), len(model._edges)
    _distinct("labels", model.labels)
    _shapes(model, mean=(nodes,), _scales=(nodes,), _edges=(edges, 2), _theta=(nodes + edges,))
    _numbers(model, "mean", "_scales", "_theta")
    _require((model._scales > 0).all() and (model._theta[:nodes] > 0).all(), "a variance is not positive")
    for pairs in (model._edges, model._settings.keep, model._settings.forbid):
        _require(pairs.shape[1:] == (2,) and (pairs[:, 0] != pairs[:, 1]).all(), "an edge has no two ends")
        _places("an edge", pairs, nodes)
    _distinct("_edges", [frozenset(pair) for pair in model._edges.tolist()])


def _table(table: Any) -> None:
    shape = tuple(len(levels) for levels in table.levels)
    _require(len(table.factors) == len(shape), "factors does not match levels")
    for labels in (table.factors, *table.levels):
        _distinct("factors or levels", labels)
    _shapes(table, counts=shape, structural_zeros=shape)
    _numbers(table, "counts")


def _table_model(model: Any) -> None:
    counts, parameters = model._table.counts, (len(model._parameter_names),)
    _shapes(model, fitted_counts=counts.shape, _estimates=parameters, _standard_errors=parameters)
    _numbers(model, "fitted_counts")
    _require(model.refit in (True, False, "ridge"), f"there is no refit {model.refit!r}")
    _require(all(model._terms), "a term has no factor")
    _places("a term", [axis for term in model._terms for axis in term], counts.ndim)
    _require(0 <= model.df <= counts.size - model.n_parameters, "df does not match the table")


def _potential(model: Any) -> None:
    _shapes(model, theta=(len(model.names),), covariance=(model.support.size,) * 2)
    _numbers(model, "theta")
    _support(model.support, "theta", model.theta)
    _require(
        min(len(model.support), 1) <= len(model.terms) <= len(model.support), "terms does not match support"
    )


_RULES: dict[str, Callable[[Any], None]] = {
    "criterion": _criterion,
    "frame variable": _variable,
    "frame coding": _frame_coding,
    "formula coding": _formula_coding,
    "regression model": _regression,
    "regression average": _average,
    "forward model": _forward,
    "graph model": _graph,
    "table": _table,
    "table model": _table_model,
    "potential model": _potential,
}

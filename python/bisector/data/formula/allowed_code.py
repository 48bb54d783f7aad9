"""The code that a saved formula may run without its reader's trust: arithmetic on columns, and no more.

Nothing listed here writes a file, calls a method whose name it is given, or leads to a module or a frame.
"""

from __future__ import annotations

import ast

import numpy as np

from bisector.data.formula.expression import MODULES, SUMMARIES, Expression
from bisector.data.formula.transforms import LEARNING

_CONTRASTS = {"Treatment", "Sum", "Helmert", "Diff", "Poly"}
_CONTRASTS |= {f"contr.{name}" for name in ("treatment", "SAS", "sum", "helmert", "diff", "poly", "custom")}
_TYPES = {"bool", "float", "int", "str", "np.bool_", "np.float32", "np.float64", "np.int32", "np.int64"}
_VALUES = {"np.e", "np.inf", "np.nan", "np.pi", *_CONTRASTS, *_TYPES}

_NUMPY = {"array", "asarray", "clip", "column_stack", "digitize", "interp", "isin", "linspace", "arange"}
_NUMPY |= {"around", "round", "nan_to_num", "select", "sinc", "where", *SUMMARIES}
_FUNCTIONS = {"C", "I", "hashed", "exp", "exp2", "log", "log2", "log10", "abs", "round", *LEARNING}
_FUNCTIONS |= {"len", "max", "min", "sum", *_CONTRASTS, *_TYPES, *(f"np.{name}" for name in _NUMPY)}

_METHODS = {"abs", "astype", "between", "clip", "isin", "map", "mask", "replace", "round", "where"}
_METHODS |= {"eq", "ne", "lt", "le", "gt", "ge", "add", "sub", "mul", "div", "pow", "fillna", "to_numpy"}
_METHODS |= {"contains", "endswith", "lower", "slice", "split", "startswith", "strip", "upper"}
_METHODS |= {"total_seconds", *SUMMARIES}
_ATTRIBUTES = {"values", "str", "cat", "codes", "dt", "year", "quarter", "month", "day", "days", "hour"}
_ATTRIBUTES |= {"minute", "dayofweek", "dayofyear", "weekday"}

_SYNTAX = (ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Subscript, ast.Slice, ast.Load)
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.unaryop, ast.cmpop, ast.BitAnd, ast.BitOr, ast.BitXor)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)


def unknown_code(expression: Expression) -> str | None:
    """The first part of it that is not allowed, if there is one."""
    waiting: list[tuple[ast.AST, ast.AST | None]] = [(expression.tree, None)]
    while waiting:
        node, parent = waiting.pop()
        if expression.column_of(node, parent) is not None:
            continue  # It is replaced whole by the column.
        if not _is_allowed(node, parent):
            return ast.unparse(node) or type(node).__name__
        if not _is_global(node):
            waiting.extend((child, node) for child in ast.iter_child_nodes(node))
    return None


def _is_global(node: ast.AST) -> bool:
    """A name, such as log or np.log."""
    if isinstance(node, ast.Attribute):
        return isinstance(node.value, ast.Name) and node.value.id in MODULES
    return isinstance(node, ast.Name)


def _is_allowed(node: ast.AST, parent: ast.AST | None) -> bool:
    is_called = isinstance(parent, ast.Call) and node is parent.func
    if _is_global(node):
        name = ast.unparse(node)
        if not is_called:
            return name in _VALUES
        return name in _FUNCTIONS or (name.startswith("np.") and isinstance(vars(np).get(name[3:]), np.ufunc))
    if isinstance(node, ast.Attribute):
        return node.attr in (_METHODS if is_called else _ATTRIBUTES)
    if isinstance(node, ast.keyword):
        return node.arg is not None and not node.arg.startswith("_") and node.arg not in ("out", "engine")
    return not is_called and isinstance(node, (ast.Call, *_SYNTAX, *_OPERATIONS, *_ARITHMETIC))

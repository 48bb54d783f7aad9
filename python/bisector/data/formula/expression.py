"""One factor of a formula, such as log(x + 1), worked out in double precision.

What it takes from all rows, such as a mean or a spline's knots, it learns at the fit and keeps in a state.
"""

from __future__ import annotations

import ast
import copy
import keyword
import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.data.formula import transforms

if TYPE_CHECKING:
    import pandas as pd

QUOTED = re.compile(r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
MODULES = ("np", "contr")
_NAN_SUMMARIES = ["mean", "median", "std", "var", "min", "max", "sum", "quantile", "percentile"]
SUMMARIES = {*_NAN_SUMMARIES, *(f"nan{name}" for name in _NAN_SUMMARIES), "average", "ptp", "len"}
_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_BITWISE = {ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"}


def normal_form(code: str) -> str:
    return ast.unparse(_parsed(code))


def _spelled(column: str) -> str:
    """As code writes this column's name. A tree's names can be any text, so this is its name there too."""
    plain = column.isidentifier() and unicodedata.is_normalized("NFKC", column)
    return column if plain and not keyword.iskeyword(column) else f"`{column}`"


def _parsed(code: str) -> ast.expr:
    names: dict[str, str] = {}

    def replace(match: re.Match[str]) -> str:
        if not match[0].startswith("`"):
            return match[0]
        alias = f"__column{len(names)}__"
        names[alias] = _spelled(match[0][1:-1])
        return f" {alias} "

    tree = ast.parse(QUOTED.sub(replace, code).strip(), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return tree


def called(node: ast.AST) -> str:
    """The name of the function or method, if this is a call of one."""
    if not isinstance(node, ast.Call):
        return ""
    return getattr(node.func, "id", None) or getattr(node.func, "attr", "")


class Expression:
    """`labels` maps the text of each of the frame's column names to the name itself."""

    def __init__(self, text: str, kind: str, labels: Mapping[str, Any]) -> None:
        self.text, self.is_code, self._labels = text, kind == "python", labels
        self.tree = _parsed(text) if self.is_code else ast.Name(_spelled(text), ast.Load())
        self._uses: list[tuple[Any, ast.AST | None]] = []  # each use of a column, and the node around it
        self._find_columns(self.tree, None)
        self.columns = list(dict.fromkeys(label for label, _ in self._uses))

    def column_of(self, node: ast.AST, parent: ast.AST | None) -> str | None:
        """The column that this node stands for. A column never hides a function that has its name."""
        if isinstance(parent, ast.Call) and node is parent.func:
            return None
        if isinstance(node, ast.Name):
            if node.id in MODULES and isinstance(parent, ast.Attribute):
                return None
            name = node.id[1:-1] if node.id.startswith("`") else node.id
        elif isinstance(node, ast.Attribute):  # as in log(Sepal.Length)
            name = ast.unparse(node)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "Q" and len(node.args) == 1:
            name = str(getattr(node.args[0], "value", ""))
        else:
            return None
        return name if name in self._labels else None

    def _find_columns(self, node: ast.AST, parent: ast.AST | None) -> None:
        if (name := self.column_of(node, parent)) is not None:
            self._uses.append((self._labels[name], parent))
        else:
            for child in ast.iter_child_nodes(node):
                self._find_columns(child, node)

    @property
    def columns_with_levels(self) -> list[Any]:
        """All but those that are only read as text, as in stamp.str[:4], and so may have any value."""
        return [label for label, around in self._uses if getattr(around, "attr", "") not in ("str", "astype")]

    def spans_intercept(self, has_levels: bool) -> bool:
        """Whether its columns add up to 1. The text says so, since a prediction may lack the values."""
        tree, name = self.tree, called(self.tree)
        if not isinstance(tree, ast.Call):
            return has_levels
        options: dict[str | None, ast.expr] = {option.arg: option.value for option in tree.keywords}
        if name == "bs":
            given = tree.args[4] if len(tree.args) > 4 else options.get("include_intercept")
            return bool(getattr(given, "value", False))
        return bool(getattr(options.get("spans_intercept"), "value", has_levels and name != "hashed"))

    @cached_property
    def _code(self) -> Any:
        tree = _rewritten(self.tree, None, self, True, set())
        return compile(ast.fix_missing_locations(ast.Expression(tree)), "<formula>", "eval")

    def evaluate(self, columns: Mapping[Any, pd.Series], state: dict[str, Any], learn: bool) -> Any:
        """This runs the code. A saved model's code is checked when it is loaded."""
        if not self.is_code:
            return columns[self.columns[0]]
        memory = _Memory(state, learn, len(columns[self.columns[0]]) if self.columns else None)
        names = transforms.namespace() | {
            "<transform>": memory.transform,
            "<summary>": memory.summary,
            "<double>": transforms.as_double,
            "<values>": transforms.as_values,
            "<index>": transforms.as_index,
            "<bitwise>": transforms.bitwise,
            "<not>": np.logical_not,
        }
        names |= {f"<column {label}>": columns[label].copy() for label in self.columns}
        try:
            with np.errstate(all="ignore"):
                return eval(self._code, names)
        except MemoryError:
            raise
        except Exception as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise ValueError(f"{self.text} cannot be worked out: {cause}") from error


class _Memory:
    """A state, under the text of each call that has learned something."""

    def __init__(self, state: dict[str, Any], learn: bool, rows: int | None) -> None:
        self._state, self._learn, self._rows = state, learn, rows

    def _entry(self, key: str) -> dict[str, Any]:
        if self._learn:
            return self._state.setdefault(key, {})
        # Release 0.1 wrote a column `a b` as a_b.
        earlier = re.sub(r"`(\d?)([^`]*)`", lambda m: "_" * len(m[1]) + m[1] + re.sub(r"\W", "_", m[2]), key)
        return copy.deepcopy(self._state.get(key, self._state.get(earlier, {})))

    def _check_known(self, key: str, entry: dict[str, Any]) -> None:
        if not self._learn and entry.keys() != self._entry(key).keys():
            raise ValueError(f"the model lacks what {key} learned from the data; fit it again")

    def transform(self, key: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(values: Any, *arguments: Any, **options: Any) -> Any:
            entry = self._entry(key)
            if self._learn and np.ndim(values) == 1 and not (finite := np.isfinite(values)).all():
                function(values[finite], *arguments, **options, _state=entry)  # or a gap spoils every row
            result = function(values, *arguments, **options, _state=entry)
            self._check_known(key, entry)
            return result

        return call

    def summary(self, key: str, compute: Callable[[], Any]) -> Any:
        entry = self._entry(key)
        if "value" not in entry:
            value = compute()
            if np.shape(value)[:1] == (self._rows,):  # Such as name.str.len(), which sums up nothing.
                return value
            is_quantiles = getattr(getattr(value, "index", None), "inferred_type", "") == "floating"
            entry["value"] = value.to_numpy() if is_quantiles else value
        self._check_known(key, entry)
        return entry["value"]


def _call(helper: str, *arguments: ast.expr) -> ast.Call:
    """No code can write a name in angle brackets, so none can hide a helper."""
    return ast.Call(ast.Name(f"<{helper}>", ast.Load()), list(arguments), [])


def _rewritten(node: Any, parent: Any, expression: Expression, learns: bool, bound: set[str]) -> Any:
    """A copy in which arithmetic is double, and the calls that learn go through a `_Memory`."""
    name = expression.column_of(node, parent)
    if name is not None and name not in bound:
        column = ast.Name(f"<column {name}>", ast.Load())
        return column if _keeps_labels(node, parent) else _call("values", column)
    if isinstance(node, _SCOPES):
        learns, bound = False, bound | _names_bound(node)
    function = ast.unparse(node.func) if isinstance(node, ast.Call) else ""

    def inner(child: Any) -> Any:
        if isinstance(child, list):
            return [inner(item) for item in child]
        if not isinstance(child, ast.AST):
            return child
        # A transform keeps its own options, such as knots at quantiles.
        is_option = function in transforms.LEARNING and child not in node.args[:1]
        return _rewritten(child, node, expression, learns and not is_option, bound)

    new = type(node)(**{field: inner(value) for field, value in ast.iter_fields(node)})
    if function in transforms.LEARNING:
        new.func = _call("transform", ast.Constant(ast.unparse(node)), new.func)
    elif learns and called(node) in SUMMARIES:
        later = ast.Lambda(ast.arguments([], [], None, [], [], None, []), new)
        return _call("summary", ast.Constant(ast.unparse(node)), later)
    elif transforms.computes_with_numbers(function):
        new.args = [_call("double", argument) for argument in new.args]
    return _in_double(new)


def _in_double(node: Any) -> Any:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert):
        return _call("not", node.operand)
    if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice | ast.Tuple):
        node.slice = _call("index", node.slice)
    if isinstance(node, ast.UnaryOp):
        node.operand = _call("double", node.operand)
    if isinstance(node, ast.BinOp) and type(node.op) in _BITWISE:
        return _call("bitwise", ast.Constant(_BITWISE[type(node.op)]), node.left, node.right)
    if isinstance(node, ast.BinOp):
        node.left, node.right = _call("double", node.left), _call("double", node.right)
        if isinstance(node.op, ast.Pow):  # Python would work on 9**9**9 for hours.
            node.left = ast.BinOp(node.left, ast.Mult(), ast.Constant(1.0))
    return node


def _keeps_labels(column: ast.AST, parent: Any) -> bool:
    """Whether this use needs a factor's order of levels, or whole numbers that stay whole."""
    if isinstance(parent, ast.Compare):
        is_order = not isinstance(parent.ops[0], ast.Eq | ast.NotEq)
        sides = [parent.left, *parent.comparators]
        return is_order and any(isinstance(getattr(side, "value", None), str) for side in sides)
    if isinstance(parent, ast.Attribute):
        return parent.attr in ("cat", "astype")
    return parent is None or (called(parent) in ("C", "I", "hashed") and column in parent.args[:1])


def _names_bound(scope: ast.AST) -> set[str]:
    if isinstance(scope, ast.Lambda):
        return {node.arg for node in ast.walk(scope.args) if isinstance(node, ast.arg)}
    names = (node for node in ast.walk(scope) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}

"""Model formulas: the response that one names, and the coding that it freezes at the fit."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.data.coding import (
    LEAST_SPARSE,
    Coding,
    Variable,
    check_complete,
    check_level_count,
    check_term_size,
    required_columns,
)
from bisector.data.formula.columns import (
    Levels,
    Numbers,
    Product,
    as_labels,
    as_levels,
    as_numbers,
    assemble,
    lay_out,
    learn_levels,
    product_names,
    scale_of,
)
from bisector.data.formula.expression import Expression
from bisector.data.formula.parser import Side, parse
from bisector.data.formula.transforms import Labels
from bisector.data.storage import Storage
from bisector.data.terms import Terms
from bisector.foundations.limits import check_memory
from bisector.foundations.saving import saved
from bisector.foundations.validation import Ints, as_floats, is_factor

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def _explained(formula: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in the formula {formula!r}: {error}") from None
    except RecursionError:
        raise ValueError(f"the formula {formula!r} has code that is nested too deeply") from None


def _expressions(terms: Any, columns: Any) -> dict[str, Expression]:
    labels = {str(column): column for column in columns}
    factors = dict.fromkeys((text, kind) for term in terms for text, kind in term if kind != "literal")
    return {text: Expression(text, kind, labels) for text, kind in factors}


def _label(term: Any) -> str:
    return ":".join(text for text, kind in term if kind != "literal")


class ParsedFormula:
    """A formula, read against the columns of a frame. A dot leaves out those that are `taken`."""

    def __init__(self, text: str, frame: pd.DataFrame, intercept: bool, taken: Collection[str] = ()) -> None:
        if not isinstance(text, str):
            raise TypeError(f"formula must be text such as 'y ~ a * b', not {text!r}")
        self.text = text
        with _explained(text):
            self.left, self.right = parse(text, list(frame.columns), intercept, taken)
        self._expressions = _expressions(self.right, frame.columns)
        used = {name for expression in self._expressions.values() for name in expression.columns}
        self.inputs = [name for name in frame.columns if name in used]
        self.intercept = any(not _label(term) for term in self.right)

    def response(self, frame: pd.DataFrame) -> Any:
        """A Series, or a frame of several responses."""
        import pandas as pd

        assert self.left is not None
        expressions = _expressions(self.left, frame.columns)
        responses: dict[Any, Any] = {}
        with _explained(self.text):
            for term in self.left:
                responses |= _responses([expressions[text] for text, _ in term], frame)
        table = pd.DataFrame(responses).set_axis(frame.index)
        return table.iloc[:, 0] if len(responses) == 1 else table

    def code(self, frame: pd.DataFrame) -> tuple[FormulaCoding, Storage]:
        with_levels = {name for each in self._expressions.values() for name in each.columns_with_levels}
        variables = [
            Variable.of(frame[name], True)
            if name in with_levels
            else Variable(name, is_text=is_factor(frame[name]))
            for name in self.inputs
        ]
        columns, rows = _typed(frame, variables), len(frame)
        state: dict[str, Any] = {}
        with _explained(self.text):
            values = {text: _learn(each, columns, rows, state) for text, each in self._expressions.items()}
            levels = {text: value.levels for text, value in values.items() if isinstance(value, Levels)}
            layout = _layout(self.right, self._expressions, levels)
            _check_sizes(self.right, layout, values, rows)
            names = [_names(products, values) for products in layout]
            matrix = _matrix(list(itertools.chain(*layout)), values, rows)
        factors = [[list(factor) for factor in term] for term in self.right]
        sizes = [len(own) if _label(term) else 1 for term, own in zip(factors, names, strict=True)]
        all_names = list(itertools.chain(*names))
        return FormulaCoding(self.text, variables, factors, sizes, all_names, state, levels), matrix


def _responses(factors: list[Expression], frame: pd.DataFrame) -> dict[Any, Any]:
    """The columns of one term of the left side, by name."""
    columns = {name: _plain(frame[name]) for factor in factors for name in factor.columns}
    values = {factor.text: factor.evaluate(columns, {}, learn=True) for factor in factors}
    for text, value in values.items():
        if (labels := as_labels(text, value, len(frame))) is not None:
            if len(factors) > 1:
                raise ValueError(f"{text} holds labels, so it cannot be multiplied into a response")
            return {text: labels.values.astype("category")}
        if len(factors) == 1 and getattr(value, "dtype", None) == np.dtype(bool) and value.ndim == 1:
            return {text: np.asarray(value)}
    numbers: dict[str, Any] = {text: as_numbers(text, value, len(frame)) for text, value in values.items()}
    product = Product([(text, False) for text in numbers], 1)
    matrix = assemble([product], numbers, len(frame), sparse=False)
    return dict(
        zip(product_names(product, numbers), matrix.columns(np.arange(matrix.shape[1])).T, strict=True)
    )


def _plain(column: pd.Series) -> pd.Series:
    """Numbers of any type in 64 bits, and rows that are numbered from 0."""
    import pandas as pd

    column = column.infer_objects().reset_index(drop=True)
    if column.dtype.kind in "mM" or is_factor(column):
        return column
    if column.dtype.kind in "biu" and not column.hasnans:
        return column.astype({"b": bool, "i": np.int64, "u": np.uint64}[column.dtype.kind])
    return pd.Series(as_floats(f"column {column.name!r}", column), copy=False)


def _typed(frame: pd.DataFrame, variables: list[Variable]) -> dict[Any, pd.Series]:
    """Gives each factor the levels that it had at the fit, in their order."""
    import pandas as pd

    columns = {}
    for variable in variables:
        column = frame[variable.name]
        if variable.levels is not None:
            factor = pd.Categorical.from_codes(
                variable.codes(column), pd.Index(variable.levels), ordered=True
            )
            columns[variable.name] = pd.Series(factor)
        elif is_factor(column) and not variable.is_text:
            raise ValueError(f"column {variable.name!r} holds labels, but it held numbers at the fit")
        else:
            columns[variable.name] = _plain(column)
    return columns


def _learn(
    expression: Expression, columns: Mapping[Any, pd.Series], rows: int, state: dict[str, Any]
) -> Numbers | Levels:
    text, value = expression.text, expression.evaluate(columns, state, learn=True)
    coded: Numbers | Levels
    if (labels := as_labels(text, value, rows)) is None:
        coded = as_numbers(text, value, rows)
    else:
        from_integers = all(columns[name].dtype.kind != "f" for name in expression.columns)
        coded = as_levels(text, labels, learn_levels(labels, from_integers))
    if expression.is_code:
        _check_row_by_row(expression, columns, state, coded)
    return coded


def _apply(
    expression: Expression, columns: Mapping[Any, pd.Series], rows: int, state: dict[str, Any], levels: Any
) -> Numbers | Levels:
    """`levels` are those of the fit, or None."""
    import pandas as pd

    text, value = expression.text, expression.evaluate(columns, state, learn=False)
    labels = as_labels(text, value, rows)
    if levels is None and (labels is None or labels.levels is None):
        return as_numbers(text, value, rows)
    labels = labels or Labels(pd.Series(value))
    return as_levels(text, labels, list(labels.levels) if levels is None else levels)


def _check_row_by_row(
    expression: Expression, columns: Mapping[Any, pd.Series], state: dict[str, Any], coded: Numbers | Levels
) -> None:
    """Works out some rows again, without the others: the extreme ones alone, and a few together."""

    def table(values: Numbers | Levels) -> Any:
        return values.matrix if isinstance(values, Numbers) else values.codes[:, None]

    whole, levels = table(coded), coded.levels if isinstance(coded, Levels) else None
    if not whole.size:
        return
    rows, first = len(whole), whole[:, 0]
    spread = np.unique(np.linspace(rows // 4, rows - 1, min(rows // 2 + 1, 50)).astype(np.intp))[::-1]
    for chosen in ([int(first.argmin())], [int(first.argmax())], spread):
        some = {name: columns[name].iloc[chosen].reset_index(drop=True) for name in expression.columns}
        expected = whole[chosen]
        rounding = 1e-12 * np.abs(expected[np.isfinite(expected)]).max(initial=0)
        try:
            found = table(_apply(expression, some, len(chosen), state, levels))
        except ValueError:
            found = None
        if np.shape(found) != expected.shape or not np.allclose(found, expected, 1e-9, rounding, True):
            raise ValueError(
                f"{expression.text} depends on the other rows, so it could not be worked out for new ones; "
                "use center(), scale() or a summary such as x.mean(), or add it to the frame as a column"
            )


def _layout(terms: Side, expressions: dict[str, Expression], levels: Any) -> list[list[Product]]:
    return lay_out(
        terms, {text for text, each in expressions.items() if each.spans_intercept(text in levels)}
    )


def _check_sizes(terms: Side, layout: list[list[Product]], values: dict[str, Any], rows: int) -> None:
    for term, products in zip(terms, layout, strict=True):
        factors = [values[text] for text, kind in term if kind != "literal"]
        if any(isinstance(factor, Levels) for factor in factors):
            check_level_count(_label(term), [factor.n_seen for factor in factors], rows)
            check_term_size(_label(term), sum(product.width(values) for product in products))
        # formulaic applies the number more than once where it merges products.
        if any(product.scale != scale_of(term) for product in products):
            raise ValueError(f"a number cannot scale {_label(term)}; multiply inside I() instead")


def _names(products: list[Product], values: dict[str, Any]) -> list[str]:
    return [name for product in products for name in product_names(product, values)]


def _matrix(products: list[Product], values: dict[str, Any], rows: int) -> Storage:
    """Sparse if most of it is zeros, unless it is small."""
    width = sum(product.width(values) for product in products)
    filled = sum(math.prod(values[text].values_per_row() for text, _ in p.factors) for p in products)
    sparse = rows * width >= LEAST_SPARSE and width > 2 * filled
    check_memory(
        rows * (4 * filled if sparse else width), f"a formula of {width:,} columns", "use fewer terms"
    )
    return assemble(products, values, rows, sparse)


@saved("formula coding")
@dataclass(frozen=True)
class FormulaCoding(Coding):
    """The right side of a formula, with all that it learned from the data, such as a spline's knots."""

    text: str
    variables: list[Variable]
    factors: list[list[list[str]]]  # per term, intercept included: each factor's expression and its kind
    sizes: list[int]
    names: list[str]
    transform_state: dict[str, Any]
    levels: dict[str, list[Any]]

    @property
    def column_names(self) -> list[str]:
        return self.names

    @cached_property
    def expressions(self) -> dict[str, Expression]:
        return _expressions(self.factors, [variable.name for variable in self.variables])

    @cached_property
    def _products(self) -> list[list[Product]]:
        terms = [[(text, kind) for text, kind in term] for term in self.factors]
        layout = _layout(terms, self.expressions, self.levels)
        return [products for products, part in zip(layout, self._parts, strict=True) if part]

    @cached_property
    def _parts(self) -> list[list[str]]:
        return [[expression for expression, kind in term if kind != "literal"] for term in self.factors]

    @cached_property
    def _terms(self) -> Terms:
        parts = [part for part in self._parts if part]
        sizes = np.array([size for size, part in zip(self.sizes, self._parts, strict=True) if part], np.intp)
        names, sets = [":".join(part) for part in parts], [set(part) for part in parts]
        degrees = {term: len(part) for term, part in enumerate(parts) if len(part) > 1}
        starting_with: dict[str, list[int]] = {}
        for term, part in enumerate(parts):
            starting_with.setdefault(part[0], []).append(term)
        contains = {
            term: sorted(
                other
                for text in parts[term]
                for other in starting_with.get(text, [])
                if sets[other] < sets[term]
            )
            for term in degrees
        }
        return Terms(list(names), names, np.repeat(np.arange(len(parts)), sizes), degrees, contains)

    def terms(self) -> Terms:
        return self._terms

    def inputs(self, columns: Ints) -> list[list[Any]]:
        parts = [part for part in self._parts if part]
        return [
            list(dict.fromkeys(name for text in parts[term] for name in self.expressions[text].columns))
            for term in self._terms.of_column[columns]
        ]

    def baselines(self) -> list[tuple[str, Ints]]:
        """Read from the names, since only treatment contrasts write `[T.level]`."""
        found = []
        for term, text in enumerate(self._terms.names):
            if text in self.levels:
                columns = self._terms.columns([term])
                every = Counter(f"{text}[T.{level}]" for level in self.levels[text])
                absent = every - Counter(self.names[column] for column in columns)
                if absent.total() == 1 and every.total() == len(columns) + 1:
                    found.append((next(iter(absent)), columns))
        return found

    def transform(self, X: Any) -> Storage:
        return self.transform_some(X, np.arange(len(self.names)))[0]

    def transform_some(self, X: Any, columns: Ints) -> tuple[Storage, Ints]:
        used = np.unique(self._terms.of_column[columns])
        products = [product for term in used for product in self._products[term]]
        expressions = {text: self.expressions[text] for product in products for text, _ in product.factors}
        needed = {name for expression in expressions.values() for name in expression.columns}
        variables = [variable for variable in self.variables if variable.name in needed]
        frame = required_columns(X, [variable.name for variable in variables])
        check_complete(frame)
        typed, rows = _typed(frame, variables), len(frame)
        with _explained(self.text):
            values = {
                text: _apply(expression, typed, rows, self.transform_state, self.levels.get(text))
                for text, expression in expressions.items()
            }
            coded = self._terms.columns(used)
            places = _places([self.names[column] for column in coded], _names(products, values))
            return _matrix(products, values, rows), places[np.searchsorted(coded, columns)]


def _places(fitted: list[str], made: list[str]) -> Ints:
    """Release 0.1 gave no column to a level that starts with two underscores, so its models have fewer."""
    if fitted == made:
        return np.arange(len(made))
    place_of = {name: place for place, name in enumerate(made)}
    if absent := [name for name in fitted if name not in place_of]:
        raise ValueError(f"it does not give the model's column {absent[0]}; fit the model again")
    return np.array([place_of[name] for name in fitted], np.intp)

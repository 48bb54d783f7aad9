"""Model formulas, through formulaic."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector._saving import saved
from bisector._validation import Ints, is_factor
from bisector.regression.coding import (
    LEAST_SPARSE,
    Coding,
    Variable,
    check_complete,
    check_term_size,
    required_columns,
)
from bisector.regression.terms import Terms
from bisector.storage import Storage, as_storage

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def _explained(formula: str) -> Iterator[None]:
    """Turns the library's errors, and its warning of an unseen level, into ours."""
    from formulaic.errors import DataMismatchWarning, FormulaicError

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except (FormulaicError, DataMismatchWarning, SyntaxError) as error:
        # The warning goes on to say that such levels become NaN, which here they do not.
        cause = str(error).splitlines()[0].partition(". They are being")[0]
        raise ValueError(f"in the formula {formula!r}: {cause}") from None


class ParsedFormula:
    """A formula, read against the columns of a frame."""

    def __init__(self, text: str, frame: pd.DataFrame, intercept: bool) -> None:
        from formulaic import Formula

        if not isinstance(text, str):
            raise TypeError(f"formula must be text such as 'y ~ a * b', not {text!r}")
        self.text = text
        with _explained(text):
            available = {"__formulaic_variables_available__": list(frame.columns)}
            parsed: Any = Formula(text if intercept else f"{text} - 1", _context=available)
            self.left: Any = getattr(parsed, "lhs", None)
            self.right: Any = parsed if self.left is None else parsed.rhs
            if isinstance(self.right, tuple):
                raise ValueError(f"the formula {text!r} has several parts; '|' has no meaning here")
        self.inputs = _columns_used(_factors(self.right), frame.columns)
        self.columns = list(
            dict.fromkeys(self.inputs + _columns_used(_factors(self.left or []), frame.columns))
        )
        self.intercept = any(term.degree == 0 for term in self.right)

    def response(self, frame: pd.DataFrame) -> Any:
        names = [str(factor.expr) for term in self.left for factor in term.factors]
        if all(name in frame.columns for name in names):
            return frame[names[0] if len(names) == 1 else names]
        with _explained(self.text):
            return np.asarray(self.left.get_model_matrix(frame, na_action="ignore", output="numpy"))

    def code(self, frame: pd.DataFrame) -> tuple[FormulaCoding, Storage]:
        variables = [Variable.of(frame[name], True) for name in self.inputs]
        output = _output(len(frame), variables, _factors(self.right))
        with _explained(self.text):
            matrix = self.right.get_model_matrix(_typed(frame, variables), na_action="ignore", output=output)
        spec = matrix.model_spec
        levels = {
            name: list(state["categories"])
            for name, (_, state) in spec.encoder_state.items()
            if "categories" in state
        }
        factors = [_factors([term]) for term in spec.formula]
        sizes = [len(spec.term_indices[term]) for term in spec.formula]
        for term, size in zip(spec.formula, sizes, strict=True):
            check_term_size(str(term), size)
        names = list(spec.column_names)[self.intercept :]
        coding = FormulaCoding(
            self.text, variables, factors, sizes, names, dict(spec.transform_state), levels
        )
        return coding, _last_columns(matrix, len(names))


def _output(rows: int, variables: list[Variable], factors: list[list[str]]) -> str:
    """Sparse if there are indicators, unless they are few. How many C() will make is not known yet."""
    levels = sum(len(variable.levels or ()) for variable in variables)
    levels += rows * any(expression.startswith("C(") for expression, _ in factors)
    return "sparse" if rows * levels >= LEAST_SPARSE // 4 else "numpy"


def _last_columns(matrix: Any, count: int) -> Storage:
    """All but the intercept."""
    return as_storage(matrix.__wrapped__[:, matrix.shape[1] - count :])


def _factors(terms: Any) -> list[list[str]]:
    """Each factor's expression and its kind."""
    return [[str(factor.expr), factor.eval_method.value] for term in terms for factor in term.factors]


def _columns_used(factors: list[list[str]], columns: Any) -> list[Any]:
    from formulaic.utils.code import sanitize_variable_names
    from formulaic.utils.variables import get_expression_variables

    names = set()
    for expression, kind in factors:
        names.add(expression)
        if kind == "python":
            aliases: dict[str, str] = {}
            code = sanitize_variable_names(expression, {}, aliases)
            names |= {str(name).split(".")[0] for name in get_expression_variables(code, {}, aliases)}
            names |= set(aliases.values()) | {name for name in columns if f"Q({name!r})" in code}
    return [name for name in columns if name in names]


def _typed(frame: pd.DataFrame, variables: list[Variable]) -> pd.DataFrame:
    """Gives each factor the levels that it had at the fit."""
    import pandas as pd

    columns = {}
    for variable in variables:
        column = frame[variable.name]
        if variable.levels is not None:
            variable.indicators(column)  # names an unseen level
            column = column.astype("category").cat.set_categories(variable.levels)
        elif is_factor(column):
            raise ValueError(f"column {variable.name!r} holds labels, but it held numbers at the fit")
        columns[variable.name] = column.infer_objects().reset_index(drop=True)
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))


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
    def _parts(self) -> list[list[str]]:
        return [[expression for expression, kind in term if kind != "literal"] for term in self.factors]

    def terms(self) -> Terms:
        parts = [part for part in self._parts if part]
        sizes = np.array([size for size, part in zip(self.sizes, self._parts, strict=True) if part], np.intp)
        names, sets = [":".join(part) for part in parts], [set(part) for part in parts]
        degrees = {term: len(part) for term, part in enumerate(parts) if len(part) > 1}
        contains = {
            term: [other for other, inner in enumerate(sets) if inner < sets[term]] for term in degrees
        }
        return Terms(list(names), names, np.repeat(np.arange(len(parts)), sizes), degrees, contains)

    def inputs(self, columns: Ints) -> list[list[Any]]:
        factors = [term for term, part in zip(self.factors, self._parts, strict=True) if part]
        names = [variable.name for variable in self.variables]
        return [_columns_used(factors[term], names) for term in self.terms().of_column[columns]]

    def transform(self, X: Any) -> Storage:
        from formulaic import ModelSpec
        from formulaic.parser.types import Factor, Term

        frame = required_columns(X, [variable.name for variable in self.variables])
        check_complete(frame)
        spec = ModelSpec(
            formula=[Term([Factor(text, eval_method=kind) for text, kind in term]) for term in self.factors],
            na_action="ignore",
            output=_output(len(frame), self.variables, [factor for term in self.factors for factor in term]),
            transform_state=dict(self.transform_state),
            encoder_state={n: (Factor.Kind.CATEGORICAL, {"categories": c}) for n, c in self.levels.items()},
        )
        with _explained(self.text):
            matrix = spec.get_model_matrix(_typed(frame, self.variables))
        return _last_columns(matrix, len(self.names))

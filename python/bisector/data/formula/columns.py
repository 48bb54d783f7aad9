"""From the values of a formula's factors to the columns of its terms."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from bisector.data.formula.parser import Side
from bisector.data.formula.transforms import Labels
from bisector.data.storage import DenseStorage, SparseStorage, Storage
from bisector.foundations.validation import Floats, Ints, as_floats, is_factor, listed


@dataclass(frozen=True)
class Numbers:
    """A factor that is one or more columns of numbers."""

    all_names: list[str]
    matrix: Floats

    def names(self, reduced: bool) -> list[str]:
        return self.all_names[int(reduced) :]

    def columns(self, reduced: bool, sparse: bool) -> Any:
        from scipy.sparse import csr_array

        matrix = self.matrix[:, int(reduced) :]
        return csr_array(matrix) if sparse else matrix

    def values_per_row(self) -> int:
        return self.matrix.shape[1]

    @property
    def n_seen(self) -> int:
        return self.matrix.shape[1]


@dataclass(frozen=True)
class Levels:
    """A factor that is coded by its levels. `contrasts` is one of formulaic's."""

    text: str
    levels: list[Any]
    codes: Ints
    contrasts: Any

    def names(self, reduced: bool) -> list[str]:
        if reduced and len(self.levels) == 1:
            return []
        pattern = self.contrasts.get_factor_format(self.levels, reduced)
        fields = self.contrasts.get_coding_column_names(self.levels, reduced)
        return [pattern.format(name=self.text, field=field) for field in fields]

    def columns(self, reduced: bool, sparse: bool) -> Any:
        from scipy.sparse import csr_array

        table = csr_array(self.contrasts.get_coding_matrix(self.levels, reduced, sparse=True), dtype=float)
        if table.shape[0] != len(self.levels):
            raise ValueError(f"{self.text} has {len(self.levels)} levels, but contrasts for {table.shape[0]}")
        return table[self.codes] if sparse else table.toarray()[self.codes]

    def values_per_row(self) -> int:
        from formulaic.transforms.contrasts import SumContrasts, TreatmentContrasts

        return 1 if isinstance(self.contrasts, TreatmentContrasts | SumContrasts) else len(self.levels)

    @cached_property
    def n_seen(self) -> int:
        return int(np.count_nonzero(np.bincount(self.codes)))


def as_labels(text: str, value: Any, rows: int) -> Labels | None:
    """With its values as a Series; None if it holds numbers."""
    import pandas as pd

    labels = value if isinstance(value, Labels) else Labels(value)
    if np.shape(labels.values) != (rows,):
        if labels is value:
            raise ValueError(
                f"{text} must have one label per row, but its shape is {np.shape(labels.values)}"
            )
        return None
    values = pd.Series(getattr(labels.values, "__wrapped__", labels.values), copy=False)
    return Labels(values, labels.contrasts, labels.levels) if labels is value or is_factor(values) else None


def as_numbers(text: str, value: Any, rows: int) -> Numbers:
    from formulaic.utils.cast import as_columns

    parts = as_columns(value)
    named = {f"{text}[{key}]": parts[key] for key in parts} if isinstance(parts, dict) else {text: parts}
    matrix = np.empty((rows, len(named)), order="F")
    for place, (name, values) in enumerate(named.items()):
        if np.shape(values) != (rows,):
            raise ValueError(f"{name} must have one value per row, but its shape is {np.shape(values)}")
        matrix[:, place] = as_floats(name, values)
    return Numbers(list(named), matrix)


def learn_levels(labels: Labels, from_integers: bool) -> list[Any]:
    """As in a frame without a formula, the baseline is the first level that occurs."""
    from formulaic.transforms.contrasts import CustomContrasts

    if labels.levels is not None:
        levels, seen = list(labels.levels), set(labels.values.unique())
    else:
        factor = labels.values.astype("category").cat
        levels, seen = factor.categories.tolist(), set(factor.remove_unused_categories().cat.categories)
        if from_integers and all(isinstance(level, float) and level.is_integer() for level in levels):
            levels = [int(level) for level in levels]
    used = [level for level in levels if level in seen]
    if labels.contrasts is None:
        return list(dict.fromkeys(used[:1] + levels))
    # In other contrasts, a level with no rows would change the meaning of every coefficient.
    contrasts = _contrasts(labels)
    fixed = labels.levels is not None or isinstance(contrasts, CustomContrasts)
    return levels if fixed or getattr(contrasts, "scores", None) else used


def as_levels(text: str, labels: Labels, levels: list[Any]) -> Levels:
    codes, found = labels.values.factorize()
    if (codes < 0).any():
        raise ValueError(f"{text} has no value in row {np.argmin(codes)}")
    places = {level: place for place, level in enumerate(levels)}
    if unseen := [repr(label) for label in found.tolist() if label not in places]:
        whence = "seen at the fit" if labels.levels is None else "listed"
        raise ValueError(f"{text} has levels that were not {whence}: {{{listed(unseen)}}}")
    return Levels(text, levels, np.array([places[x] for x in found.tolist()])[codes], _contrasts(labels))


def _contrasts(labels: Labels) -> Any:
    from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

    given = TreatmentContrasts if labels.contrasts is None else labels.contrasts
    if isinstance(given, type) and issubclass(given, Contrasts):
        return given()
    contrasts = given if isinstance(given, Contrasts) else CustomContrasts(given)
    if isinstance(contrasts, CustomContrasts) and contrasts.contrasts.ndim != 2:
        raise ValueError("contrasts need a row for each level; to list the levels, write C(x, levels=[...])")
    return contrasts


@dataclass(frozen=True)
class Product:
    """Some or all of a term's columns: each factor's text, and whether it is coded without its baseline."""

    factors: list[tuple[str, bool]]
    scale: float

    def width(self, values: dict[str, Numbers | Levels]) -> int:
        return math.prod(len(values[text].names(reduced)) for text, reduced in self.factors)


def scale_of(term: list[tuple[str, str]]) -> float:
    return math.prod(float(text) for text, kind in term if kind == "literal")


def lay_out(terms: Side, spanning: Collection[str]) -> list[list[Product]]:
    """Each term's products, such that no term repeats what an earlier one spans.

    That depends only on which factors span the intercept, so formulaic finds it from one made-up row.
    """
    import pandas as pd
    from formulaic import ModelSpec
    from formulaic.parser.types import Factor, Term

    if not spanning:
        whole = [[(text, False) for text, kind in term if kind != "literal"] for term in terms]
        return [[Product(own, scale_of(term))] if own else [] for own, term in zip(whole, terms, strict=True)]
    texts = list(dict.fromkeys(text for term in terms for text, kind in term if kind != "literal"))
    stand_ins = {text: f"v{number}" for number, text in enumerate(texts)}
    row = pd.DataFrame({stand_ins[text]: ["a" if text in spanning else 1.0] for text in texts}, index=[0])
    formula = [
        Term(Factor(t, eval_method=kind) if kind == "literal" else Factor(stand_ins[t]) for t, kind in term)
        for term in terms
    ]
    spec: Any = (
        ModelSpec(formula=formula, na_action="ignore", output="numpy").get_model_matrix(row).model_spec
    )
    return [
        [
            Product([(texts[int(f.factor.expr[1:])], f.reduced) for f in part.factors], float(part.scale))
            for part in term.scoped_terms
            if part.factors
        ]
        for term in spec.structure
    ]


def product_names(product: Product, values: dict[str, Numbers | Levels]) -> list[str]:
    """The first factor changes fastest, as in R."""
    each = [values[text].names(reduced) for text, reduced in product.factors]
    return reduce(lambda names, more: [f"{first}:{last}" for last in more for first in names], each)


def assemble(
    products: list[Product], values: dict[str, Numbers | Levels], rows: int, sparse: bool
) -> Storage:
    from scipy.sparse import hstack

    widths = [product.width(values) for product in products]
    filled = [product for product, width in zip(products, widths, strict=True) if width]
    factors = {factor for product in filled for factor in product.factors}
    coded = {(text, reduced): values[text].columns(reduced, sparse) for text, reduced in factors}
    times = _sparse_product if sparse else _dense_product
    blocks = (product.scale * reduce(times, [coded[f] for f in product.factors]) for product in filled)
    with np.errstate(all="ignore"):  # What is not finite is named later.
        if sparse and filled:
            return SparseStorage.of(hstack([block.tocsc() for block in blocks], format="csc"))
        matrix, first = np.empty((rows, sum(widths)), order="F"), 0
        for block in blocks:
            matrix[:, first : first + block.shape[1]] = block
            first += block.shape[1]
    return DenseStorage(matrix)


def _dense_product(first: Any, second: Any) -> Any:
    return (second[:, :, None] * first[:, None, :]).reshape(len(first), -1)


def _sparse_product(first: Any, second: Any) -> Any:
    """Row by row, each of one's values times each of the other's."""
    from scipy.sparse import csr_array

    in_first = np.diff(first.indptr).astype(np.intp)
    counts = in_first * np.diff(second.indptr)
    starts, rows = np.append(0, np.cumsum(counts)), np.repeat(np.arange(len(counts)), counts)
    slow, fast = np.divmod(np.arange(len(rows)) - starts[rows], in_first[rows])
    a, b = first.indptr[rows] + fast, second.indptr[rows] + slow
    columns = first.indices[a] + first.shape[1] * second.indices[b].astype(np.intp)
    shape = (len(counts), first.shape[1] * second.shape[1])
    return csr_array((first.data[a] * second.data[b], columns, starts), shape)

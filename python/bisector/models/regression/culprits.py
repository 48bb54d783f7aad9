"""Names the columns, levels or cells along which a separated fit runs off."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bisector.data.coding import Coding
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.likelihood import Likelihood


def culprits(likelihood: Likelihood, direction: Floats) -> list[str]:
    """All of a factor's columns move if the level that runs off has none, so then that level is named."""
    data, units = likelihood.data, likelihood.units
    speeds = np.abs(direction).reshape(-1, units.width).max(axis=1)[1:]
    fastest = np.argsort(-speeds, kind="stable")[: np.count_nonzero(speeds > 1e-2 * speeds.max())]
    names = {column: [data.coding.column_names[column]] for column in fastest.tolist()}
    intercept, coef = units.coefficients(direction)
    for levels, columns, coded in _groups_of_rows(data.coding, fastest):
        moves = coded @ coef[columns].reshape(len(columns), -1)
        # The levels that stay put are those whose move the intercept cancels, or without one the highest.
        still = units.y_centre - intercept if data.family.traits.has_intercept else moves.max(axis=0)
        gaps = np.abs(moves - still).max(axis=1)
        moving = gaps > 1e-3 * gaps.max()
        if moving.any() and not moving.all():
            names |= {column: [] for column in columns.tolist()} | {columns[0]: levels[moving].tolist()}
    return [name for group in names.values() for name in group]


def _groups_of_rows(coding: Coding, moving: Ints) -> Iterator[tuple[np.ndarray, Ints, Floats]]:
    """For each moving term of factors: its levels or cells, the columns that code them, and their values."""
    import pandas as pd

    terms, done = coding.terms(), set()
    for baseline, columns in coding.baselines():
        if np.isin(columns, moving).any():
            done.add(terms.of_column[columns[0]])
            names = np.array([baseline, *(coding.column_names[column] for column in columns)])
            yield names, columns, np.eye(len(names))[:, 1:]
    factors = {v.name: v for v in getattr(coding, "variables", []) if v.levels is not None}
    others = {*terms.of_column[moving].tolist()} - done
    for term in sorted(others, key=lambda term: terms.degrees.get(term, 1)):
        inputs = coding.inputs(terms.columns([term])[:1])[0]
        columns = terms.columns(terms.with_contained([term]))
        if inputs and set(inputs) <= set(factors):
            seen = [
                [x for i, x in enumerate(factors[name].levels) if i not in factors[name].unused]
                for name in inputs
            ]
            cells = pd.MultiIndex.from_product(seen, names=inputs)
            coded, places = coding.transform_some(cells.to_frame(index=False), columns)
            names = np.array([":".join(map("{}[{}]".format, inputs, cell)) for cell in cells])
            yield names, columns, coded.columns(places)

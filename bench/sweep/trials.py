"""The calls that are made on one frame, all with the defaults."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bench.sweep import checks
from bench.sweep.frames import Frame, families_for
from bisector import (
    BisectorClassifier,
    BisectorGraph,
    BisectorRegressor,
    GroupLars,
    glm_path,
    graph_path,
    lars_path,
    table_path,
)
from bisector.models.table.inputs import COUNT_NAMES

CLASS_FAMILIES = ("binomial", "cloglog", "multinomial")


@dataclass(frozen=True)
class Trial:
    """`fit` gives a path and its selected model. Only that call is timed.

    `loss` takes both, and `error` the path. They give the held-out loss over the null model's, and the
    path's error over `tol`.
    """

    function: str
    variant: str
    fit: Callable[[], tuple[Any, Any]]
    loss: Callable[[Any, Any], float | None] | None = None
    error: Callable[[Any], float] | None = None


def trials(frame: Frame) -> Iterator[Trial]:
    if frame.response is not None and frame.tidy.shape[1] > 1:
        yield from _regressions(frame)
    yield from _graphs(frame)
    yield from _tables(frame)


def _path(follow: partial[Any], variant: str, loss: Any = None, distance: Any = None) -> Trial:
    def fit() -> tuple[Any, Any]:
        path = follow()
        model = path.select()
        model.summary()
        return path, model

    def error(path: Any) -> float:
        return distance(path, follow(tol=checks.FINE_TOL)) / path.tol

    return Trial(follow.func.__name__, variant, fit, loss, error if distance else None)


def _estimator(estimator: Any, variant: str, data: tuple[Any, ...], loss: Any = None) -> Trial:
    def fit() -> tuple[Any, Any]:
        estimator.fit(*data).model_.summary()
        return estimator.path_, estimator.model_

    return Trial(type(estimator).__name__, variant, fit, loss)


def _regressions(frame: Frame) -> Iterator[Trial]:
    name, families = frame.response, families_for(frame.tidy[frame.response])
    X, y, usual = frame.training.drop(columns=name), frame.training[name], families[0]
    for family in families:
        response = _censored(y, y) if family == "cox" else y
        follow = partial(glm_path, X, response, family)
        yield _path(follow, family, _regression_loss(frame, family), checks.glm_error)
    loss = _regression_loss(frame, usual)
    follow = partial(glm_path, frame.training, family=usual, formula=frame.formula)
    yield _path(follow, f"{usual}, formula", loss, checks.glm_error)
    yield _path(partial(glm_path, frame.whole, name, usual, missing="drop"), f"{usual}, whole frame")
    estimator = BisectorClassifier() if usual in CLASS_FAMILIES else BisectorRegressor(usual)
    yield _estimator(estimator, usual, (X, y), loss)
    if "gaussian" in families:
        loss = _regression_loss(frame, "gaussian")
        for method in ["lar", "lasso", "stagewise"]:
            yield _path(partial(lars_path, X, y, method=method), method, loss)
        yield _path(partial(lars_path, frame.whole, name, missing="drop"), "whole frame")
        yield _estimator(GroupLars(), "lar", (X, y), loss)


def _censored(y: pd.Series, training_y: pd.Series) -> np.ndarray:
    """A positive response as survival times, of which the longest fifth are censored."""
    end = training_y.quantile(0.8)
    return np.column_stack([np.minimum(y, end), y <= end])


def _regression_loss(frame: Frame, family: str) -> Callable[[Any, Any], float] | None:
    if frame.held_out is None:
        return None
    name = frame.response
    X, y, training_y = frame.held_out.drop(columns=name), frame.held_out[name], frame.training[name]

    def loss(path: Any, model: Any) -> float:
        if family == "cox":
            return checks.cox_loss(_censored(y, training_y), model.predict(X, kind="link"))
        if family in CLASS_FAMILIES:
            return checks.class_loss(y, model.predict(X), training_y)
        if family == "negative_binomial":
            return checks.negative_binomial_loss(y, model.predict(X), training_y)
        return checks.regression_loss(family, y, model.predict(X), training_y)

    return loss


def _graphs(frame: Frame) -> Iterator[Trial]:
    yield _path(partial(graph_path, frame.whole, missing="drop"), "whole frame")
    X = frame.training[frame.measurements]
    if X.shape[1] < 2:
        return

    def loss(path: Any, model: Any) -> float | None:
        return (
            None
            if frame.held_out is None
            else checks.graph_loss(frame.held_out[X.columns], model.precision, X)
        )

    yield _path(partial(graph_path, X), "numbers", loss, checks.graph_error)
    yield _estimator(BisectorGraph(), "numbers", (X,), loss)


def _tables(frame: Frame) -> Iterator[Trial]:
    yield _path(partial(table_path, frame.whole, missing="drop"), "whole frame")
    counts = [label for label in frame.tidy if label.lower() in COUNT_NAMES][:1]
    factors = [label for label in frame.factors if label not in counts]
    if len(factors) < 2:
        return
    cells = frame.tidy[factors + counts].astype(dict.fromkeys(factors, "category"))

    def loss(path: Any, model: Any) -> float | None:
        return checks.table_loss(path.counts, table_path)

    follow = partial(table_path, cells, count=counts[0] if counts else False)
    yield _path(follow, "factors", loss, checks.table_error)

"""The core's design and model, as sums over the chunks of a Dask array. Dask's threads do the sharing out."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cached_property, lru_cache, partial, reduce
from typing import Any

import numpy as np

from bisector import _core
from bisector.data.storage.base import combination
from bisector.data.storage.tasks import Chunk, Chunks
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints

_SERIAL = Runtime(1)
_REMEMBERED = 2  # the engine works between two points at a time


class ChunkedDesign:
    """Has the methods of the core's Design."""

    def __init__(self, chunks: Chunks, centres: Floats, spreads: Floats) -> None:
        self._chunks, self._centres, self._spreads = chunks, centres, spreads

    def each(self, function: Callable[..., Any], *vectors: Floats) -> Callable[..., list[Any]]:
        """Binds function(design, runtime, *vectors, ...) to each chunk."""
        return self._chunks.each(partial(_on_design, function, self._centres, self._spreads), *vectors)

    def summed(self, function: Callable[..., Any], *vectors: Floats) -> Callable[..., Any]:
        run = self.each(function, *vectors)
        return lambda *arguments: reduce(operator.add, run(*arguments))

    def model(self, build: Callable[..., _core.Model], mixing: Floats, *vectors: Floats) -> _core.Model:
        size = (1 + len(self._centres)) * len(mixing)
        return _core.PythonModel(size, ChunkedModel(self, build, mixing, vectors))

    def times(self, columns: Ints, coefficients: Floats, runtime: Runtime) -> Floats:
        run = self.each(lambda design, serial: design.times(columns, coefficients, serial))
        return self._chunks.stacked(run())

    def transposed_times(
        self, columns: Ints, values: Floats, runtime: Runtime, single: bool = False
    ) -> Floats:
        def product(design: _ChunkDesign, serial: Runtime, own: Floats) -> Floats:
            return design.transposed_times(columns, own, serial, single)

        return self.summed(product, values)()

    def gram(self, columns: Ints, weights: Floats, runtime: Runtime, single: bool = False) -> Floats:
        run = self.summed(lambda design, serial, own: design.core.gram(columns, own, serial, single), weights)
        return np.asfortranarray(run())


class _ChunkDesign:
    """One chunk's design, which reads the chunk only if it must."""

    def __init__(self, chunk: Chunk, centres: Floats, spreads: Floats) -> None:
        self._chunk, self._scaling = chunk, (centres, spreads)

    @cached_property
    def core(self) -> Any:
        return self._chunk.storage.design(*self._scaling)

    @property
    def ones(self) -> _core.Design:
        """The first column alone."""
        return _core.DenseDesign(np.empty((self._chunk.share.rows, 0)), np.zeros(0), np.zeros(0))

    def times(self, columns: Ints, coefficients: Floats, runtime: Runtime) -> Floats:
        """The latest products are remembered, less the intercept, which often is all that has changed."""
        share, others = self._chunk.share, columns > 0
        intercept, columns, coefficients = coefficients[~others], columns[others], coefficients[others]
        product = np.zeros((share.rows, coefficients.shape[1]))
        if len(columns):
            key, known = (columns.tobytes(), coefficients.tobytes()), dict(share.memory)
            if key not in known:
                known[key] = self.core.times(columns, np.asfortranarray(coefficients), runtime)
            product = known.pop(key)
            share.memory = [*known.items(), (key, product)][-_REMEMBERED:]
        return product + intercept.sum(axis=0)

    def transposed_times(
        self, columns: Ints, values: Floats, runtime: Runtime, single: bool = False
    ) -> Floats:
        return self.core.transposed_times(columns, np.asfortranarray(values), runtime, single)


def _on_design(
    function: Callable[..., Any], centres: Floats, spreads: Floats, chunk: Chunk, *arguments: Any
) -> Any:
    return function(_ChunkDesign(chunk, centres, spreads), _SERIAL, *arguments)


class _ChunkModel:
    """One chunk's model, for the length of a task."""

    def __init__(
        self, design: _ChunkDesign, build: Callable[..., _core.Model], mixing: Floats, *vectors: Floats
    ) -> None:
        self._design, self._build, self._mixing, self._vectors = design, build, mixing, vectors

    def whole(self) -> _core.Model:
        return self._build(self._design.core, *self._vectors)

    def near(self, theta: Floats, coordinates: list[int]) -> tuple[_core.Model, Floats]:
        """A model and a theta that stand for ours in these coordinates.

        Theta's columns go in the offset, where their remembered product saves reading them.
        """
        (y, weights, offset), width = self._vectors, len(self._mixing)
        table = np.einsum("ja,ak->jk", theta.reshape(-1, width), self._mixing)
        table[0] = 0
        with np.errstate(invalid="ignore", over="ignore"):  # outside the domain
            offset = offset + combination(self._design, _SERIAL, table).reshape(offset.shape)
        design = self._design.ones if max(coordinates, default=0) < width else self._design.core
        model = self._build(design, y, weights, offset)
        return model, np.append(theta[:width], np.zeros(model.size - width))

    def visit(self, theta: Floats) -> tuple[Floats, Floats] | None:
        """The intercept's information and gradient; None outside the domain."""
        intercept = list(range(len(self._mixing)))
        model, theta = self.near(theta, intercept)
        if not model.contains(theta, _SERIAL):
            return None
        gradient = model.change(theta, [], np.zeros((0, 1)), intercept, _SERIAL)[1]
        return model.information(theta, intercept, _SERIAL), gradient


def _total(parts: list[Any]) -> tuple[Floats, ...]:
    with np.errstate(invalid="ignore", over="ignore"):  # outside the domain
        return tuple(reduce(np.add, values) for values in zip(*parts, strict=True))


class ChunkedModel:
    """The methods for the core's PythonModel. Each costs a round trip to the workers.

    Most points start a fit of the intercept, so the trip that checks one brings what that fit asks for first.
    """

    def __init__(
        self,
        design: ChunkedDesign,
        build: Callable[..., _core.Model],
        mixing: Floats,
        vectors: tuple[Floats, ...],
    ) -> None:
        def on_chunk(design: _ChunkDesign, runtime: Runtime, *rest: Any) -> Any:
            *own, question = rest
            return question(_ChunkModel(design, build, mixing, *own))

        ask = design.each(on_chunk, *vectors)

        @lru_cache(maxsize=_REMEMBERED)
        def visit(theta: bytes) -> Any:
            parts = ask(lambda chunk: chunk.visit(np.frombuffer(theta).copy()))
            return None if any(part is None for part in parts) else _total(parts)

        self._ask, self._visit, self._intercept = ask, visit, list(range(len(mixing)))

    def _each(self, method: str, theta: Floats, coordinates: list[int], *arguments: Any) -> list[Any]:
        def question(chunk: _ChunkModel) -> Any:
            model, near = chunk.near(theta, coordinates)
            return getattr(model, method)(near, *arguments)

        return self._ask(question)

    def contains(self, theta: Floats) -> bool:
        return self._visit(theta.tobytes()) is not None

    def inside(self, theta: Floats, kept: list[int]) -> Floats | None:
        """The domain is a half-line of the predictor, so the longest of the chunks' moves serves them all."""
        found = self._ask(lambda chunk: chunk.whole().inside(theta, kept, _SERIAL))
        if any(moved is None for moved in found):
            return None
        farthest = max(found, key=lambda moved: np.abs(moved - theta).max())
        return farthest if self.contains(farthest) else None

    def change(
        self,
        theta: Floats,
        moved: list[int],
        moves: Floats,
        wanted: list[int],
        divergence: bool,
        single: bool,
    ) -> tuple[Floats, ...]:
        if moves.shape == (0, 1) and wanted == self._intercept and not divergence:
            return np.zeros(1), self._visit(theta.tobytes())[1]
        arguments = (moved, moves, wanted, _SERIAL, divergence, single)
        return _total(self._each("change", theta, moved + wanted, *arguments))

    def information(self, theta: Floats, coordinates: list[int], single: bool) -> Floats:
        if coordinates == self._intercept:
            return self._visit(theta.tobytes())[0]
        return reduce(np.add, self._each("information", theta, coordinates, coordinates, _SERIAL, single))

    def curvature(self, theta: Floats, moved: list[int], move: Floats) -> Floats | None:
        parts = self._each("curvature", theta, moved, moved, move, _SERIAL)
        return None if any(part is None for part in parts) else reduce(np.add, parts)

    def largest_shift(self, theta: Floats, moved: list[int], move: Floats) -> float:
        return max(self._each("largest_shift", theta, moved, moved, move, _SERIAL))

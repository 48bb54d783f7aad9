"""The core's design and model, as sums over the chunks of a Dask array. Dask's threads do the sharing out."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector import _core
from bisector._runtime import Runtime
from bisector._validation import Floats, Ints
from bisector.storage.base import Storage

if TYPE_CHECKING:
    from bisector.storage.chunked import ChunkedStorage

_SERIAL = Runtime(1)


class ChunkedDesign:
    """Has the methods of the core's Design."""

    def __init__(self, storage: ChunkedStorage, centres: Floats, spreads: Floats) -> None:
        self.storage, self._scaling = storage, (centres, spreads)

    def on_design(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Turns a function of a design into one of a chunk."""
        return partial(_on_design, function, *self._scaling)

    def model(self, build: Callable[..., _core.Model], size: int, *vectors: Floats) -> _core.Model:
        return _core.PythonModel(size, ChunkedModel(self, build, vectors))

    def summed(self, function: Callable[..., Any], *vectors: Floats) -> Callable[..., Any]:
        return self.storage.summed(
            self.on_design(lambda design, *rest: function(design, _SERIAL, *rest)), *vectors
        )

    def times(self, columns: Ints, coefficients: Floats, runtime: Runtime) -> Floats:
        return self.storage.stacked(
            self.on_design(lambda design: design.times(columns, np.asfortranarray(coefficients), _SERIAL))
        )

    def transposed_times(
        self, columns: Ints, values: Floats, runtime: Runtime, single: bool = False
    ) -> Floats:
        def product(design: _core.Design, own: Floats) -> Floats:
            return design.transposed_times(columns, np.asfortranarray(own), _SERIAL, single)

        return self.storage.summed(self.on_design(product), values)()

    def gram(self, columns: Ints, weights: Floats, runtime: Runtime, single: bool = False) -> Floats:
        product = self.on_design(lambda design, own: design.gram(columns, own, _SERIAL, single))
        return np.asfortranarray(self.storage.summed(product, weights)())


def _on_design(
    function: Callable[..., Any], centres: Floats, spreads: Floats, chunk: Storage, *rest: Any
) -> Any:
    return function(chunk.design(centres, spreads), *rest)


class ChunkedModel:
    """The methods for the core's PythonModel. Each task builds its chunk's model, which costs little."""

    def __init__(
        self, design: ChunkedDesign, build: Callable[..., _core.Model], vectors: tuple[Floats, ...]
    ) -> None:
        def ask(design: _core.Design, *rest: Any) -> Any:
            *own, question = rest
            return question(build(design, *own))

        self._ask = design.storage.each(design.on_design(ask), *vectors)

    def contains(self, theta: Floats) -> bool:
        return all(self._ask(lambda model: model.contains(theta, _SERIAL)))

    def change(
        self,
        theta: Floats,
        moved: list[int],
        moves: Floats,
        wanted: list[int],
        divergence: bool,
        single: bool,
    ) -> tuple[Floats, ...]:
        parts = self._ask(
            lambda model: model.change(theta, moved, moves, wanted, _SERIAL, divergence, single)
        )
        with np.errstate(invalid="ignore", over="ignore"):  # outside the domain
            return tuple(reduce(np.add, values) for values in zip(*parts, strict=True))

    def information(self, theta: Floats, coordinates: list[int], single: bool) -> Floats:
        return reduce(np.add, self._ask(lambda model: model.information(theta, coordinates, _SERIAL, single)))

    def curvature(self, theta: Floats, moved: list[int], move: Floats) -> Floats | None:
        parts = list(self._ask(lambda model: model.curvature(theta, moved, move, _SERIAL)))
        return None if any(part is None for part in parts) else reduce(np.add, parts)

    def largest_shift(self, theta: Floats, moved: list[int], move: Floats) -> float:
        return max(self._ask(lambda model: model.largest_shift(theta, moved, move, _SERIAL)))

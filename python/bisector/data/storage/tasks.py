"""Running a function on every chunk of a Dask array, in as few tasks as keep the workers busy.

Dask alone would make each chunk in a task of its own, at each of a fit's hundreds of passes, needed or not.
"""

from __future__ import annotations

import pickle
import uuid
from collections import Counter, UserList
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from bisector.data.storage.base import Storage
from bisector.data.storage.dense import DenseStorage
from bisector.data.storage.sparse import SparseStorage
from bisector.foundations.validation import Floats, Ints

# Beyond this the scheduler's time does not show, and more tasks can use workers that join later.
_MOST_TASK_BYTES = 2**31
_MOST_REPEATED_BYTES = 2**20

Recipe = tuple[dict[Any, Any], Any]  # a graph that needs nothing else, and its result's key


class Share:
    """What stays on a worker for one chunk. `memory` saves work between tasks, and may be lost."""

    def __init__(
        self, rows: int, picked: Ints | None, vectors: Sequence[Floats], recipe: Recipe | None
    ) -> None:
        # Arrays that travel beside a pickle arrive at any address, and the core needs them aligned.
        self.picked = None if picked is None else np.require(picked, requirements="A")
        self.vectors = [np.require(vector, requirements="A") for vector in vectors]
        self.rows, self.recipe = rows, recipe
        self.memory: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Share, (self.rows, self.picked, self.vectors, self.recipe)


class Chunk:
    """What a task sees. A chunk that has a recipe is made only if `storage` is used."""

    def __init__(self, share: Share, values: Any) -> None:
        self.share, self._values = share, values

    @cached_property
    def storage(self) -> Storage:
        import dask

        picked, recipe = self.share.picked, self.share.recipe
        values = self._values if recipe is None else dask.get(*recipe)
        if hasattr(values, "tocsc"):
            return SparseStorage.of(values) if picked is None else SparseStorage.of(values).rows(picked)
        return DenseStorage(np.ma.filled(values, np.nan), picked)


class Chunks:
    """The chunks that hold an array's `picked` rows. `holder` is the client that persisted it, if any."""

    def __init__(self, array: Any, picked: Ints | None, holder: Any) -> None:
        self._nbytes, self._picked, self._holder = array.nbytes, picked, holder
        rows = np.arange(len(array)) if picked is None else picked
        order, self._starts = np.argsort(rows, kind="stable"), np.cumsum([0, *array.chunks[0]])
        places = np.split(order, np.searchsorted(rows[order], self._starts[1:-1]))
        # For each chunk in use, by its number: where its rows stand among the picked ones.
        self.places = {i: own for i, own in enumerate(places) if len(own)}
        self._delayed = array.to_delayed().ravel()
        self._recipes = _recipes(array, self._delayed)

    def stacked(self, results: list[Floats]) -> Floats:
        """From each chunk's values, one per row, to all of them in the picked order."""
        return np.concatenate(results)[np.argsort(np.concatenate(list(self.places.values())))]

    def each(self, function: Callable[..., Any], *vectors: Floats) -> Callable[..., list[Any]]:
        """Sends the vectors once. Each call of the result lists function(Chunk, *its vectors, ...)."""
        import cloudpickle
        import dask

        _require_open(self._holder)
        client = current_client()
        batches = [_Batch(self._share(i, vectors) for i in batch) for batch in self._batches(client)]
        sent = batches if client is None else client.scatter(batches, hash=False)
        handles = [dask.delayed(batch, traverse=False) for batch in sent]
        inputs = [None] * len(batches) if self._recipes else self._delayed[list(self.places)]

        def run(*arguments: Any) -> list[Any]:
            _require_open(client)
            call: Any = partial(_call, function, arguments)
            if client is not None:  # The scheduler passes a pickle on unopened, so its arrays stay aligned.
                call = partial(_call_pickled, cloudpickle.dumps((function, arguments), protocol=4))
            if not self._recipes:  # There may be many tasks, and this sends it once to each worker.
                call = dask.delayed(call, traverse=False)
            # Taken for one group, the tasks of several passes would be placed with no regard to their data.
            name, task = f"bisector-{uuid.uuid4().hex}", dask.delayed(_on_batch)
            tasks = [task(call, handles[i], inputs[i], dask_key_name=(name, i)) for i in range(len(handles))]
            return [result for results in dask.compute(*tasks, optimize_graph=False) for result in results]

        return run

    def _batches(self, client: Any) -> list[Ints]:
        """The chunks of each task."""
        count = len(self.places)
        if client is not None and self._recipes and (threads := sum(client.nthreads().values())):
            count = min(count, threads * (1 + self._nbytes // (threads * _MOST_TASK_BYTES)))
        return np.array_split(np.array(list(self.places)), count)

    def _share(self, i: int, vectors: Sequence[Floats]) -> Share:
        places = self.places[i]
        picked = None if self._picked is None else self._picked[places] - self._starts[i]
        return Share(len(places), picked, [vector[places] for vector in vectors], self._recipes.get(i))


def _recipes(array: Any, chunks: Sequence[Any]) -> dict[int, Recipe]:
    """One for each delayed chunk; or none, if Dask must make them, to share or to place the work."""
    from dask.core import istask
    from dask.optimization import cull
    from dask.sizeof import sizeof

    if any(layer.annotations for layer in getattr(array.dask, "layers", {}).values()):
        return {}
    if current_client() is not None:
        from distributed import futures_of

        if futures_of(array):
            return {}
    graph, seen, recipes = dict(chunks[0].dask), Counter[Any](), {}
    for i, chunk in enumerate(chunks):
        needed = cull(graph, [chunk.key])[0]
        seen.update(needed.keys())
        shared = [graph[key] for key in needed if seen[key] == 2]
        if any(istask(node) or sizeof(node) > _MOST_REPEATED_BYTES for node in shared):
            return {}
        recipes[i] = needed, chunk.key
    return recipes


def is_sent_with_tasks(array: Any) -> bool:
    """Whether the values are in the graph, as `from_array` puts them, and would go to a cluster with it."""
    from dask.core import istask
    from dask.sizeof import sizeof

    if current_client() is None:
        return False
    sizes = (sizeof(node) for node in array.dask.values() if not istask(node))
    return bool(10 * sum(size for size in sizes if size > _MOST_REPEATED_BYTES) > array.nbytes)


def current_client() -> Any:
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "scatter") else None


def _require_open(client: Any) -> None:
    if client is not None and client.status in ("closing", "closed"):
        raise RuntimeError("the Dask client that held this path's data is closed; select before closing it")


class _Batch(UserList[Share]):
    """One task's shares. Dask would take a plain list for a task."""

    def __sizeof__(self) -> int:
        from dask.sizeof import sizeof

        return sum(sizeof([share.picked, share.vectors, share.recipe]) for share in self)


def _on_batch(call: Callable[..., Any], shares: _Batch, values: Any) -> list[Any]:
    return [call(Chunk(share, values), *share.vectors) for share in shares]


def _call(function: Callable[..., Any], arguments: tuple[Any, ...], *own: Any) -> Any:
    return function(*own, *arguments)


def _call_pickled(pickled: bytes, *own: Any) -> Any:
    return _call(*pickle.loads(pickled), *own)

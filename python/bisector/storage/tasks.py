"""Running a function on every chunk of a Dask array, in as few tasks as keep the workers busy."""

from __future__ import annotations

import io
import pickle
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from types import FunctionType
from typing import Any

import numpy as np

from bisector._validation import Floats, Ints
from bisector.storage.base import Storage
from bisector.storage.dense import DenseStorage
from bisector.storage.sparse import SparseStorage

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


def is_sent_with_tasks(array: Any) -> bool:
    """Whether the values are in the graph, as `from_array` puts them, and would go to a cluster with it."""
    from dask.core import istask
    from dask.sizeof import sizeof

    if current_client() is None:
        return False
    sizes = (sizeof(node) for node in array.dask.values() if not istask(node))
    return bool(10 * sum(size for size in sizes if size > _MOST_REPEATED_BYTES) > array.nbytes)


def recipes_of(array: Any, chunks: Sequence[Any]) -> list[Recipe] | None:
    """For these of the array's delayed chunks. None if Dask must make them, to share or to place the work."""
    from dask.core import istask
    from dask.optimization import cull
    from dask.sizeof import sizeof

    if any(layer.annotations for layer in getattr(array.dask, "layers", {}).values()):
        return None
    if current_client() is not None:
        from distributed import futures_of

        if futures_of(array):
            return None
    graph, seen = dict(chunks[0].dask), Counter[Any]()
    recipes = []
    for chunk in chunks:
        recipes.append((cull(graph, [chunk.key])[0], chunk.key))
        seen.update(recipes[-1][0].keys())
        shared = [graph[key] for key in recipes[-1][0] if seen[key] == 2]
        if any(istask(node) or sizeof(node) > _MOST_REPEATED_BYTES for node in shared):
            return None
    return recipes


def bind(
    function: Callable[..., Any], chunks: Sequence[Any], shares: Sequence[Share], nbytes: int
) -> Callable[..., list[Any]]:
    """Sends the shares once. Each call of the result gives function(Chunk, ...) for every chunk, in order."""
    import dask

    client, count = current_client(), len(shares)
    have_recipes = shares[0].recipe is not None
    if client is not None and have_recipes and (threads := sum(client.nthreads().values())):
        count = min(count, threads * (1 + nbytes // (threads * _MOST_TASK_BYTES)))
    batches = [_Batch([shares[i] for i in run]) for run in np.array_split(np.arange(len(shares)), count)]
    sent = batches if client is None else client.scatter(batches, hash=False)
    handles = [dask.delayed(batch, traverse=False) for batch in sent]
    inputs = [None] * count if have_recipes else chunks

    def run(*arguments: Any) -> list[Any]:
        require_open(client)
        call: Any = _Call(function, arguments)
        if not have_recipes:  # there may be many tasks, and this sends it once to each worker
            call = dask.delayed(call, traverse=False)
        # Taken for one large group, the tasks of several passes would be placed with no regard to their data.
        name = f"bisector-{uuid.uuid4().hex}"
        tasks = [
            dask.delayed(_on_batch)(call, *own, dask_key_name=(name, i))
            for i, own in enumerate(zip(handles, inputs, strict=True))
        ]
        return [result for results in dask.compute(*tasks, optimize_graph=False) for result in results]

    return run


def require_open(client: Any) -> None:
    if client is not None and client.status in ("closing", "closed"):
        raise RuntimeError("the Dask client that held this path's data is closed; select before closing it")


def current_client() -> Any:
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "scatter") else None


class _Batch:
    """One task's shares, hidden from Dask, which would search a list for tasks."""

    def __init__(self, shares: list[Share]) -> None:
        self.shares = shares

    def __sizeof__(self) -> int:
        from dask.sizeof import sizeof

        return sum(sizeof([share.picked, share.vectors, share.recipe]) for share in self.shares)


def _on_batch(call: Callable[[Chunk], Any], batch: _Batch, values: Any) -> list[Any]:
    return [call(Chunk(share, values)) for share in batch.shares]


class _Call:
    """Hides the arguments from Dask likewise. Its arrays travel inside the pickle, and so arrive aligned."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.function, self.arguments = function, arguments

    def __call__(self, chunk: Chunk) -> Any:
        return self.function(chunk, *self.arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, item: Any) -> bytes | None:
                ours = ("bisector.", "cloudpickle")
                is_users = isinstance(item, FunctionType) and not str(item.__module__).startswith(ours)
                return cloudpickle.dumps(item) if is_users else None

        file = io.BytesIO()
        Pickler(file, protocol=4).dump((self.function, self.arguments))
        return _PickledCall, (file.getvalue(),)


class _PickledCall:
    """The scheduler passes it on unopened."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    def __call__(self, chunk: Chunk) -> Any:
        function, arguments = _Unpickler(io.BytesIO(self._pickled)).load()
        return function(chunk, *arguments)


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, pickled: bytes) -> Any:
        return _users_function(pickled)


@lru_cache(maxsize=64)
def _users_function(pickled: bytes) -> Any:
    """The same object in every task, or else a custom family would be compiled anew for each."""
    return pickle.loads(pickled)

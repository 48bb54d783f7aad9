"""Compiles a user's scalar functions into loops that the core calls. Importing this imports numba."""

from __future__ import annotations

import functools
import math
import types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from bisector import _core
from bisector.families import elementary
from bisector.foundations.validation import Floats

_POINTER = numba.types.CPointer(numba.float64)
_VECTORISABLE = {
    id(getattr(module, name)): getattr(elementary, name)
    for module in (math, np)
    for name in elementary.__all__
}


class Compiled:
    """numba's C functions swallow an exception and return 0, so these return 1 when they get to the end."""

    def __init__(self, *functions: Callable[..., float]) -> None:
        loss, gradient, mean, information = map(_inlined, functions)

        @numba.njit(**elementary.OPTIONS)
        def expand_rows(n: int, eta: Any, means: Any, informations: Any) -> None:
            for i in range(n):
                value = eta[i]
                means[i], informations[i] = mean(value), information(value)

        @numba.njit(**elementary.OPTIONS)
        def loss_rows(n: int, y: Any, eta: Any, losses: Any, gradients: Any) -> None:
            for i in range(n):
                response, value = y[i], eta[i]
                losses[i], gradients[i] = loss(response, value), gradient(response, value)

        def guarded_expand(n: int, eta: Any, means: Any, informations: Any) -> int:
            try:
                expand_rows(n, eta, means, informations)
            except Exception:
                return 0
            return 1

        def guarded_loss(n: int, y: Any, eta: Any, losses: Any, gradients: Any) -> int:
            try:
                loss_rows(n, y, eta, losses, gradients)
            except Exception:
                return 0
            return 1

        try:
            self._expand = numba.cfunc(numba.intc(numba.intp, *[_POINTER] * 3))(guarded_expand)
            self._loss = numba.cfunc(numba.intc(numba.intp, *[_POINTER] * 4))(guarded_loss)
        except numba.core.errors.NumbaError as error:
            raise TypeError(f"numba cannot compile the family's functions: {error}") from None
        assert self._expand.address and self._loss.address
        self.kernel = _core.callback_family(self._expand.address, self._loss.address)

    def expand(self, eta: Floats) -> Floats:
        """The means and the informations."""
        return _call(self._expand, eta)

    def loss(self, y: Floats, eta: Floats) -> Floats:
        """The losses and their derivatives."""
        return _call(self._loss, y, eta)


# Never emptied: the core holds bare addresses, and numba frees no machine code anyway.
compiled = functools.cache(Compiled)


def _call(function: Any, *inputs: Floats) -> Floats:
    arrays = [np.ascontiguousarray(values, float) for values in np.broadcast_arrays(*inputs)]
    results = np.empty((2, *arrays[0].shape))
    pointer = function.ctypes.argtypes[1]
    if not function.ctypes(
        results[0].size, *(values.ctypes.data_as(pointer) for values in [*arrays, *results])
    ):
        raise ValueError(
            "a function of the family raised an exception; outside its domain, the loss should be infinite"
        )
    return results


def _inlined(function: Any, callers: tuple[Any, ...] = ()) -> Any:
    """A compiled copy that calls exp and log as polynomials, without which no loop around it is vectorised.

    The Python functions that it calls are treated likewise.
    """
    function = getattr(function, "py_func", function)
    if not isinstance(function, types.FunctionType):
        return _VECTORISABLE.get(id(function), function)
    if function in callers:
        raise TypeError(f"{function.__name__} calls itself, which a family's functions cannot")

    def replaced(value: Any) -> Any:
        if value is math or value is np:
            module = types.ModuleType(value.__name__)
            vars(module).update(
                {name: _VECTORISABLE.get(id(item), item) for name, item in vars(value).items()}
            )
            return module
        if isinstance(value, types.FunctionType) and not value.__module__.startswith(("numpy", "numba")):
            return _inlined(value, (*callers, function))
        return _VECTORISABLE.get(id(value), value)

    scope, code = function.__globals__, function.__code__
    used = {name: replaced(scope[name]) for name in code.co_names if name in scope}
    cells = tuple(types.CellType(replaced(cell.cell_contents)) for cell in function.__closure__ or ())
    copy = types.FunctionType(code, scope | used, function.__name__, function.__defaults__, cells)
    return numba.njit(**elementary.OPTIONS)(copy)

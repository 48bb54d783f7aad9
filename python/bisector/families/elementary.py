"""exp and log for numba, free of calls and loops, so that the compiler can evaluate many rows at once."""

from __future__ import annotations

import math
from typing import Any

import numba
import numpy as np

__all__ = ["exp", "expm1", "log", "log1p"]

# Division by zero gives infinity, as in NumPy, and a product may be fused with a sum.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "forceinline": True}
_inline = numba.njit(**OPTIONS)

_LOG2_HIGH, _LOG2_LOW = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.a39ef35793c76p-33")
_ROUNDER = 1.5 * 2.0**52  # adding this rounds to an integer, and leaves that integer in the low bits
_ROUNDER_BITS, _ROOT_HALF_BITS = np.array([_ROUNDER, math.sqrt(0.5)]).view(np.int64).tolist()
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(2, 14))
_ATANH_SERIES = tuple(2 / power for power in range(3, 27, 2))
_LEAST_NORMAL = 2.0**-1022


@_inline
def _bits(x: float) -> Any:
    return np.float64(x).view(np.int64)


@_inline
def _from_bits(bits: int) -> Any:
    return np.int64(bits).view(np.float64)


@_inline
def _series(x: float, c: tuple[float, ...]) -> float:
    """Of twelve terms, in Estrin's order."""
    x2 = x * x
    low = (c[0] + x * c[1]) + x2 * (c[2] + x * c[3])
    middle = (c[4] + x * c[5]) + x2 * (c[6] + x * c[7])
    high = (c[8] + x * c[9]) + x2 * (c[10] + x * c[11])
    return low + x2 * x2 * (middle + x2 * x2 * high)


@_inline
def _split_exp(x: float) -> tuple[float, float]:
    """exp(x) = power * (1 + fraction). The power is 0 below -709, and infinite above 709.4."""
    x = -709.0 if x < -709.0 else 710.0 if x > 710.0 else x
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = (x - k * _LOG2_HIGH) - k * _LOG2_LOW
    return _from_bits((_bits(rounded) + 1023) << 52), r + r * r * _series(r, _EXP_SERIES)


@_inline
def exp(x: float) -> float:
    power, fraction = _split_exp(np.float64(x))
    return power * (1 + fraction)


@_inline
def expm1(x: float) -> float:
    power, fraction = _split_exp(np.float64(x))
    return power if power == math.inf else power * fraction + (power - 1)


@_inline
def _log(x: float, excess: float) -> float:
    """`excess` is x - 1, which may be known more exactly than x is."""
    exponent = (_bits(x) - _ROOT_HALF_BITS) >> 52
    k = _from_bits(exponent + _ROUNDER_BITS) - _ROUNDER
    f = excess if k == 0 else _from_bits(_bits(x) - (exponent << 52)) - 1
    s = f / (2 + f)  # log(1 + f) = 2 atanh(s)
    value = k * _LOG2_HIGH + (f - (s * (f - s * s * _series(s * s, _ATANH_SERIES)) - k * _LOG2_LOW))
    limit = math.nan if x < 0 else -math.inf if x < _LEAST_NORMAL else x
    return value if (x >= _LEAST_NORMAL) & (x < math.inf) else limit


@_inline
def log(x: float) -> float:
    return _log(np.float64(x), x - 1.0)


@_inline
def log1p(x: float) -> float:
    return _log(1.0 + x, np.float64(x))

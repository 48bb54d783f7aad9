"""Peak resident memory of one call, in a fresh process. It reads /proc, so it needs Linux."""

from __future__ import annotations

import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Memory:
    """In megabytes: the whole process at its peak, and how much of that the call added."""

    peak: float
    added: float


def peak_memory(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> Memory:
    """`prepare(*arguments)`, a module-level function, makes the inputs and returns the call to measure."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, prepare, arguments).result()


def _measure(prepare: Callable[..., Callable[[], Any]], arguments: tuple[Any, ...]) -> Memory:
    call = prepare(*arguments)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present size.
    before = peak_so_far()
    call()
    return Memory(peak_so_far(), peak_so_far() - before)


def peak_so_far() -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6

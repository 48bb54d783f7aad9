"""What this process may use of the machine: the least that hardware, cgroups and rlimits allow."""

from __future__ import annotations

import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_PROCESS = Path("/proc/self")
_CGROUPS = Path("/sys/fs/cgroup")
_USABLE_SHARE = 0.8  # An estimate counts only the largest arrays.


def check_memory(doubles: float, what: str, remedy: str) -> None:
    """Refuses work that needs more than is left, before any of it is allocated."""
    left, limit = min(_memory_left())
    if 8 * doubles > _USABLE_SHARE * left:
        raise MemoryError(
            f"{what} would need about {_size(8 * doubles)}, and {limit} leaves "
            f"{_size(_USABLE_SHARE * left)} for it; {remedy}"
        )


def out_of_memory() -> MemoryError:
    """For an allocation that fails although the work passed `check_memory`. C++ says only "bad_alloc"."""
    return MemoryError(
        f"the work needs more memory than {min(_memory_left())[1]} allows; "
        "use fewer columns, a smaller screen or fewer threads and jobs, or allow more memory"
    )


@functools.cache
def core_quota() -> float:
    """How many cores' time the cgroups allow, which may be a fraction, or infinite."""
    quotas = [math.inf]
    for folder in _cgroup_folders("cpu"):
        version_1 = _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        match _numbers(folder / "cpu.max") or version_1:
            case [quota, period]:
                quotas.append(quota / period)
    return min(quotas)


def _memory_left() -> Iterator[tuple[float, str]]:
    """The bytes left under each limit, and its name."""
    if sys.platform == "win32":
        yield 2**36, "this machine"
        return
    import resource

    page = resource.getpagesize()
    mapped, resident, shared, _, _, data, _ = _numbers(_PROCESS / "statm") or [0] * 7
    held = page * (resident - shared)  # The pages of files can be dropped.
    yield page * os.sysconf("SC_PHYS_PAGES") - held, "this machine"
    yield _memory_quota() - held, "the memory limit of this container or job (its cgroup)"
    for kind, used, flag in [(resource.RLIMIT_AS, mapped, "-v"), (resource.RLIMIT_DATA, data, "-d")]:
        limit = resource.getrlimit(kind)[0]
        if limit != resource.RLIM_INFINITY:
            yield limit - page * used, f"the memory limit of this process (ulimit {flag})"


@functools.cache
def _memory_quota() -> float:
    names = ["memory.max", "memory.limit_in_bytes"]  # in versions 2 and 1
    files = [folder / name for folder in _cgroup_folders("memory") for name in names]
    return min((limit for file in files for limit in _numbers(file)), default=math.inf)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """The process's cgroup and all above it, whose limits hold too. A container sees only the top one."""
    for line in _text(_PROCESS / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = _CGROUPS / controller if controllers else _CGROUPS  # Version 2 has one tree for all.
            group = Path(path.lstrip("/"))
            yield from (top / folder for folder in [group, *group.parents])


def _numbers(file: Path) -> list[int]:
    """Leaves out "max" and -1, which mean no limit."""
    return [int(word) for word in _text(file).split() if word.isdecimal()]


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size, 0) / 1e6:.0f} MB"

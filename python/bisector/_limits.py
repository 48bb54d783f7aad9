"""What this process may use of the machine."""

from __future__ import annotations

import os


def check_memory(doubles: float, what: str, remedy: str) -> None:
    """Refuses work that needs more than the machine has, before any of it is allocated."""
    known = hasattr(os, "sysconf")
    available = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if known else 2**36
    if 8 * doubles > 0.8 * available:
        raise MemoryError(
            f"{what} would need about {8 * doubles / 1e9:,.0f} GB, and this machine has "
            f"{available / 1e9:,.0f} GB; {remedy}"
        )

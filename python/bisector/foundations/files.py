"""Writing files."""

from __future__ import annotations

import os
import secrets
import shutil
from pathlib import Path


def write_atomically(file: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text so that a failure, or a reader meanwhile, finds the old file or the whole new one."""
    if Path(file).exists() and not Path(file).is_file():  # A device or a pipe must not be replaced.
        Path(file).write_bytes(text.encode())
        return
    target = Path(file).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            stream.write(text.encode())
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(file)) from None
    finally:
        draft.unlink(missing_ok=True)

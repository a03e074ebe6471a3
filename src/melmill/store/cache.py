"""Local copies of remote files, under a size cap, shared by all the processes of a machine."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import filelock
import pyarrow as pa

from melmill.errors import UsageError
from melmill.store.folder import describe, map_file
from melmill.store.manifest import File

DEFAULT_GB = 20


def capacity() -> float:
    """Return the cap in bytes."""
    text = os.environ.get("MELMILL_CACHE_GB") or str(DEFAULT_GB)
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text) * 1e9
    raise UsageError(f"MELMILL_CACHE_GB is {text!r}. Set it to a number of gigabytes over 0.")


def cached(file: File, download: Callable[[Path], None]) -> pa.Buffer:
    """Map the copy of a file, which one process downloads if it is not there. A copy is named by its content."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "melmill"
    root = Path(os.environ.get("MELMILL_CACHE") or home).expanduser() / "melmill-files"
    root.mkdir(parents=True, exist_ok=True)
    path = root / f"{file.checksum}.copy"
    slot = root / file.checksum[:2]  # A fixed set of locks, each with its own draft, leaves no litter after a kill.
    with filelock.FileLock(slot.with_suffix(".lock")):
        with contextlib.suppress(FileNotFoundError):  # Another process may evict it at any moment.
            if describe(path) == file:
                _touch(path)
                return map_file(path)
        draft = slot.with_suffix(".draft")
        try:
            download(draft)
            if describe(draft) != file:
                raise OSError("it differs from its checksum")
            with filelock.FileLock(root / "evict.lock"):
                _evict(root, capacity() - file.size)
                draft.replace(path)
                _touch(path)
                return map_file(path)
        finally:
            draft.unlink(missing_ok=True)


def _touch(path: Path) -> None:
    os.utime(path, ns=(time.time_ns(),) * 2)  # The file system's own clock is too coarse to order small files.


def _evict(root: Path, room: float) -> None:
    """Delete the copies used longest ago. A process that has one mapped keeps its pages."""
    copies = sorted(((path.stat(), path) for path in root.glob("*.copy")), key=lambda copy: -copy[0].st_mtime_ns)
    for status, path in copies:
        room -= status.st_size
        if room < 0:
            with contextlib.suppress(PermissionError):  # Windows refuses while it is mapped.
                path.unlink()

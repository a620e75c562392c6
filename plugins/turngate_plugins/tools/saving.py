"""Puts bytes in a file so that a failure loses nothing, and all else about the file stays."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path


def create(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb", buffering=0) as file:
        try:
            _put(file.fileno(), data, 0)
        except OSError:
            path.unlink()
            raise


def replace(path: Path, descriptor: int, old: bytes, new: bytes) -> None:
    """`descriptor` is the file, open for writing, and `old` is what it holds."""
    status = os.fstat(descriptor)
    if status.st_nlink == 1:
        # Refused if the folder is read-only, or if the file belongs to someone else.
        with contextlib.suppress(PermissionError):
            _swap(path, status, new)
            return
    _overwrite(descriptor, old, new)


def _swap(path: Path, status: os.stat_result, new: bytes) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".turngate-")
    try:
        _put(descriptor, new, 0)
        os.fchown(descriptor, status.st_uid, status.st_gid)
        shutil.copystat(path, draft)
        os.utime(draft)  # build tools must see that it changed
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise
    finally:
        os.close(descriptor)


def _overwrite(descriptor: int, old: bytes, new: bytes) -> None:
    # Grow first, so that a full disk shows before any old byte is touched.
    try:
        _put(descriptor, new[len(old) :], len(old))
    except OSError:
        os.ftruncate(descriptor, len(old))
        raise
    try:
        _put(descriptor, new[: len(old)], 0)
    except OSError:
        os.ftruncate(descriptor, len(old))
        _put(descriptor, old, 0)
        raise
    os.ftruncate(descriptor, len(new))


def _put(descriptor: int, data: bytes, offset: int) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(descriptor, data[done:], offset + done)
    os.fsync(descriptor)

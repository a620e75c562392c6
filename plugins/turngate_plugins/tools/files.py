"""The `files` service, on the disk and in editors' unsaved buffers."""

import asyncio
import io
import os
import stat
import threading
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TypeVar

from turngate.api import (
    FILES,
    SETUP,
    Context,
    FileChange,
    Session,
    ToolError,
    unsaved_buffers,
    unsaved_paths,
)
from turngate_plugins.tools import saving

T = TypeVar("T")

MAX_TEXT_BYTES = 16 * 1024 * 1024
INLINE_BYTES = 64 * 1024  # below this, the work costs less than a hop to a thread

# A path has the same lock in every tree. Threads hold them, so a cancel cannot free one early.
_LOCKS = [threading.Lock() for _ in range(64)]


async def inline_if_small(size: int, work: Callable[[], T]) -> T:
    return work() if size <= INLINE_BYTES else await asyncio.to_thread(work)


def size_of(file: BinaryIO) -> int:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return size


def check_size(path: Path, size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise ToolError(f"{path} is too large to change: the limit is {MAX_TEXT_BYTES >> 20} MiB.")


def display(session: Session, path: Path) -> str:
    """A path as people and models see it: short if it lies in the workspace."""
    name = str(path).removeprefix(f"{session.workspace}/")
    return name.encode(errors="replace").decode()


class DiskFiles:
    def __init__(self, home: str | None) -> None:
        self._home = home

    def resolve(self, session: Session, path: str) -> Path:
        if "\0" in path:
            raise ToolError("a path cannot contain a NUL character.")
        if self._home and path.partition("/")[0] == "~":
            path = self._home + path[1:]
        return Path(os.path.realpath(os.path.join(session.workspace, path)))

    def open(self, session: Session, path: Path) -> BinaryIO | None:
        if buffers := unsaved_buffers(session, path):
            return io.BytesIO(buffers[0].text.encode())
        return _open(path, os.O_RDONLY)

    async def read(self, session: Session, path: Path) -> str | None:
        if (file := self.open(session, path)) is None:
            return None
        with file:
            size = size_of(file)
            check_size(path, size)
            data = await inline_if_small(size, file.read)
        try:
            if b"\0" not in data:  # UTF-16 without a byte order mark can be valid UTF-8
                return data.decode()
        except UnicodeDecodeError:
            pass
        raise ToolError(f"{path} is not UTF-8 text, so changing it here could damage it.")

    async def write(self, session: Session, change: FileChange) -> None:
        unsaved_files = session.turn.unsaved_files if session.turn else set()
        if buffers := unsaved_buffers(session, change.path):
            check_size(change.path, len(change.new_text))
            if buffers[0].text != change.old_text:
                raise _stale(change.path)
            for buffer in buffers:
                await buffer.replace(change.new_text)
                if change.path in unsaved_paths(session):  # the editor may have saved it at once
                    unsaved_files.add(change.path)
                else:
                    unsaved_files.discard(change.path)
            return
        try:
            await asyncio.to_thread(_write, change)  # even a small write waits for the disk
        except OSError as error:
            raise ToolError(f"cannot write {change.path}: {error.strerror}.") from error
        unsaved_files.discard(change.path)


def _stale(path: Path) -> ToolError:
    return ToolError(f"{path} changed while this call waited. Read it again.")


def _check_links(path: Path) -> None:
    if os.path.realpath(path) != str(path):
        raise ToolError(f"{path} now leads somewhere else than when this call was checked.")


def _open(path: Path, access: int) -> BinaryIO | None:
    _check_links(path)
    try:
        # Look first: merely opening a device or a FIFO can have effects.
        if not stat.S_ISREG(mode := os.lstat(path).st_mode):
            kind = "a folder" if stat.S_ISDIR(mode) else "not a regular file"
            raise ToolError(f"{path} is {kind}.")
        return open(os.open(path, access | os.O_NONBLOCK | os.O_NOFOLLOW), "rb")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ToolError(f"cannot open {path}: {error.strerror}.") from error


def _write(change: FileChange) -> None:
    path, new = change.path, change.new_text.encode()
    check_size(path, len(new))
    old = None if change.old_text is None else change.old_text.encode()
    with _LOCKS[hash(path) % len(_LOCKS)]:
        # Opening it for writing refuses a read-only file, which a rename would replace.
        if (file := _open(path, os.O_RDWR)) is None:
            if old is not None:
                raise _stale(path)
            saving.create(path, new)
            return
        with file:
            if old is None or file.read(len(old) + 1) != old:
                raise _stale(path)
            saving.replace(path, file.fileno(), old, new)


def apply(ctx: Context) -> None:
    ctx.provide(FILES, DiskFiles(ctx.get(SETUP).launch.env.get("HOME")))

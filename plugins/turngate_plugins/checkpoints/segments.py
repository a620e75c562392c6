"""A segment is the time between two snapshots, in which a turn's commands ran.

While it is open, its first snapshot lies in the store. That file is locked, so that others can
tell a live segment from one that a crash left, and touched often, so that they can tell when.
"""

import asyncio
import contextlib
import fcntl
import itertools
import os
from pathlib import Path

from turngate_plugins.checkpoints.snapshots import Refused, Snapshot, Workspace
from turngate_plugins.checkpoints.store import UNKNOWN, Record, write

OPEN = ".open"
HEARTBEAT_SECONDS = 0.1
MAX_IGNORED = 200  # named in a record


class Segment:
    def __init__(self, workspace: Workspace, checkpoint: str, before: Snapshot) -> None:
        self._workspace, self._checkpoint, self._before = workspace, checkpoint, before
        path = _open_path(workspace, checkpoint)
        write(path, before.encoded)
        self._file = os.open(path, os.O_RDWR)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._beat()

    def _beat(self) -> None:
        os.utime(self._file)
        self._timer = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._beat)

    async def close(self) -> Record:
        try:
            record = await _compare(self._workspace, self._before)
            await asyncio.to_thread(self._keep, record)
            return record
        finally:
            self._timer.cancel()
            os.close(self._file)

    def _keep(self, record: Record) -> None:
        _finish(self._workspace, self._checkpoint, record)
        for name in record.changes:  # a longer command of another session must not count them
            self._workspace.store.claim(self._workspace.root / name, self._before.time_ns)


async def unfinished(workspace: Workspace, checkpoint: str) -> Record | None:
    """The changes so far of a segment that had no record. One that a crash left is closed."""
    path = _open_path(workspace, checkpoint)
    try:
        file = os.open(path, os.O_RDWR)
    except FileNotFoundError:
        return workspace.store.load(checkpoint)
    try:
        before = await asyncio.to_thread(Snapshot.read, path)
        record = await _compare(workspace, before)
        if finished := workspace.store.load(checkpoint):
            return finished
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            died = os.fstat(file).st_mtime + 1.5 * HEARTBEAT_SECONDS
            await asyncio.to_thread(_doubt_later_changes, record, died)
            _finish(workspace, checkpoint, record)
        return record
    finally:
        os.close(file)


def not_recorded(workspace: Workspace) -> Record:
    return Record(str(workspace.root), left_out={"": "not-recorded"})


async def _compare(workspace: Workspace, before: Snapshot) -> Record:
    def compare(after: Snapshot) -> Record:
        omitted = before.left_out | after.left_out
        ignored = (name for name, why in omitted.items() if why == "ignored")
        record = Record(str(workspace.root), before.changes_to(after))
        record.left_out = {name: why for name, why in omitted.items() if why != "ignored"}
        record.left_out.update((name, "ignored") for name in itertools.islice(ignored, MAX_IGNORED))
        for name in list(record.changes):
            if workspace.store.is_claimed(workspace.root / name, before.time_ns):
                del record.changes[name]
                record.left_out[name] = "changed-by-others"
        return record

    try:
        return await asyncio.to_thread(compare, await workspace.snapshot())
    except Refused:
        return not_recorded(workspace)


def _doubt_later_changes(record: Record, died: float) -> None:
    for name, (old, _) in record.changes.items():
        with contextlib.suppress(OSError):
            if os.lstat(Path(record.root, name)).st_ctime > died:
                record.changes[name] = old, UNKNOWN


def _finish(workspace: Workspace, checkpoint: str, record: Record) -> None:
    workspace.store.save(checkpoint, record)
    _open_path(workspace, checkpoint).unlink(missing_ok=True)


def _open_path(workspace: Workspace, checkpoint: str) -> Path:
    return workspace.store.records / (checkpoint + OPEN)

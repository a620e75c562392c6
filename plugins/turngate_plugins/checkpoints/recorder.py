"""Records a session's changes as they are made. The log names each record before its call runs."""

import asyncio
import contextlib
import os
import stat
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from turngate.api import EventData, FileChange, Invocation, Notice, Result, Turn
from turngate_plugins.checkpoints.restoring import ANY_SIZE, shown
from turngate_plugins.checkpoints.segments import Segment, not_recorded, unfinished
from turngate_plugins.checkpoints.snapshots import Refused, Workspace
from turngate_plugins.checkpoints.store import UNKNOWN, Record, mode_of
from turngate_plugins.tools.files import inline_if_small

GAP_SECONDS = 0.03  # commands that follow each other this closely share a segment


class Checkpoint(EventData):
    """Files may change from here on. `id` names the record of how."""

    event_type = "checkpoint"
    id: str


class Recorder:
    def __init__(self) -> None:
        self.last_turn: Turn | None = None  # that changed anything
        self._open: tuple[Segment, Turn] | None = None
        self._running = 0
        self._lock = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._told: set[str] = set()
        self._skipped: Turn | None = None

    @contextlib.asynccontextmanager
    async def command(self, workspace: Workspace, turn: Turn) -> AsyncIterator[None]:
        """Around a call that could change any file."""
        if self._timer:
            self._timer.cancel()
        try:
            async with self._lock:
                if not self._open and self._skipped is not turn:
                    await self._begin(workspace, turn)
                self._running += 1
        except asyncio.CancelledError:
            self._close_later(turn)
            raise
        try:
            yield
        finally:
            self._running -= 1
            self._close_later(turn)

    def _close_later(self, turn: Turn) -> None:
        if self._open and not self._running:
            self._timer = asyncio.get_running_loop().call_later(
                GAP_SECONDS, lambda: turn.session.ctx.spawn(self.settle())
            )

    async def settle(self) -> None:
        """Close the open segment, unless a command is running in it."""
        if self._open or self._lock.locked():
            await asyncio.shield(self._close())

    async def _close(self) -> None:
        async with self._lock:
            if self._open and not self._running:
                if self._timer:
                    self._timer.cancel()
                (segment, turn), self._open = self._open, None
                try:
                    record = await segment.close()
                except OSError as error:
                    self._failed(turn, error)
                    return
                turn.changed_files.update(Path(shown(record.root, n)) for n in record.changes)

    async def _begin(self, workspace: Workspace, turn: Turn) -> None:
        checkpoint = uuid.uuid4().hex
        try:
            await self._enter(workspace, turn)
            try:
                self._open = Segment(workspace, checkpoint, await workspace.snapshot()), turn
            except Refused as why:
                self._skipped = turn
                self._tell(turn, f"What commands change cannot be undone, because {why}.")
                workspace.store.save(checkpoint, not_recorded(workspace))
        except OSError as error:
            self._failed(turn, error)
            return
        await _log(turn, checkpoint)

    async def edit(
        self,
        workspace: Workspace,
        turn: Turn,
        invocation: Invocation,
        run: Callable[[], Awaitable[Result]],
    ) -> Result:
        """Around a call that says which file it changes."""
        change, store, checkpoint = invocation.plan.change, workspace.store, uuid.uuid4().hex
        assert change
        await self.settle()
        try:
            await self._enter(workspace, turn)
            size = len(change.new_text) + len(change.old_text or "")
            record = await inline_if_small(size, lambda: _foresee(workspace, change))
            store.save(checkpoint, record)
            store.claim(change.path, time.time_ns())
        except OSError as error:
            self._failed(turn, error)
            return await run()
        await _log(turn, checkpoint)
        result = await run()
        with contextlib.suppress(OSError):  # what was foreseen can then only cause a conflict
            store.claim(change.path, time.time_ns())
            if (actual := _outcome(record, invocation, result)) != record:
                store.save(checkpoint, actual)
        return result

    async def _enter(self, workspace: Workspace, turn: Turn) -> None:
        workspace.store.create()
        if self.last_turn is None and turn.number > 1:  # a crash may have left a segment open
            for event in await turn.session.events(Checkpoint, limit=1):
                await unfinished(workspace, event.id)
        self.last_turn = turn

    def _failed(self, turn: Turn, error: OSError) -> None:
        self._tell(turn, f"Changes cannot be recorded for undo: {error}.")

    def _tell(self, turn: Turn, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            turn.log(Notice(message=message))


async def _log(turn: Turn, checkpoint: str) -> None:
    turn.log(Checkpoint(id=checkpoint))
    await turn.session.store.writer.committed()


def _foresee(workspace: Workspace, change: FileChange) -> Record:
    root, store = workspace.root, workspace.store
    if not change.path.is_relative_to(root):
        return Record(str(root), left_out={str(change.path): "outside-workspace"})
    name = str(change.path.relative_to(root))
    if (old := store.capture(change.path, ANY_SIZE)) == UNKNOWN:
        return Record(str(root), left_out={name: "unreadable"})
    new = store.put(mode_of(old) if old else stat.S_IFREG | 0o644, change.new_text.encode())
    return Record(str(root), {name: (old, new)})


def _outcome(foreseen: Record, invocation: Invocation, result: Result) -> Record:
    if result.is_error:
        return Record(foreseen.root)
    for name, (old, new) in foreseen.changes.items():
        if (path := Path(foreseen.root, name)) in invocation.turn.unsaved_files:
            return Record(foreseen.root, left_out={name: "unsaved"})
        if new and not old:  # the mode of a new file depends on the umask
            new = f"{os.lstat(path).st_mode:o}:{new.partition(':')[2]}"
            return Record(foreseen.root, {name: (old, new)})
    return foreseen

"""The one ordered writer: it commits a batch, and only then lets anybody see it."""

import asyncio
import contextlib
import os
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from turngate.sessions.database import Database, transaction
from turngate_protocol.errors import TurngateError

BATCH_SECONDS = 0.002  # how long a write that nobody waits for may wait for company
INLINE_BYTES = 256 * 1024
CHECKPOINT_BYTES = 4 * 1024 * 1024
COMMIT_BYTES = 12 * 1024  # about what a small commit adds to the write-ahead log

_sync = getattr(os, "fdatasync", os.fsync)  # macOS has only the latter


@dataclass
class _Write:
    sql: str
    values: tuple[object, ...]
    size: int
    publish: Callable[[], None] | None


@dataclass
class Writer:
    """A small commit with no sync takes less time than a hop to a thread, so it is made on the
    event loop. One that is large, meets a lock or is due a checkpoint goes to the thread.
    """

    database: Database
    _pending: list[_Write] = field(default_factory=list)
    _thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "writer"))
    _inline: sqlite3.Connection | None = None
    _in_thread: asyncio.Task[None] | None = None
    _timer: asyncio.TimerHandle | None = None
    _since_checkpoint: int = 0
    _wal: int | None = None
    failure: TurngateError | None = None

    def write(
        self, sql: str, *values: object, size: int = 0, publish: Callable[[], None] | None = None
    ) -> None:
        self._pending.append(_Write(sql, values, size, publish))
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(BATCH_SECONDS, self._flush)

    def hurry(self) -> None:
        """Commit as soon as the caller yields to the event loop."""
        asyncio.get_running_loop().call_soon(self._flush)

    def after_commit(self, action: Callable[[], None]) -> None:
        self.write("", publish=action)

    async def committed(self) -> None:
        """Return once all that was written would survive `kill -9`, and has been published."""
        self._flush()
        for _ in range(2):  # the batch in the thread, then ours if it came after
            if self._in_thread:
                await asyncio.shield(self._in_thread)
                if self.failure:
                    raise self.failure

    async def settle(self) -> None:
        """`committed`, for those who can do without it when the disk is full."""
        with contextlib.suppress(TurngateError):
            await self.committed()

    async def synced(self) -> None:
        """Return once it would survive a power cut too."""
        await self.committed()
        await self.database.run_on(self._thread, self._sync_wal)

    def _sync_wal(self, _: sqlite3.Connection) -> None:
        if self._wal is None:
            self._wal = os.open(f"{self.database.path}-wal", os.O_RDWR)
        _sync(self._wal)

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._in_thread or not self._pending:
            return
        batch, self._pending = self._pending, []
        size = sum(write.size for write in batch)
        self._since_checkpoint += size + COMMIT_BYTES
        if size < INLINE_BYTES and self._since_checkpoint < CHECKPOINT_BYTES and not self.failure:
            with contextlib.suppress(sqlite3.Error):  # the thread waits, or reports the cause
                self._inline = self._inline or self.database.connect(wait_seconds=0)
                _commit(self._inline, batch)
                _publish(batch)
                return
        self._in_thread = asyncio.create_task(self._commit_in_thread(batch))

    async def _commit_in_thread(self, batch: list[_Write]) -> None:
        def commit(db: sqlite3.Connection) -> None:
            if self._since_checkpoint >= CHECKPOINT_BYTES:
                self._since_checkpoint = 0
                db.execute("PRAGMA wal_checkpoint(PASSIVE)")
            _commit(db, batch)

        try:
            await self.database.run_on(self._thread, commit)
        except TurngateError as error:
            # Kept for the next attempt, so that the log has no gap when the disk has room again.
            self._in_thread, self.failure = None, error
            self._pending[:0] = batch
        else:
            self._in_thread = self.failure = None
            _publish(batch)
            self._flush()

    async def close(self) -> None:
        await self.settle()
        self._thread.shutdown()
        if self._wal is not None:
            os.close(self._wal)


def _commit(db: sqlite3.Connection, batch: list[_Write]) -> None:
    with transaction(db):
        for write in batch:
            db.execute(write.sql, write.values)


def _publish(batch: list[_Write]) -> None:
    for write in batch:
        if write.publish:
            write.publish()

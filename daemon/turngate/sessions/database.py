"""The SQLite file: its format, and connections to it that never hold up the event loop."""

import asyncio
import contextlib
import os
import sqlite3
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from turngate_protocol.errors import Code, TurngateError

P = ParamSpec("P")
T = TypeVar("T")

LOCK_WAIT_SECONDS = 30

# The format version is the number of these that have run.
MIGRATIONS = [
    [
        """CREATE TABLE sessions (
            key INTEGER PRIMARY KEY AUTOINCREMENT,
            id TEXT NOT NULL UNIQUE,
            parent TEXT,
            cwd TEXT NOT NULL,
            created INTEGER NOT NULL,
            updated INTEGER NOT NULL,
            title TEXT NOT NULL,
            settings TEXT NOT NULL,
            turns INTEGER NOT NULL,  -- the last turn number given out, as of `settled`
            settled INTEGER NOT NULL  -- no turn was open after this event
        )""",
        "CREATE INDEX sessions_by_age ON sessions (parent, updated)",
        "CREATE INDEX sessions_by_folder ON sessions (cwd, parent, updated)",
        """CREATE TABLE events (
            id INTEGER PRIMARY KEY,
            session INTEGER NOT NULL,
            seq INTEGER NOT NULL,
            time INTEGER NOT NULL,
            type TEXT NOT NULL,
            data TEXT NOT NULL,
            UNIQUE (session, seq)
        )""",
        """CREATE TABLE images (
            session INTEGER NOT NULL, hash TEXT NOT NULL, data TEXT NOT NULL, UNIQUE (session, hash)
        )""",
        # A row is a message, and its rowid is `session << 32 | seq`.
        "CREATE VIRTUAL TABLE search USING fts5(text, tokenize = trigram)",
        "CREATE VIRTUAL TABLE trigrams USING fts5vocab(search, instance)",
        "CREATE TABLE indexed AS SELECT 0 AS event",  # `search` has the events up to this id
    ]
]


@contextlib.contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield


def empty_wal(db: sqlite3.Connection) -> None:
    """Drops the old copies of pages, unless a long read still needs them."""
    db.execute("PRAGMA busy_timeout = 200")  # writers wait as long as this does
    try:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        db.execute(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}")


class Database:
    """Made on first use. Each worker thread has a connection of its own."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "sessions.db"
        self._workers = ThreadPoolExecutor(4, "store")
        self._local = threading.local()
        self._connections: list[sqlite3.Connection] = []
        self._preparing = threading.Lock()

    async def run(
        self, job: Callable[Concatenate[sqlite3.Connection, P], T], *args: P.args, **kw: P.kwargs
    ) -> T:
        return await self.run_on(self._workers, lambda db: job(db, *args, **kw))

    async def run_on(
        self, workers: ThreadPoolExecutor, job: Callable[[sqlite3.Connection], T]
    ) -> T:
        def work() -> T:
            if not hasattr(self._local, "db"):
                self._local.db = self._open()
            try:
                return job(self._local.db)
            except Exception as error:
                # A half-read cursor in these frames would hold the connection to an old snapshot.
                traceback.clear_frames(error.__traceback__)
                raise

        try:
            return await asyncio.get_running_loop().run_in_executor(workers, work)
        except (sqlite3.Error, OSError) as error:
            raise self.failure(error) from error

    def failure(self, error: object) -> TurngateError:
        return TurngateError(Code.STORE, f"The session store {self.path} cannot be used: {error}")

    def connect(self, wait_seconds: float) -> sqlite3.Connection:
        db = sqlite3.connect(
            self.path, timeout=wait_seconds, isolation_level=None, check_same_thread=False
        )
        try:
            # The log's writer decides when to sync and when to checkpoint.
            db.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0")
        except sqlite3.Error:
            db.close()
            raise
        self._connections.append(db)
        return db

    def _open(self) -> sqlite3.Connection:
        with self._preparing:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self._create()
            db = self.connect(LOCK_WAIT_SECONDS)
            try:
                self._migrate(db)
            except BaseException:
                self._connections.remove(db)
                db.close()
                raise
            return db

    def _create(self) -> None:
        # Made aside and linked into place: SQLite does not wait for a lock to switch to WAL, so
        # of several processes that start at once, some would fail.
        draft = self.path.with_suffix(f".{os.getpid()}.new")
        draft.touch(mode=0o600)
        try:
            with contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as db:
                db.execute("PRAGMA journal_mode = WAL")
            with contextlib.suppress(FileExistsError):
                os.link(draft, self.path)
        finally:
            draft.unlink()

    def _migrate(self, db: sqlite3.Connection) -> None:
        if self._version(db) < len(MIGRATIONS):
            db.execute("PRAGMA journal_mode = WAL")
            with transaction(db):
                for statements in MIGRATIONS[self._version(db) :]:
                    for statement in statements:
                        db.execute(statement)
                db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise self.failure(
                f"it has format {version}, from a newer Turngate, and this one knows format "
                f"{len(MIGRATIONS)}. Upgrade Turngate."
            )
        return version

    def close(self) -> None:
        self._workers.shutdown()
        for db in self._connections:
            db.close()

"""The store: a database, its writer, and the locks that give each session one writing process."""

import fcntl
import os
from pathlib import Path

from turngate.sessions.catalog import Listing
from turngate.sessions.database import Database
from turngate.sessions.writer import Writer
from turngate_protocol.errors import Code, TurngateError


class Store:
    def __init__(self, folder: Path) -> None:
        self.database = Database(folder)
        self.writer = Writer(self.database)
        self._folder = folder
        self._lock_path = folder / "sessions.lock"
        self._lock_file: int | None = None

    def output_folder(self, session_id: str) -> Path:
        return self._folder.resolve() / "output" / session_id

    def lock(self, listing: Listing) -> None:
        """Lock one byte of a shared file, which the system unlocks if this process dies."""
        try:
            if self._lock_file is None:
                self._lock_file = os.open(self._lock_path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise self.database.failure(error) from error
        try:
            fcntl.lockf(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, listing.key)
        except (BlockingIOError, PermissionError) as error:
            raise TurngateError(
                Code.IN_USE,
                f"Session {listing.id} is in use by another Turngate process. "
                "You can read its events, or fork it.",
            ) from error

    def unlock(self, listing: Listing) -> None:
        assert self._lock_file is not None
        fcntl.lockf(self._lock_file, fcntl.LOCK_UN, 1, listing.key)

    async def close(self) -> None:
        await self.writer.close()
        self.database.close()
        if self._lock_file is not None:
            os.close(self._lock_file)

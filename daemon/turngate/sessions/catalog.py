"""The table of sessions: one row of metadata each, so that listing reads no events."""

import sqlite3
import time
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import orjson

from turngate.sessions.database import empty_wal, transaction
from turngate_protocol.base import JsonObject, Wire
from turngate_protocol.errors import Code, TurngateError
from turngate_protocol.messages import SessionRow, Unattended
from turngate_protocol.payloads import Status

COLUMNS = "cwd, settings, parent, title, turns, settled, id, created, updated, key"
UPDATE = (
    "UPDATE sessions SET updated = ?, title = ?, settings = ?, turns = ?, settled = ? WHERE key = ?"
)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Choices(Wire):
    """What a client chose for the session. The preset is left out, so it is never revived."""

    model: str | None = None
    patch: list[JsonObject] | str | None = None
    unattended: Unattended | None = None
    titled: bool | None = None  # the title was given, and is not just the first prompt


@dataclass
class Listing:
    cwd: str
    choices: Choices
    parent: str | None = None
    title: str = ""
    turns: int = 0
    settled: int = -1
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    created: int = field(default_factory=now_ms)
    updated: int = field(default_factory=now_ms)
    key: int = 0
    overlay: list[JsonObject] | None = field(default=None, repr=False)  # unstored: it has secrets

    @classmethod
    def from_row(cls, row: tuple[str, ...]) -> "Listing":
        return cls(row[0], Choices.model_validate_json(row[1]), *row[2:])  # type: ignore[arg-type]

    def stored_choices(self) -> str:
        choices = self.choices.to_wire()
        if isinstance(patch := choices.get("patch"), list):
            for change in patch:
                if change.get("id") == "permissions" and change.get("config"):
                    change["config"].pop("preset", None)
        return orjson.dumps(choices).decode()

    @cached_property
    def workspace(self) -> Path:
        return Path(self.cwd)

    def to_row(self, status: Status) -> SessionRow:
        return SessionRow(
            session_id=self.id,
            title=self.title,
            cwd=self.cwd,
            status=status,
            created_at=self.created,
            updated_at=self.updated,
            parent_session_id=self.parent,
        )


def insert(db: sqlite3.Connection, listing: Listing) -> None:
    values = {**vars(listing), "settings": listing.stored_choices(), "key": None}
    marks = ", ".join(f":{column}" for column in COLUMNS.split(", "))
    cursor = db.execute(f"INSERT INTO sessions ({COLUMNS}) VALUES ({marks})", values)
    listing.key = cursor.lastrowid or 0


def find(db: sqlite3.Connection, session_id: str) -> Listing:
    row = db.execute(f"SELECT {COLUMNS} FROM sessions WHERE id = ?", (session_id,)).fetchone()
    if row is None:
        raise TurngateError(Code.UNKNOWN_SESSION, f"There is no session '{session_id:.100}'.")
    return Listing.from_row(row)


def delete(db: sqlite3.Connection, session_id: str) -> None:
    """Delete a session and its subagents."""
    family = """WITH RECURSIVE family (key, id) AS (
        SELECT key, id FROM sessions WHERE id = ?
        UNION SELECT sessions.key, sessions.id FROM sessions, family WHERE parent = family.id
    ) SELECT key FROM family"""
    db.execute("PRAGMA secure_delete = ON")
    with transaction(db):
        for key in [{"key": key} for (key,) in db.execute(family, (session_id,))]:
            db.execute(
                "DELETE FROM search WHERE rowid >= :key << 32 AND rowid < (:key + 1) << 32", key
            )
            db.execute("DELETE FROM events WHERE session = :key", key)
            db.execute("DELETE FROM images WHERE session = :key", key)
            db.execute("DELETE FROM sessions WHERE key = :key", key)
        # SQLite gives out the ids of the newest events again.
        db.execute(
            "UPDATE indexed SET event = min(event, (SELECT coalesce(max(id), 0) FROM events))"
        )
    empty_wal(db)

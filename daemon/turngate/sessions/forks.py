"""Copies a session's log into a new session."""

import sqlite3

from turngate.sessions import catalog, records
from turngate.sessions.catalog import Listing
from turngate.sessions.database import transaction
from turngate.sessions.recovery import recover
from turngate_protocol.errors import Code, TurngateError
from turngate_protocol.events import Reason, TurnEnd

FORKED = Reason(kind="interrupted", message="The session was forked before the turn ended.")


def fork(db: sqlite3.Connection, session_id: str, turn: int | None) -> Listing:
    """Up to the end of `turn`. Turns that are running or queued there end in the copy."""
    with transaction(db):
        source = catalog.find(db, session_id)
        copy = Listing(source.cwd, source.choices, title=source.title)
        if turn is None:
            last = records.last_seq(db, source.key)
            copy.turns, copy.settled = source.turns, source.settled
        else:
            last = _end_of(db, source, turn)
        catalog.insert(db, copy)
        db.execute(
            """INSERT INTO events (session, seq, time, type, data)
            SELECT ?, seq, time, type, data FROM events WHERE session = ? AND seq <= ?""",
            (copy.key, source.key, last),
        )
        db.execute(
            "INSERT INTO images SELECT ?, hash, data FROM images WHERE session = ?",
            (copy.key, source.key),
        )
        for event in recover(db, copy):
            last += 1
            closing = event.replace(reason=FORKED) if isinstance(event, TurnEnd) else event
            data = closing.model_dump_json(exclude_none=True)
            db.execute(records.INSERT, (copy.key, last, copy.created, event.event_type, data))
        settle = "UPDATE sessions SET turns = ?, settled = ? WHERE key = ?"
        db.execute(settle, (copy.turns, last, copy.key))
    return copy


def _end_of(db: sqlite3.Connection, source: Listing, turn: int) -> int:
    for record in records.newest_first(db, source.key, [TurnEnd.event_type]):
        if record.decode(TurnEnd).turn == turn:
            return record.seq
    raise TurngateError(Code.NO_SUCH_TURN, f"The session has no ended turn {turn}.")

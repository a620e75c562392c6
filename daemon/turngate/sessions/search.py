"""Lists sessions, newest first. The text index is brought up to date by a search, not by turns."""

import sqlite3

from turngate.sessions.catalog import COLUMNS, Listing
from turngate.sessions.database import transaction

MAX_WORDS = 16
SESSIONS_PER_COMMIT = 100  # so that indexing never keeps the write lock for long

_LAST_SEQ = "(SELECT coalesce(max(seq), -1) FROM events WHERE session = key)"
_INDEX = """INSERT INTO search (rowid, text, session)
    SELECT events.id, group_concat(json_extract(block.value, '$.text'), ' '), session
    FROM events, json_each(events.data, '$.content') AS block
    WHERE session = :key AND seq > (SELECT indexed FROM sessions WHERE key = :key)
        AND events.type IN ('user/message', 'assistant/message')
        AND json_extract(block.value, '$.type') = 'text'
    GROUP BY events.id"""


def list_sessions(
    db: sqlite3.Connection, cwd: str | None, query: str | None, cursor: str | None, limit: int
) -> tuple[list[Listing], str | None]:
    """Each word of `query` must be somewhere in the title or the conversation."""
    tests = ["parent IS NULL"]
    values: list[object] = []
    if cwd:
        tests.append("cwd = ?")
        values.append(cwd)
    if cursor:
        tests.append("(updated, key) < (?, ?)")
        values += map(int, cursor.split(":"))
    if words := (query or "").replace("\0", " ").split()[:MAX_WORDS]:
        _update_index(db)
    for word in words:
        if len(word) >= 3:
            found, needle = "text MATCH ?", '"{}"'.format(word.replace('"', '""'))
        else:  # shorter than the index's trigrams
            found, needle = "instr(lower(text), lower(?))", word
        in_text = f"key IN (SELECT session FROM search WHERE {found})"
        tests.append(f"(instr(lower(title), lower(?)) OR {in_text})")
        values += word, needle
    rows = db.execute(
        f"SELECT {COLUMNS} FROM sessions WHERE {' AND '.join(tests)} "
        "ORDER BY updated DESC, key DESC LIMIT ?",
        (*values, limit + 1),
    ).fetchall()
    page = [Listing.from_row(row) for row in rows[:limit]]
    return page, f"{page[-1].updated}:{page[-1].key}" if len(rows) > limit else None


def _update_index(db: sqlite3.Connection) -> None:
    stale = f"SELECT key FROM sessions WHERE parent IS NULL AND indexed < {_LAST_SEQ}"
    keys = [{"key": key} for (key,) in db.execute(stale)]
    for start in range(0, len(keys), SESSIONS_PER_COMMIT):
        batch = keys[start : start + SESSIONS_PER_COMMIT]
        with transaction(db):
            db.executemany(_INDEX, batch)
            db.executemany(f"UPDATE sessions SET indexed = {_LAST_SEQ} WHERE key = :key", batch)

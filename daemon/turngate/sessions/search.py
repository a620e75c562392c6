"""Lists sessions, newest first. The text index is brought up to date by a search, not by turns."""

import sqlite3

from turngate.sessions.catalog import COLUMNS, Listing
from turngate.sessions.database import transaction
from turngate.sessions.records import Record

# So that indexing never keeps the write lock for long.
EVENTS_PER_COMMIT = 10_000
BYTES_PER_COMMIT = 512 * 1024

COMMON = 10_000  # occurrences of a short word

_MESSAGES = """SELECT events.id, session, seq, time, type, CAST(data AS BLOB)
    FROM events CROSS JOIN sessions ON key = session
    WHERE events.id > ? AND events.id <= ? AND parent IS NULL
        AND type IN ('user/message', 'assistant/message')
    ORDER BY events.id"""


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
    if words := set((query or "").replace("\0", " ").split()):
        _update_index(db)
    for word in words:
        in_text, needles = _in_conversation(db, word)
        tests.append(f"(title GLOB ? OR {in_text})")
        values += _glob(word), *needles
    rows = db.execute(
        f"SELECT {COLUMNS} FROM sessions WHERE {' AND '.join(tests)} "
        "ORDER BY updated DESC, key DESC LIMIT ?",
        (*values, limit + 1),
    ).fetchall()
    page = [Listing.from_row(row) for row in rows[:limit]]
    return page, f"{page[-1].updated}:{page[-1].key}" if len(rows) > limit else None


def _in_conversation(db: sqlite3.Connection, word: str) -> tuple[str, list[str]]:
    """A test of a session, and its values."""
    if len(word) >= 3:
        phrase = '"{}"'.format(word.replace('"', '""'))
        return "key IN (SELECT rowid >> 32 FROM search WHERE text MATCH ?)", [phrase]
    # Too short for a trigram, so it is looked up as the start of one.
    found = "SELECT doc >> 32 FROM trigrams WHERE term >= ? AND term <= ?"
    bounds = [word.lower(), word.lower() + "\U0010ffff"]
    if not db.execute(f"{found} LIMIT 1 OFFSET {COMMON}", bounds).fetchone():
        return f"key IN ({found})", bounds
    # So common that reading the newest sessions fills the page sooner.
    own = "rowid >= key << 32 AND rowid < (key + 1) << 32"
    return f"EXISTS (SELECT 1 FROM search WHERE {own} AND +text GLOB ?)", [_glob(word)]


def _glob(word: str) -> str:
    """Matches the word in any case. SQLite's own LIKE and lower() know only ASCII."""

    def either_case(letter: str) -> str:
        cases = {case for case in (letter, letter.lower(), letter.upper()) if len(case) == 1}
        return f"[{''.join(cases)}]" if len(cases) > 1 or letter in "*?[" else letter

    return f"*{''.join(map(either_case, word))}*"


def _backlog(db: sqlite3.Connection) -> tuple[int, int]:
    query = "SELECT event, (SELECT coalesce(max(id), 0) FROM events) FROM indexed"
    done, newest = db.execute(query).fetchone()
    return done, newest


def _update_index(db: sqlite3.Connection) -> None:
    done, goal = _backlog(db)
    while done < goal:
        with transaction(db):
            done, newest = _backlog(db)  # another process may have indexed, or deleted
            goal = min(goal, newest)
            done = _index(db, done, min(newest, done + EVENTS_PER_COMMIT))
            db.execute("UPDATE indexed SET event = ?", (done,))
        if done < goal:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")  # other writers get their turn meanwhile


def _index(db: sqlite3.Connection, after: int, until: int) -> int:
    """Returns the last event that is now covered."""
    texts, size = [], 0
    rows = db.execute(_MESSAGES, (after, until))
    for event, session, *fields in rows:
        record = Record(*fields)
        try:
            text = " ".join(b["text"] for b in record.parse()["content"] if b["type"] == "text")
        except sqlite3.DatabaseError:
            continue  # one damaged message must not stop every search; reading it reports it
        # With two spaces after it, each of the text's characters starts a trigram.
        texts.append((session << 32 | record.seq, text.replace("\0", " ") + "  "))
        if (size := size + len(record.data)) >= BYTES_PER_COMMIT:
            until = event
            break
    rows.close()
    db.executemany("INSERT INTO search (rowid, text) VALUES (?, ?)", sorted(texts))
    return until

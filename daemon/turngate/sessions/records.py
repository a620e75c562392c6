"""Events as they are stored, and the queries that read them."""

import builtins
import sqlite3
from collections.abc import Collection, Iterator
from typing import NamedTuple, TypeVar

import orjson
from pydantic import ValidationError

from turngate_protocol.base import Json
from turngate_protocol.events import EventData, Rewound

E = TypeVar("E", bound=EventData)

MAX_PAGE_BYTES = 4 * 1024 * 1024
LAST = 2**62

INSERT = "INSERT INTO events (session, seq, time, type, data) VALUES (?, ?, ?, ?, CAST(? AS TEXT))"
_SELECT = "SELECT seq, time, type, CAST(data AS BLOB) FROM events WHERE session = ?"


class Record(NamedTuple):
    """`data` stays encoded: most events only pass through to a client."""

    seq: int
    time: int
    type: str
    data: bytes

    def encode(self) -> bytes:
        kind = orjson.dumps(self.type)
        return b'{"seq":%d,"time":%d,"type":%b,"data":%b}' % (self.seq, self.time, kind, self.data)

    def decode(self, kind: builtins.type[E]) -> E:
        try:
            return kind.model_validate_json(self.data)
        except ValidationError as error:
            raise self._damaged() from error

    def parse(self) -> Json:
        try:
            data: Json = orjson.loads(self.data)
        except orjson.JSONDecodeError as error:
            raise self._damaged() from error
        return data

    def _damaged(self) -> sqlite3.DatabaseError:
        return sqlite3.DatabaseError(f"event {self.seq} ({self.type}) is damaged")


def last_seq(db: sqlite3.Connection, session: int) -> int:
    query = "SELECT coalesce(max(seq), -1) FROM events WHERE session = ?"
    return int(db.execute(query, (session,)).fetchone()[0])


def page(
    db: sqlite3.Connection, session: int, after: int | None, before: int | None, limit: int
) -> tuple[list[Record], bool]:
    """Events between two others, and whether more lie beyond."""
    backwards = after is None and before is not None
    rows = db.execute(
        f"{_SELECT} AND seq > ? AND seq < ? ORDER BY seq {'DESC' if backwards else 'ASC'}",
        (session, -1 if after is None else after, LAST if before is None else before),
    )
    records: list[Record] = []
    size = 0
    while len(records) < limit and size < MAX_PAGE_BYTES and (row := rows.fetchone()):
        records.append(Record(*row))
        records[-1].parse()  # damaged bytes would break the frame that carries them
        size += len(records[-1].data)
    more = rows.fetchone() is not None
    rows.close()
    return sorted(records), more


def newest_first(
    db: sqlite3.Connection, session: int, types: Collection[str], after: int = -1
) -> Iterator[Record]:
    marks = ",".join("?" * len(types))
    query = f"{_SELECT} AND seq > ? AND type IN ({marks}) ORDER BY seq DESC"
    return map(Record._make, db.execute(query, (session, after, *types)))


def standing(db: sqlite3.Connection, session: int, types: Collection[str]) -> Iterator[Record]:
    """Like `newest_first`, without what a rewind has undone."""
    ceiling = LAST
    for record in newest_first(db, session, {*types, Rewound.event_type}):
        if record.seq <= ceiling:
            if record.type == Rewound.event_type:
                ceiling = record.decode(Rewound).to_seq
            if record.type in types:
                yield record

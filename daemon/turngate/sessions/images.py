"""Images are stored once, by hash, and events only refer to them."""

import hashlib
import sqlite3
from collections.abc import Callable
from typing import TypeVar

from turngate.sessions.writer import Writer
from turngate_protocol.content import ImageBlock
from turngate_protocol.events import EventData

E = TypeVar("E", bound=EventData)


def _map_images(event: E, change: Callable[[ImageBlock], ImageBlock]) -> E:
    blocks = vars(event).get("content")
    if not isinstance(blocks, list) or ImageBlock not in map(type, blocks):
        return event
    changed = [change(block) if isinstance(block, ImageBlock) else block for block in blocks]
    return event.replace(content=changed)


def set_aside(writer: Writer, session: int, event: E) -> E:
    def store(image: ImageBlock) -> ImageBlock:
        data = image.data or ""
        digest = hashlib.sha256(data.encode()).hexdigest()
        insert = "INSERT OR IGNORE INTO images VALUES (?, ?, ?)"
        writer.write(insert, session, digest, data, size=len(data))
        return image.replace(data=None, hash=digest)

    return _map_images(event, store)


def read(db: sqlite3.Connection, session: int, digest: str | None) -> str | None:
    query = "SELECT data FROM images WHERE session = ? AND hash = ?"
    row = db.execute(query, (session, digest)).fetchone()
    return row[0] if row else None


def put_back(db: sqlite3.Connection, session: int, event: E) -> E:
    return _map_images(
        event, lambda image: image.replace(data=read(db, session, image.hash), hash=None)
    )

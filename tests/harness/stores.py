"""Fills a store directly, for sizes that would take too long to reach through turns."""

import contextlib
import json

from turngate.sessions import catalog, records
from turngate.sessions.database import Database, transaction


@contextlib.contextmanager
def filling(home):
    """Gives `add(cwd, events, title)`, which stores a session and returns its id."""

    def add(cwd, events, title=""):
        listing = catalog.Listing(str(cwd), catalog.Choices(), title=title)
        catalog.insert(db, listing)
        for seq, (kind, data) in enumerate(events):
            db.execute(records.INSERT, (listing.key, seq, listing.created, kind, json.dumps(data)))
            listing.settled, listing.turns = seq, data.get("turn", listing.turns)
        row = listing.updated, title, "{}", listing.turns, listing.settled, listing.key
        db.execute(catalog.UPDATE, row)
        return listing.id

    with contextlib.closing(Database(home)) as database:
        db = database._open()
        with transaction(db):
            yield add


def _text(words):
    return [{"type": "text", "text": words}]


def turn(number, prompt="Go.", reply="Done.", chunks=1, output=None):
    """The events of a turn. With `output`, it begins with a call that gave that."""
    at = {"turn": number, "step": 1}
    yield "turn/start", {"turn": number}
    yield "step/start", at
    yield "user/message", {**at, "content": _text(prompt), "source": "user"}
    if output:
        call = {"callId": f"stored{number}", "name": "read", "arguments": {"file_path": "a"}}
        yield "assistant/message", {**at, "content": [{"type": "tool-call", **call}], "source": "m"}
        yield "tool/call", at | call
        result = {"callId": call["callId"], "isError": False, "content": _text(output)}
        yield "tool/result", at | result
    for _ in range(chunks):
        yield "assistant/chunk", {**at, "chunk": {"type": "text-delta", "text": "word "}}
    yield "assistant/message", {**at, "content": _text(reply), "source": "m"}
    yield "step/end", at
    yield "turn/end", {"turn": number, "reason": {"kind": "completed"}, "usage": {}}


def huge(megabytes):
    """A tool result of 100 kB a turn, and a summary before the last turn."""
    turns = megabytes * 10
    for number in range(1, turns):
        yield from turn(number, output="x" * 100_000)
    yield "session/compacted", {"summary": "The story so far.", "keepFromSeq": (turns - 1) * 10}
    yield from turn(turns, "The last prompt.")

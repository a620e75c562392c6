"""Input that came too late for a step. It is kept in the log, so it outlasts the process."""

import itertools
import sqlite3

from turngate.llm.keys import redact_blocks
from turngate.sessions import images, records
from turngate.sessions.session import Session
from turngate.sessions.turn import Turn
from turngate_protocol.content import Message
from turngate_protocol.events import TurnStart, UserMessage, UserUnheard


def log_unheard(turn: Turn) -> bool:
    """Whether the next turn has a steer to take up."""
    steered = False
    for message in turn.inbox:
        content = redact_blocks(turn.tree.ctx, message.content)
        if message.source != "user":
            turn.log(UserMessage(content=content, source=message.source))
        elif turn.step:  # or it is the prompt of a turn that never got going
            turn.log(UserUnheard(content=content))  # it must still pass `agent/pre-step`
            steered = True
    return steered


async def load_unheard(session: Session) -> list[Message]:
    """The steers that the turn before the running one left."""

    def read(db: sqlite3.Connection) -> list[Message]:
        key = session.listing.key
        found = records.standing(db, key, [TurnStart.event_type, UserUnheard.event_type])
        next(found)  # the running turn's start
        left = itertools.takewhile(lambda record: record.type == UserUnheard.event_type, found)
        events = [images.put_back(db, key, record.decode(UserUnheard)) for record in left]
        return [Message(content=event.content) for event in reversed(events)]

    await session.store.writer.committed()
    return await session.store.database.run(read)

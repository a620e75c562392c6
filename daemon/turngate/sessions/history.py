"""What the model sees, as a fold over the log."""

import bisect
import sqlite3
from dataclasses import dataclass, field

from turngate.sessions import images, records
from turngate_protocol.content import Message, ToolCallBlock, text
from turngate_protocol.events import (
    AssistantMessage,
    Compacted,
    EventData,
    RequestHeader,
    ToolFinished,
    UserMessage,
)

FOLDED = {
    kind.event_type: kind
    for kind in (UserMessage, AssistantMessage, ToolFinished, RequestHeader, Compacted)
}


@dataclass
class History:
    messages: list[Message] = field(default_factory=list)
    seqs: list[int] = field(default_factory=list)  # of each message; -1 for a summary
    header: RequestHeader | None = None
    call_ids: set[str] = field(default_factory=set)
    # The last size that the model's server reported, and how many messages that covers.
    measured: tuple[int, int] | None = None

    def apply(self, seq: int, event: EventData) -> None:
        if isinstance(event, UserMessage):
            self._add(seq, Message(content=event.content, source=event.source))
        elif isinstance(event, ToolFinished):
            result = Message(
                role="tool",
                source="tool",
                content=event.content,
                call_id=event.call_id,
                is_error=event.is_error,
            )
            self._add(seq, result)
        elif isinstance(event, AssistantMessage):
            self._add_reply(seq, event)
        elif isinstance(event, RequestHeader):
            if self.header and self.header.tools != event.tools:
                self._mark_stale()
            self.header = event
        elif isinstance(event, Compacted):
            cut = bisect.bisect_left(self.seqs, event.keep_from_seq)
            self.messages[:cut] = [Message(content=text(event.summary), source="compaction")]
            self.seqs[:cut] = [-1]
            self.header = self.measured = None  # the prefix is new anyway, so the prompt may be
            self._mark_stale()

    def _add(self, seq: int, message: Message) -> None:
        self.messages.append(message)
        self.seqs.append(seq)

    def _add_reply(self, seq: int, event: AssistantMessage) -> None:
        if event.content:
            reply = Message(
                role="assistant", content=event.content, source=event.source, replay=event.replay
            )
            self._add(seq, reply)
        self.call_ids.update(b.call_id for b in event.content if isinstance(b, ToolCallBlock))
        if event.usage and event.usage.input_tokens:
            self.measured = event.usage.input_tokens + event.usage.output_tokens, len(self.messages)

    def _mark_stale(self) -> None:
        self.messages = [
            message.replace(stale=True) if message.replay and not message.stale else message
            for message in self.messages
        ]


def load(db: sqlite3.Connection, session: int) -> History:
    """Reads back only as far as the last summary reaches, and never a chunk."""
    events: list[tuple[int, EventData]] = []
    floor = None
    for record in records.standing(db, session, FOLDED):
        if floor is not None and record.seq < floor:
            break
        event = images.put_back(db, session, record.decode(FOLDED[record.type]))
        events.append((record.seq, event))
        if floor is None and isinstance(event, Compacted):
            floor = event.keep_from_seq
    history = History()
    for seq, event in reversed(events):
        history.apply(seq, event)
    return history

"""Closes what a crash left open, so that every call has a result and every turn an end."""

import sqlite3
from collections.abc import Iterable

from turngate.sessions import records
from turngate.sessions.catalog import Listing
from turngate_protocol import events as e
from turngate_protocol.content import ToolCallBlock, Usage, text

UNKNOWN = (
    "Error: Turngate stopped during this call, so its outcome is unknown. "
    "Check what it did before you repeat it."
)
NOT_STARTED = "Error: the turn ended before this call started."

_TYPES = [
    kind.event_type
    for kind in (
        *(e.TurnQueued, e.TurnStart, e.TurnEnd, e.StepStart, e.StepEnd, e.AssistantMessage),
        *(e.ToolCalled, e.ToolFinished, e.ApprovalAsked, e.ApprovalDecided),
    )
]


def recover(db: sqlite3.Connection, listing: Listing) -> list[e.EventData]:
    """The events to append. Also brings `listing.turns` up to date."""
    unsettled = reversed(list(records.newest_first(db, listing.key, _TYPES, listing.settled)))
    events = [record.decode(e.EVENTS[record.type]) for record in unsettled]
    listing.turns = max([listing.turns, *(event.turn or 0 for event in events)])
    return closing_events(events)


def closing_events(events: Iterable[e.EventData]) -> list[e.EventData]:
    turns: dict[int | None, Usage] = {}
    step: e.StepStart | None = None
    calls: dict[str, ToolCallBlock] = {}
    entered: set[str] = set()
    asking: set[str] = set()
    for event in events:
        match event:
            case e.TurnQueued() | e.TurnStart():
                turns[event.turn] = Usage()
            case e.TurnEnd():
                turns.pop(event.turn, None)
            case e.StepStart():
                step, entered = event, set()
            case e.StepEnd():
                step = None
            case e.AssistantMessage():
                calls = {b.call_id: b for b in event.content if isinstance(b, ToolCallBlock)}
                if event.turn in turns:
                    turns[event.turn] += event.usage or Usage()
            case e.ToolCalled():
                entered.add(event.call_id)
            case e.ToolFinished():
                calls.pop(event.call_id, None)
            case e.ApprovalAsked():
                asking.add(event.call_id)
            case e.ApprovalDecided():
                asking.discard(event.call_id)

    closing: list[e.EventData] = []
    if step:
        for call_id, call in calls.items():
            if call_id not in entered:
                closing.append(
                    e.ToolCalled(
                        call_id=call_id, name=call.name, arguments=call.arguments, title=call.name
                    )
                )
            if call_id in asking:
                closing.append(e.ApprovalDecided(call_id=call_id, outcome="cancelled"))
            note = UNKNOWN if call_id in entered - asking else NOT_STARTED
            closing.append(e.ToolFinished(call_id=call_id, is_error=True, content=text(note)))
        closing = [ev.replace(turn=step.turn, step=step.step) for ev in [*closing, e.StepEnd()]]
    reason = e.Reason(kind="interrupted", message="Turngate stopped before the turn ended.")
    return closing + [e.TurnEnd(turn=n, reason=reason, usage=used) for n, used in turns.items()]

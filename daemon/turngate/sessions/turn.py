"""The state of one turn, and the points in a session's life where local plugins can act."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from turngate.kernel.tree import Tree
from turngate.sessions.session import Session, current_session
from turngate_protocol.base import Json
from turngate_protocol.content import Block, Message, Usage
from turngate_protocol.events import EventData, Reason
from turngate_protocol.hooks import Emit, Parallel
from turngate_protocol.messages import DeniedCall, TurnResult


@dataclass(eq=False)
class Turn:
    session: Session
    number: int
    tree: Tree
    inbox: list[Message]  # what the model is given at the next step
    output_schema: Json | None = None
    starter: object = None  # the context of the client that started it
    step: int = 0
    wants_step: bool = False  # the inbox holds input that must get a step
    continuations: int = 0
    cancelled: bool = False
    ending: Reason | None = None  # a gate was lost, here or in a subagent: no step may follow
    text: str = ""
    output: Any = None
    usage: Usage = field(default_factory=Usage)
    denied: list[DeniedCall] = field(default_factory=list)
    changed_files: set[Path] = field(default_factory=set)
    unsaved_files: set[Path] = field(default_factory=set)
    result: asyncio.Future[TurnResult] = field(default_factory=asyncio.Future)

    def log(self, event: EventData) -> None:
        """Append an event, marked with this turn and step."""
        self.session.append(
            event.model_copy(update={"turn": self.number, "step": self.step or None})
        )

    def tell(self, content: str | list[Block], source: str) -> None:
        """Give the model a message at its next step. This alone does not cause one."""
        self.inbox.append(Message.model_validate({"content": content, "source": source}))

    def check_cancelled(self) -> None:
        """A handler may have swallowed the cancellation."""
        if self.cancelled:
            raise asyncio.CancelledError


def current_turn() -> Turn:
    """The turn for which a handler or tool was called."""
    if (turn := current_session().turn) is None:
        raise LookupError("no turn is running in this session")
    return turn


# A session starts, for a tree, at its first turn on it; it ends when it unloads or moves on.
SESSION_START = Parallel[Session, None]("session/start", Session)
SESSION_END = Parallel[Session, None]("session/end", Session)
TURN_STARTING = Parallel[Turn, None]("turn/starting", Turn)  # before its tools are fixed
TURN_ENDING = Parallel[Turn, None]("turn/ending", Turn)  # before `turn/end`, however it ended
TURN_ENDED = Emit("turn/ended", TurnResult)
# Before `agent/turn-stopping` handlers are asked: the time to complete `changed_files`.
TURN_REVIEW = Parallel[Turn, None]("turn/review", Turn)

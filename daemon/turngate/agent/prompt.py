"""The request header: a frozen system prompt, and the turn's tools."""

import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from turngate.kernel.context import Slot
from turngate.sessions.session import Session
from turngate.sessions.turn import Turn
from turngate.tools.tool import TOOLS, Tool
from turngate_protocol.content import Message, text
from turngate_protocol.events import RequestHeader, UserMessage


@dataclass(frozen=True)
class Section:
    """A part of the system prompt. A function is asked at the start of each turn."""

    name: str
    text: str | Callable[[Session], str | None]


PROMPT = Slot[Section]("prompt")
# Each sees every new message before `agent/pre-step` does, and may give one to follow it.
ATTACHERS = Slot[Callable[[Session, Message], Awaitable[Message | None]]]("attachers")


class Header:
    """What one turn offers the model, fixed when it starts."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        session = turn.session
        self.tools: dict[str, Tool] = {}
        for entry in session.hooks.entries(TOOLS):
            # Of two tools with one name the first wins, unless the other is the starter's.
            if entry.value.spec.name not in self.tools or entry.context.root is turn.starter:
                self.tools[entry.value.spec.name] = entry.value
        self._specs = [self.tools[name].spec for name in sorted(self.tools)]
        self._sections = {
            section.name: body
            for section in session.hooks.items(PROMPT)
            if (body := section.text(session) if callable(section.text) else section.text)
        }
        self._digests = {
            name: hashlib.sha256(body.encode()).hexdigest()[:16]
            for name, body in self._sections.items()
        }

    def log_changes(self) -> RequestHeader:
        """The history only grows: a section that has changed is told in a new message."""
        old = self._turn.session.history.header
        if old and old.tools == self._specs and old.sections == self._digests:
            return old
        if old:
            for name in {**old.sections, **self._digests}:
                if old.sections.get(name) != self._digests.get(name):
                    body = self._sections.get(name, "They no longer apply.")
                    update = f"Your instructions on '{name}' have changed.\n\n{body}"
                    self._turn.log(UserMessage(content=text(update), source="prompt"))
        system = old.system if old else "\n\n".join(self._sections.values())
        header = RequestHeader(system=system, sections=self._digests, tools=self._specs)
        self._turn.log(header)
        return header

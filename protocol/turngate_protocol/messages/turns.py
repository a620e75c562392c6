"""Starting and steering a turn, and how it went."""

from typing import Any

from pydantic import Field

from turngate_protocol.base import JsonObject, Wire
from turngate_protocol.content import Content, Usage
from turngate_protocol.events import Reason
from turngate_protocol.messages.common import SessionRef
from turngate_protocol.payloads import ToolCall


class Input(SessionRef):
    input: Content


class StartTurn(Input):
    """`tag` comes back in the turn's first event, which tells a `turn/run` its turn's number."""

    output_schema: JsonObject | None = None
    tag: str | None = Field(default=None, max_length=100)


class Steer(Input):
    turn: int | None = None


class TurnNumber(Wire):
    turn: int


class DeniedCall(ToolCall):
    """`unattended` marks a denial for want of an approver; `rule` would allow that call."""

    reason: str
    unattended: bool = False
    rule: str | None = None


class TurnResult(TurnNumber):
    reason: Reason
    text: str
    usage: Usage
    denied: list[DeniedCall]
    output: Any = None


class ToolOutput(SessionRef):
    call_id: str
    text: str

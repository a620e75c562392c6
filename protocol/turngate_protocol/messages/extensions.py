"""The hooks and tools that a client adds."""

from typing import Literal

from pydantic import Field

from turngate_protocol.base import JsonObject, Wire
from turngate_protocol.content import Chunk, Content, ToolSpec
from turngate_protocol.messages.common import Keyed, MaybeSession, SessionRef, TimeoutMs
from turngate_protocol.payloads import ToolCall


class RegisterHook(MaybeSession):
    id: str = Field(min_length=1)
    event: str
    tools: list[str] | None = Field(default=None, min_length=1)  # none would make a dead gate
    prepend: bool = False
    timeout_ms: TimeoutMs = 60_000
    on_failure: Literal["block", "skip"] = "block"
    subagents: bool | None = None


class HookRef(Wire):
    id: str


class HookRow(Wire):
    """`owner` is a plugin row's id or a client's name."""

    id: str
    event: str
    owner: str
    remote: bool
    tools: list[str] | None = None
    on_failure: Literal["block", "skip"]


class HookList(Wire):
    hooks: list[HookRow]


class HookNext(Keyed):
    payload: JsonObject | None = None


class HookChunks(Keyed):
    chunks: list[Chunk]


class HookNotice(SessionRef):
    id: str
    event: str
    parent_session_id: str | None = None
    payload: JsonObject


class HookInvocation(Keyed, HookNotice):
    pass


class RegisterTool(ToolSpec, MaybeSession):
    timeout_ms: TimeoutMs = 60_000
    reads_argument: str | None = None  # the tool only reads the file that this argument names


class ToolRef(MaybeSession):
    name: str


class ToolInvocation(Keyed, SessionRef):
    call: ToolCall


class ToolReply(Wire):
    content: Content
    is_error: bool = False

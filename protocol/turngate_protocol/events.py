"""Session events: the records of a session's log."""

from typing import ClassVar, Literal

from pydantic import Field

from turngate_protocol.base import JsonObject, Wire
from turngate_protocol.content import Blocks, Chunk, ToolSpec, Usage


class EventData(Wire):
    """The `data` of an event. A plugin subclasses this for an event type of its own."""

    event_type: ClassVar[str]
    turn: int | None = None
    step: int | None = None


class Event(Wire):
    """`time` is in milliseconds since 1970."""

    seq: int
    time: int
    type: str
    data: JsonObject


class Reason(Wire):
    kind: Literal["completed", "aborted", "blocked", "limit", "max-tokens", "error", "interrupted"]
    message: str | None = None


class TurnQueued(EventData):
    """The turn waits behind another. If cancelled there, it gets a `turn/end` but no start."""

    event_type = "turn/queued"
    content: Blocks
    tag: str | None = None


class TurnStart(EventData):
    """The turn begins."""

    event_type = "turn/start"
    tag: str | None = None


class TurnEnd(EventData):
    """The turn's one end."""

    event_type = "turn/end"
    reason: Reason
    usage: Usage


class StepStart(EventData):
    """A step begins: one model reply and its calls."""

    event_type = "step/start"


class StepEnd(EventData):
    """Every call of the step has its result."""

    event_type = "step/end"


class UserMessage(EventData):
    """Input for the model. `source` is `user`, or the hook or plugin that added it."""

    event_type = "user/message"
    content: Blocks
    source: str


class UserUnheard(EventData):
    """A steer whose turn was cut short before its step. It opens the next turn."""

    event_type = "user/unheard"
    content: Blocks


class RequestHeader(EventData):
    """The system prompt and tools from here on. `sections` has a digest of each prompt section."""

    event_type = "request/header"
    system: str
    sections: dict[str, str]
    tools: list[ToolSpec]


class AssistantChunk(EventData):
    """A piece of the reply: a `text-delta`, `reasoning-delta` or `tool-call-delta`."""

    event_type = "assistant/chunk"
    chunk: Chunk


class RequestRetry(EventData):
    """The request failed and will be made again: drop the chunks of this step so far."""

    event_type = "request/retry"
    attempt: int
    delay_ms: int
    message: str


class AssistantMessage(EventData):
    """The whole reply. `source` is `PROVIDER/MODEL`."""

    event_type = "assistant/message"
    content: Blocks
    source: str
    usage: Usage | None = None
    context_window: int | None = None
    replay: JsonObject | None = None


class ToolCalled(EventData):
    """A call enters the pipeline. `title` is one printable line; `path` is the file it names."""

    event_type = "tool/call"
    call_id: str
    name: str
    arguments: JsonObject
    title: str | None = None
    path: str | None = None


class ToolFinished(EventData):
    """A call's one result. `arguments` are those that ran, if they differ from the model's."""

    event_type = "tool/result"
    call_id: str
    is_error: bool
    content: Blocks
    arguments: JsonObject | None = None
    changed_file: str | None = None


class ApprovalAsked(EventData):
    """A call waits for an approval."""

    event_type = "approval/asked"
    call_id: str
    title: str
    reason: str
    rule: str | None = None


class ApprovalDecided(EventData):
    """`by` is a client's or plugin's name. `unattended` is a denial for want of an approver."""

    event_type = "approval/decided"
    call_id: str
    outcome: Literal["allow", "deny", "unattended", "cancelled"]
    by: str | None = None
    remember: Literal["session", "workspace"] | None = None


class HookDecided(EventData):
    """`outcome` is the answer's kind, `rewrote`, `failed` or `timeout`."""

    event_type = "hook/decided"
    hook: str
    event: str
    call_id: str | None = None
    outcome: str
    message: str | None = None
    ms: float


class Title(EventData):
    """The session has a new title."""

    event_type = "session/title"
    title: str


class Notice(EventData):
    """Something that the user should know. The model does not see it."""

    event_type = "session/notice"
    message: str


class Todo(Wire):
    content: str = Field(min_length=1, max_length=1000)
    status: Literal["pending", "in_progress", "completed"]


class Todos(EventData):
    """The model's whole to-do list, in place of the last."""

    event_type = "session/todos"
    todos: list[Todo] = Field(max_length=100)


class SubagentStart(EventData):
    """The call runs a subagent, whose events are in the session `sessionId`: attach to follow."""

    event_type = "subagent/start"
    call_id: str
    session_id: str
    description: str


class Compacted(EventData):
    """The model now sees `summary` in place of the messages before `keepFromSeq`."""

    event_type = "session/compacted"
    summary: str
    keep_from_seq: int


class Rewound(EventData):
    """The history is again what it was after the event `toSeq`."""

    event_type = "session/rewound"
    to_seq: int
    undo: bool = False
    checkpoint: str | None = None  # of the files that it restored


EVENTS: dict[str, type[EventData]] = {kind.event_type: kind for kind in EventData.__subclasses__()}

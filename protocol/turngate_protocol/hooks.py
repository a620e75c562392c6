"""The table of hook events. Each key serves local plugins and remote clients alike."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from turngate_protocol import payloads as p
from turngate_protocol.content import Chunk, Finish, ReasoningDelta, TextDelta, ToolCallDelta
from turngate_protocol.events import Event

P = TypeVar("P")
A = TypeVar("A")
P_contra = TypeVar("P_contra", contravariant=True)
A_co = TypeVar("A_co", covariant=True)


class Next(Protocol[P_contra, A_co]):
    """Runs the layers further in, on the same payload or a changed copy."""

    async def __call__(self, payload: P_contra = ..., /) -> A_co: ...


class NextStream(Protocol[P_contra, A_co]):
    def __call__(self, payload: P_contra = ..., /) -> AsyncIterator[A_co]: ...


@dataclass(frozen=True, eq=False)
class Hook(Generic[P, A]):
    mode: ClassVar[str]
    name: str
    payload: type[P]
    answers: tuple[type[A], ...] = ()
    no_objection: type[A] | None = None  # the answer that decides nothing
    changeable: tuple[str, ...] = ()  # the payload's fields that `next` may change
    subagents: bool = True  # whether handlers hear of subagents without opting in


class Emit(Hook[P, None]):
    """In order, not awaited; a failing listener harms nobody."""

    mode = "emit"


class Parallel(Hook[P, A]):
    """Together, all awaited; every answer counts."""

    mode = "parallel"


class Serial(Hook[P, A]):
    """One at a time; the first decision counts."""

    mode = "serial"


class Bail(Hook[P, A]):
    """`Serial` for plain functions."""

    mode = "bail"


class Waterfall(Hook[P, A]):
    """An onion around a default; the outermost answer counts."""

    mode = "waterfall"


class Stream(Hook[P, A]):
    """A waterfall whose answer is a stream of `A`."""

    mode = "waterfall"


PRE_STEP = Waterfall[p.PreStep, p.Enter | p.Reject](
    "agent/pre-step", p.PreStep, (p.Enter, p.Reject), changeable=("messages",)
)
REQUEST = Waterfall[p.Step, p.RequestConfig]("agent/request", p.Step, (p.RequestConfig,))
STREAM = Stream[p.ModelRequest, Chunk](
    "llm/stream", p.ModelRequest, (TextDelta, ReasoningDelta, ToolCallDelta, Finish)
)
REQUEST_ERROR = Waterfall[p.RequestError, p.Retry | p.Fail](
    "agent/request-error", p.RequestError, (p.Retry, p.Fail)
)
PRE_EXECUTE = Waterfall[p.ToolCall, p.Decision](
    "tools/pre-execute", p.ToolCall, (p.Allow, p.Deny, p.Ask), changeable=("arguments",)
)
GUARD = Parallel[p.ToolCall, p.Deny | p.Ask | p.Pass](
    "tools/guard", p.ToolCall, (p.Deny, p.Ask, p.Pass), no_objection=p.Pass
)
EXECUTE = Waterfall[p.ToolCall, p.Result]("tools/execute", p.ToolCall, (p.Result,))
POST_EXECUTE = Waterfall[p.FinishedCall, p.Accept | p.Withhold](
    "tools/post-execute", p.FinishedCall, (p.Accept, p.Withhold)
)
TURN_STOPPING = Serial[p.TurnStopping, p.Continue | p.Fail | p.Stop](
    "agent/turn-stopping",
    p.TurnStopping,
    (p.Continue, p.Fail, p.Stop),
    no_objection=p.Stop,
    subagents=False,
)
TOOL_RESULT = Emit("tools/result", p.FinishedCall)
SESSION_EVENT = Emit("session/event", Event)
STATUS = Emit("agent/status", p.StatusChange)

_ALL: tuple[Hook[Any, Any], ...] = (
    PRE_STEP,
    REQUEST,
    STREAM,
    REQUEST_ERROR,
    PRE_EXECUTE,
    GUARD,
    EXECUTE,
    POST_EXECUTE,
    TURN_STOPPING,
    TOOL_RESULT,
    SESSION_EVENT,
    STATUS,
)
HOOKS = {hook.name: hook for hook in _ALL}

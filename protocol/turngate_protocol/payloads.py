"""What hook handlers are given, and what they answer."""

from typing import Any, Literal

from pydantic import Field

from turngate_protocol.base import JsonObject, Wire
from turngate_protocol.content import Content, Message, ModelSettings, ToolSpec

Status = Literal["idle", "running", "waiting"]


class Answer(Wire):
    """A handler's answer. Its first field may be positional, as in `Deny("No.")`."""

    def __init__(self, /, *values: Any, **fields: Any) -> None:
        names = list(type(self).model_fields)[: len(values)]
        super().__init__(**dict(zip(names, values, strict=True)), **fields)


class Step(Wire):
    turn: int
    step: int


class PreStep(Step):
    messages: list[Message]


class Enter(Answer):
    messages: list[Message] = Field(kw_only=False)
    kind: Literal["enter"] = "enter"


class Reject(Answer):
    reason: str = Field(kw_only=False)
    kind: Literal["reject"] = "reject"


class RequestConfig(ModelSettings):
    kind: Literal["config"] = "config"


class ModelRequest(ModelSettings):
    purpose: Literal["turn", "title", "compaction"]
    system: str
    messages: list[Message]
    tools: list[ToolSpec] = Field(default_factory=list)


class Done(Answer):
    """A client that stands in for the model has sent its last chunk."""

    kind: Literal["done"] = "done"


class Failure(Wire):
    """Why a model request failed. Only a `transient` one is worth repeating as it is."""

    kind: Literal["transient", "overflow", "fatal"]
    message: str
    status: int | None = None
    retry_after_ms: int | None = None


class RequestError(Wire):
    failure: Failure
    attempt: int


class Retry(Answer):
    delay_ms: int = Field(default=0, ge=0, le=3_600_000, kw_only=False)
    kind: Literal["retry"] = "retry"


class Fail(Answer):
    reason: str | None = Field(default=None, kw_only=False)
    kind: Literal["fail"] = "fail"


class ToolCall(Wire):
    call_id: str
    name: str
    arguments: JsonObject


class Allow(Answer):
    kind: Literal["allow"] = "allow"


class Deny(Answer):
    reason: str = Field(kw_only=False)
    kind: Literal["deny"] = "deny"


class Ask(Answer):
    reason: str | None = Field(default=None, kw_only=False)
    kind: Literal["ask"] = "ask"


class Pass(Answer):
    kind: Literal["pass"] = "pass"


Decision = Allow | Deny | Ask


class Result(Answer):
    content: Content = Field(kw_only=False)
    is_error: bool = False
    kind: Literal["result"] = "result"


class FinishedCall(ToolCall):
    result: Result


class Accept(Answer):
    """`value` replaces the result's content; `context` is one more message for the model."""

    value: Content | None = Field(default=None, kw_only=False)
    context: Content | None = None
    kind: Literal["accept"] = "accept"


class Withhold(Answer):
    """The model gets `feedback`, as an error, in place of the result."""

    feedback: str = Field(kw_only=False)
    kind: Literal["block"] = "block"


class TurnStopping(Wire):
    """`unsavedFiles` are the changed files whose new text is only in an editor's buffer."""

    turn: int
    text: str
    changed_files: list[str]
    unsaved_files: list[str] = Field(default_factory=list)
    continuations: int


class Continue(Answer):
    message: str = Field(min_length=1, kw_only=False)
    kind: Literal["continue"] = "continue"


class Stop(Answer):
    kind: Literal["stop"] = "stop"


class StatusChange(Wire):
    status: Status


class Delegate(Answer):
    """A remote handler's one-trip `next`."""

    payload: JsonObject | None = None
    kind: Literal["next"] = "next"

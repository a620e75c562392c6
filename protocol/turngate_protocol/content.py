"""What people and models say: blocks, messages, and the chunks of a model's stream."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field
from pydantic.functional_validators import AfterValidator

from turngate_protocol.base import JsonObject, Wire, freeze


class TextBlock(Wire):
    type: Literal["text"] = "text"
    text: str


class ImageBlock(Wire):
    """Sent with base64 `data`. Events carry only its `hash`, for `session/image`."""

    type: Literal["image"] = "image"
    media_type: Literal["image/png", "image/jpeg", "image/gif", "image/webp"]
    data: str | None = None
    hash: str | None = None


class FileBlock(Wire):
    """A reference to a file, or to a range of its lines (from 1, inclusive)."""

    type: Literal["file"] = "file"
    path: str
    start_line: int | None = Field(default=None, ge=1)
    end_line: int | None = Field(default=None, ge=1)


class ReasoningBlock(Wire):
    type: Literal["reasoning"] = "reasoning"
    text: str


class ToolCallBlock(Wire):
    """`malformed` holds the model's text when that was not a JSON object."""

    type: Literal["tool-call"] = "tool-call"
    call_id: str
    name: str
    arguments: JsonObject
    malformed: str | None = None


def _text_as_blocks(value: object) -> object:
    return [TextBlock(text=value)] if isinstance(value, str) else value


InputBlock = Annotated[TextBlock | ImageBlock | FileBlock, Field(discriminator="type")]
Block = Annotated[
    TextBlock | ImageBlock | FileBlock | ReasoningBlock | ToolCallBlock, Field(discriminator="type")
]
Blocks = Annotated[list[Block], AfterValidator(freeze)]
# Blocks that a client or tool supplies; a string stands for one text block.
Content = Annotated[
    list[Block],
    BeforeValidator(_text_as_blocks, json_schema_input_type=str | list[InputBlock]),
    AfterValidator(freeze),
]


def text(value: str) -> list[Block]:
    return [TextBlock(text=value)]


def text_of(blocks: list[Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, TextBlock))


class Message(Wire):
    """One entry of the history that a model sees.

    `source` is `user`, the hook or plugin that added it, or `PROVIDER/MODEL`. `replay` is that
    model's opaque data, such as signatures; `stale` says that what came before it has changed
    since (a compaction, or other tools).
    """

    role: Literal["user", "assistant", "tool"] = "user"
    content: Content
    source: str = "user"
    call_id: str | None = None
    is_error: bool | None = None
    replay: JsonObject | None = None
    stale: bool | None = None


class Usage(Wire):
    """Token counts. `inputTokens` includes the cached ones, `outputTokens` the reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
        )


class TextDelta(Wire):
    type: Literal["text-delta"] = "text-delta"
    text: str


class ReasoningDelta(Wire):
    type: Literal["reasoning-delta"] = "reasoning-delta"
    text: str


class ToolCallDelta(Wire):
    """A piece of the call numbered `index`; the pieces of `arguments` join to JSON."""

    type: Literal["tool-call-delta"] = "tool-call-delta"
    index: int = 0
    call_id: str | None = None
    name: str | None = None
    arguments: str = ""


class Finish(Wire):
    """The last chunk. No call runs after `max-tokens`."""

    type: Literal["finish"] = "finish"
    reason: Literal["stop", "max-tokens"] = "stop"
    usage: Usage | None = None
    replay: JsonObject | None = None


Chunk = Annotated[TextDelta | ReasoningDelta | ToolCallDelta | Finish, Field(discriminator="type")]


class ToolSpec(Wire):
    name: str = Field(pattern=r"^[a-zA-Z0-9_-]{1,64}$")
    description: str = ""
    input_schema: JsonObject


class ModelSettings(Wire):
    provider: str
    model: str
    max_tokens: int | None = Field(default=None, gt=0)
    temperature: float | None = None
    effort: str | None = None


class FileDiff(Wire):
    """A file's text before and after. The side on which it does not exist is empty."""

    path: str
    old_text: str
    new_text: str
    status: Literal["added", "modified", "deleted"]

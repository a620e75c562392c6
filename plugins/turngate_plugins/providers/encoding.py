"""What the request encoders of all model APIs share."""

import hashlib
import re
from collections.abc import Callable, Hashable

import orjson

from turngate.api import (
    Block,
    ImageBlock,
    Message,
    ModelRequest,
    TextBlock,
    ToolSpec,
    current_session,
)
from turngate_protocol.base import Json
from turngate_protocol.content import FileBlock

_PLAIN_ID = re.compile("[a-zA-Z0-9_-]{1,64}")


def source_of(request: ModelRequest) -> str:
    """The `source` of the messages that this request's model wrote."""
    return f"{request.provider}/{request.model}"


def words(block: Block) -> str:
    """The text of a block. A file is only mentioned: the model can read it if it may."""
    if isinstance(block, FileBlock):
        lines = f", lines {block.start_line or 1}-{block.end_line or 'end'}"
        return f"[File: {block.path}{lines if block.start_line or block.end_line else ''}]"
    return block.text if isinstance(block, TextBlock) else ""


def all_words(blocks: list[Block]) -> str:
    return "\n".join(filter(None, map(words, blocks)))


def parts(blocks: list[Block], text_type: str, image: Callable[[ImageBlock], Json]) -> list[Json]:
    return [
        image(block) if isinstance(block, ImageBlock) else {"type": text_type, "text": words(block)}
        for block in blocks
        if isinstance(block, ImageBlock) or words(block).strip()
    ]


def text_or_parts(
    blocks: list[Block], text_type: str, image: Callable[[ImageBlock], Json]
) -> str | list[Json]:
    """Plain text where that will do, as it is the one form that every server takes."""
    return parts(blocks, text_type, image) if ImageBlock in map(type, blocks) else all_words(blocks)


def data_url(image: ImageBlock) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def plain_id(call_id: str | None) -> str:
    """Another server may have made the id, in a form that this one refuses."""
    if call_id and _PLAIN_ID.fullmatch(call_id):
        return call_id
    return "call_" + hashlib.sha256(str(call_id).encode()).hexdigest()[:24]


def members(value: Json | list[Json]) -> bytes:
    """JSON without its outer brackets, to be joined with more."""
    return orjson.dumps(value)[1:-1]


class Encoded:
    """A session's last request, so that the next one encodes only what is new."""

    def __init__(self) -> None:
        self._format: Hashable = None
        self._messages: list[Message] = []
        self._history = bytearray()
        self._header: tuple[str, list[ToolSpec]] | None = None
        self._header_bytes = b""

    @classmethod
    def of(cls, request: ModelRequest, format: Hashable) -> "Encoded":
        """`format` stands for all else that the bytes depend on."""
        if request.purpose != "turn":
            return cls()  # a side call must not displace the conversation
        kept = current_session().state(cls)
        if kept._format != format:
            kept._format, kept._messages, kept._header = format, [], None
        return kept

    def header(self, request: ModelRequest, encode: Callable[[ModelRequest], bytes]) -> bytes:
        """What `encode` makes of the system prompt and tools."""
        if (header := (request.system, request.tools)) != self._header:
            self._header_bytes, self._header = encode(request), header
        return self._header_bytes

    def history(
        self, messages: list[Message], encode: Callable[[list[Message]], list[Json]]
    ) -> bytearray:
        """The members of a JSON list. `encode` never gets only a part of a run of tool results."""
        known = len(self._messages)
        new = messages[known:]
        splits_run = known and new and new[0].role == self._messages[-1].role == "tool"
        # Lists compare their items by identity first, so this is nearly free.
        if not known or splits_run or messages[:known] != self._messages:
            self._messages, self._history, new = [], bytearray(), messages
        if encoded := members(encode(new)):
            self._history += b"," + encoded if self._history else encoded
        self._messages += new
        return self._history

"""What the request encoders of all model APIs share."""

from collections.abc import Callable, Hashable

import orjson

from turngate.api import Block, Message, ModelRequest, TextBlock, ToolSpec, current_session
from turngate_protocol.base import Json
from turngate_protocol.content import FileBlock


def words(block: Block) -> str:
    """The text of a block. A file is only mentioned: the model can read it if it may."""
    if isinstance(block, FileBlock):
        lines = f", lines {block.start_line or 1}-{block.end_line or 'end'}"
        return f"[File: {block.path}{lines if block.start_line or block.end_line else ''}]"
    return block.text if isinstance(block, TextBlock) else ""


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

"""Joins the chunks of a stream into the blocks of one message."""

import uuid
from collections.abc import Container
from dataclasses import dataclass, field

import orjson

from turngate_protocol.content import (
    Block,
    Chunk,
    Finish,
    ReasoningBlock,
    ReasoningDelta,
    TextBlock,
    TextDelta,
    ToolCallBlock,
    ToolCallDelta,
)


@dataclass
class Reply:
    finish: Finish = field(default_factory=Finish)
    _text: list[str] = field(default_factory=list)
    _reasoning: list[str] = field(default_factory=list)
    _calls: dict[int, list[ToolCallDelta]] = field(default_factory=dict)

    def add(self, chunk: Chunk) -> None:
        if isinstance(chunk, TextDelta):
            self._text.append(chunk.text)
        elif isinstance(chunk, ReasoningDelta):
            self._reasoning.append(chunk.text)
        elif isinstance(chunk, ToolCallDelta):
            self._calls.setdefault(chunk.index, []).append(chunk)
        else:
            self.finish = chunk

    @property
    def text(self) -> str:
        return "".join(self._text)

    def prose(self) -> list[Block]:
        blocks = [ReasoningBlock(text="".join(self._reasoning)), TextBlock(text=self.text)]
        return [block for block in blocks if block.text]  # type: ignore[attr-defined,misc]

    def calls(self, used_ids: Container[str]) -> list[ToolCallBlock]:
        """A missing or repeated id is replaced. A reply that was cut off has no calls."""
        calls: dict[str, ToolCallBlock] = {}
        for pieces in self._calls.values() if self.finish.reason == "stop" else ():
            call_id = next((piece.call_id for piece in pieces if piece.call_id), None)
            if call_id is None or call_id in used_ids or call_id in calls:
                call_id = f"call_{uuid.uuid4().hex[:16]}"
            name = next((piece.name for piece in pieces if piece.name), "unnamed")
            calls[call_id] = _call(call_id, name, "".join(piece.arguments for piece in pieces))
        return list(calls.values())


def _call(call_id: str, name: str, arguments: str) -> ToolCallBlock:
    try:
        parsed = orjson.loads(arguments) if arguments.strip() else None
        return ToolCallBlock(call_id=call_id, name=name, arguments={} if parsed is None else parsed)
    except ValueError:
        return ToolCallBlock(call_id=call_id, name=name, arguments={}, malformed=arguments)

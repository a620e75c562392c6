"""The order of a reply's parts, for the APIs that want a reply back as they wrote it.

The log holds a reply as one reasoning, one text and its calls. Its `replay` adds each part's size
and opaque data, but none of its words: what a stream handler took out is neither kept nor sent.
"""

import zlib
from dataclasses import dataclass, field
from typing import Literal

from turngate.api import Message, TextBlock
from turngate_plugins.providers.decoding import Decoder
from turngate_plugins.providers.encoding import all_words
from turngate_protocol.base import Json
from turngate_protocol.content import ReasoningBlock, ToolCallBlock

Kind = Literal["reasoning", "text", "call"]
Piece = tuple[ReasoningBlock | TextBlock | ToolCallBlock, Json]


@dataclass
class Part:
    kind: Kind
    number: int
    size: int = 0
    data: Json = field(default_factory=dict)


class LayoutDecoder(Decoder):
    def __init__(self) -> None:
        super().__init__()
        self._parts: list[Part] = []
        self._said: dict[str, list[str]] = {"reasoning": [], "text": []}

    def _begin(self, kind: Kind, call_id: str | None = None, name: str | None = None) -> Part:
        self._parts.append(part := Part(kind, len(self._parts)))
        if kind == "call":
            function = {"name": name or "unnamed"}
            self._calls.add({"index": part.number, "id": call_id, "function": function})
        return part

    def _extend(self, part: Part, text: str | None) -> None:
        if not text:
            return
        part.size += len(text)
        if part.kind == "call":
            self._calls.add({"index": part.number, "function": {"arguments": text}})
        else:
            (self._text if part.kind == "text" else self._reasoning).append(text)
            self._said[part.kind].append(text)

    def _layout(self) -> Json | None:
        if not any(part.data for part in self._parts):
            return None
        parts = [{"kind": part.kind, "size": part.size, "data": part.data} for part in self._parts]
        sums = {kind: _checksum("".join(said)) for kind, said in self._said.items()}
        return {"parts": parts, "checksums": sums}


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def pieces(message: Message, *, own: bool, reasoning: bool) -> list[Piece]:
    """A reply's blocks, each with its opaque data. `own` says that the model being asked wrote it.

    Reasoning that a handler changed no longer fits its signature, and is left out.
    """
    replay = (message.replay or {}) if own else {}
    said = {
        "text": all_words(message.content),
        "reasoning": "".join(b.text for b in message.content if isinstance(b, ReasoningBlock)),
    }
    unchanged = {
        k for k, value in replay.get("checksums", {}).items() if _checksum(said[k]) == value
    }
    calls = (block for block in message.content if isinstance(block, ToolCallBlock))
    parts = replay.get("parts", [])
    if not any(part["kind"] == "text" for part in parts):
        at = next((at for at, part in enumerate(parts) if part["kind"] == "call"), len(parts))
        parts = [*parts[:at], {"kind": "text", "size": 0, "data": {}}, *parts[at:]]

    found: list[Piece] = []
    used = dict.fromkeys(said, 0)
    for part in parts:
        kind, data = part["kind"], part["data"]
        if kind == "call":
            if call := next(calls, None):
                found.append((call, data))
            continue
        end = used[kind] + part["size"] if kind in unchanged else len(said[kind])
        text, used[kind] = said[kind][used[kind] : end], end
        if kind == "text" and text.strip():
            found.append((TextBlock(text=text), data))
        elif kind == "reasoning" and reasoning and data and kind in unchanged:
            found.append((ReasoningBlock(text=text), data))
    found += [(call, {}) for call in calls]
    while found and isinstance(found[-1][0], ReasoningBlock):
        found.pop()  # servers refuse reasoning that led to nothing
    return found

"""Decodes the events of an Anthropic Messages stream."""

import orjson

from turngate.api import Finish, Usage
from turngate_plugins.providers.decoding import FILTERED
from turngate_plugins.providers.failures import TOO_LONG, failed
from turngate_plugins.providers.layout import LayoutDecoder, Part
from turngate_protocol.base import Json

_PIECE_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "input_json_delta": "partial_json",
}


class MessagesDecoder(LayoutDecoder):
    api = "Messages"

    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int | None, Part | None] = {}  # by index, as blocks may overlap
        self._inputs: list[tuple[Part, Json]] = []  # of calls that came whole
        self._counts: dict[str, int] = {}
        self._stop: Json = {}

    def _read(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                if part := self._blocks[event.get("index")]:
                    self._read_delta(part, event["delta"])
            case "content_block_start":
                part = self._start(event["content_block"])
                self._blocks[event.get("index")] = self._blocks[None] = part
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._count(event.get("usage"))
                if event["delta"].get("stop_reason") and not self.complete:
                    self._stop = event["delta"]
                    self._end()
            case "message_stop":
                self._end()
                self.done = True

    def _start(self, block: Json) -> Part | None:
        match block["type"]:
            case "text":
                self._extend(part := self._begin("text"), block.get("text"))
            case "thinking":
                self._extend(part := self._begin("reasoning"), block.get("thinking"))
                part.data["signature"] = block.get("signature") or ""
            case "redacted_thinking":
                part = self._begin("reasoning")
                part.data["redacted"] = block["data"]
            case "tool_use":
                part = self._begin("call", block.get("id"), block.get("name"))
                if block.get("input"):
                    self._inputs.append((part, block["input"]))
            case _:
                return None
        return part

    def _read_delta(self, part: Part, delta: Json) -> None:
        if field := _PIECE_FIELDS.get(delta["type"]):
            self._extend(part, delta.get(field))
        elif delta["type"] == "signature_delta":
            part.data["signature"] = delta["signature"]

    def _end(self) -> None:
        self.complete = True
        for part, arguments in self._inputs:
            if not part.size:
                self._extend(part, orjson.dumps(arguments).decode())

    def _count(self, usage: Json | None) -> None:
        """Counts are totals so far, and `input_tokens` leaves out all that touched the cache."""
        if usage:
            self._counts |= {name: count for name, count in usage.items() if type(count) is int}
            count = self._counts.get
            cached = count("cache_read_input_tokens", 0)
            uncached = count("input_tokens", 0) + count("cache_creation_input_tokens", 0)
            self._usage = Usage(
                input_tokens=cached + uncached,
                output_tokens=count("output_tokens", 0),
                cached_tokens=cached,
            )

    def _finish(self) -> Finish:
        match reason := self._stop.get("stop_reason"):
            case "refusal":
                raise failed("fatal", FILTERED)
            case "model_context_window_exceeded":
                raise failed("overflow", TOO_LONG)
            case "schema_enforcement_failed":
                raise failed("transient", f"The model's server gave up in mid-reply ({reason}).")
        return Finish(
            reason="max-tokens" if reason == "max_tokens" else "stop",
            usage=self._usage,
            replay=self._layout(),
        )

"""Decodes the events of a Chat Completions stream."""

from typing import Any

from turngate.api import Finish, Usage
from turngate_plugins.providers.decoding import FILTERED, Decoder
from turngate_plugins.providers.failures import Refusal, failed
from turngate_protocol.base import Json

# The kinds of `reasoning_details` that come in pieces, and the field that holds the piece.
_PIECEWISE = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ChatDecoder(Decoder):
    api = "Chat Completions"

    def __init__(self) -> None:
        super().__init__()
        self._reason: str | None = None
        self._replay: Json = {}
        self._details: list[list[Json]] = []  # each as its pieces

    def _finish(self) -> Finish:
        if self._reason in ("error", "insufficient_system_resource"):
            raise failed("transient", f"The model's server gave up in mid-reply ({self._reason}).")
        if self._reason == "content_filter":
            raise failed("fatal", FILTERED)
        if self._details:
            self._replay["details"] = [_join_detail(pieces) for pieces in self._details]
        if any(extras := [call.extra for call in self._calls.calls]):
            self._replay["callExtras"] = extras  # by position, as ids may be replaced
        reason: Any = "max-tokens" if self._reason in ("length", "max_tokens") else "stop"
        return Finish(reason=reason, usage=self._usage, replay=self._replay or None)

    def _read_marker(self, data: bytes) -> None:
        if data == b"[DONE]":
            self.complete = self.done = True

    def _read(self, event: Json) -> None:
        if usage := event.get("usage"):
            self._usage = _usage(usage)
        if choices := event.get("choices"):
            choice = choices[0]
            if delta := choice.get("delta"):
                if text := delta.get("content"):
                    self._text.append(text)
                if not text or len(delta) > 1:
                    self._read_rest(delta)
            if reason := choice.get("finish_reason"):
                if choice.get("error"):
                    raise Refusal(choice)
                if self._reason in (None, "stop", "tool_calls"):  # a bad end is never revoked
                    self._reason = reason
                self.complete = True

    def _read_rest(self, delta: Json) -> None:
        if refusal := delta.get("refusal"):
            self._text.append(refusal)
        for field in ("reasoning_content", "reasoning"):
            if thought := delta.get(field):
                self._reasoning.append(thought)
                self._replay["reasoningField"] = field
                break  # some servers send both
        for fragment in delta.get("tool_calls") or ():
            self._calls.add(fragment)
        for piece in delta.get("reasoning_details") or ():
            self._add_detail(piece)
        if extra := delta.get("extra_content"):
            self._replay["extra"] = extra

    def _add_detail(self, piece: Json) -> None:
        last = self._details[-1][-1] if self._details else {}
        kind = piece.get("type")
        if kind in _PIECEWISE and kind == last.get("type") and not last.get("signature"):
            self._details[-1].append(piece)
        else:
            self._details.append([piece])


def _join_detail(pieces: list[Json]) -> Json:
    if len(pieces) == 1:
        return pieces[0]
    joined = pieces[0] | {key: value for piece in pieces for key, value in piece.items() if value}
    field = _PIECEWISE[joined["type"]]
    return joined | {field: "".join(str(piece.get(field) or "") for piece in pieces)}


def _usage(usage: Json) -> Usage:
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    return Usage(
        input_tokens=usage.get("prompt_tokens") or 0,
        output_tokens=usage.get("completion_tokens") or 0,
        cached_tokens=cached or usage.get("prompt_cache_hit_tokens") or 0,
    )

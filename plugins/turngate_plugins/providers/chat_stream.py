"""Decodes the events of a Chat Completions stream. It does no I/O."""

from typing import Any

import orjson

from turngate.api import Chunk, Finish, ReasoningDelta, TextDelta, Usage
from turngate_plugins.providers.chat_calls import CallAssembler
from turngate_plugins.providers.failures import Refusal, failed
from turngate_protocol.base import Json

# The kinds of `reasoning_details` that come in pieces, and the field that holds the piece.
_PIECEWISE = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ChatDecoder:
    def __init__(self) -> None:
        self.complete = self.done = False
        self._calls = CallAssembler()
        self._reasoning: list[str] = []
        self._text: list[str] = []
        self._reason: str | None = None
        self._usage: Usage | None = None
        self._replay: Json = {}
        self._details: list[list[Json]] = []  # each as its pieces

    def feed(self, events: list[bytes]) -> list[Chunk]:
        """The events of one read become at most one chunk of each kind, and one for each call."""
        if self.done or not events:
            return []
        try:
            self._read(events)
            chunks: list[Chunk] = []
            if self._reasoning:
                chunks.append(ReasoningDelta(text="".join(self._reasoning)))
            if self._text:
                chunks.append(TextDelta(text="".join(self._text)))
            self._reasoning, self._text = [], []
            return [*chunks, *self._calls.take()]
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            message = "The model's server sent an event that is not in Chat Completions format."
            raise failed("fatal", message) from error

    def finish(self) -> Finish:
        if not self.complete:
            raise failed("transient", "The model's stream ended before its reply was complete.")
        if self._reason in ("error", "insufficient_system_resource"):
            raise failed("transient", f"The model's server gave up in mid-reply ({self._reason}).")
        if self._reason == "content_filter":
            raise failed("fatal", "The provider's content filter stopped the reply.")
        if self._details:
            self._replay["details"] = [_join_detail(pieces) for pieces in self._details]
        if any(extras := [call.extra for call in self._calls.calls]):
            self._replay["callExtras"] = extras  # by position, as ids may be replaced
        reason: Any = "max-tokens" if self._reason in ("length", "max_tokens") else "stop"
        return Finish(reason=reason, usage=self._usage, replay=self._replay or None)

    def _read(self, events: list[bytes]) -> None:
        for data in events:
            try:
                event = orjson.loads(data)
            except ValueError:
                if data.strip() == b"[DONE]":
                    self.complete = self.done = True
                    return
                if data.lstrip().startswith(b"{") and not self.complete:
                    raise failed("transient", "The model's stream held a broken event.") from None
                continue  # a keep-alive
            if type(event) is not dict:
                continue
            if event.get("error") or event.get("object") == "error":
                raise Refusal(event)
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

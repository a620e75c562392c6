"""Decodes the events of an OpenAI Responses stream."""

from turngate.api import Finish, Usage
from turngate_plugins.providers.decoding import FILTERED
from turngate_plugins.providers.failures import Refusal, failed
from turngate_plugins.providers.layout import Kind, LayoutDecoder, Part
from turngate_protocol.base import Json

BREAK = "\n\n"  # between two messages or summaries, which are shown as one text

_ITEMS: dict[str, Kind] = {"message": "text", "reasoning": "reasoning", "function_call": "call"}
_DELTAS: dict[str | None, Kind] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.function_call_arguments.delta": "call",
}


class ResponsesDecoder(LayoutDecoder):
    api = "Responses"

    def __init__(self, max_tokens: int | None = None) -> None:
        super().__init__()
        self._max_tokens = max_tokens
        self._open: dict[tuple[Kind, int | str | None], Part] = {}
        self._cut_off: str | None = None

    def _read(self, event: Json) -> None:
        index = event.get("output_index")
        if kind := _DELTAS.get(name := event.get("type")):
            part = self._find(kind, index, event.get("item_id"))
            if part or kind != "call":  # a call that was not announced comes whole at its end
                self._say(part or self._start(kind, index, event.get("item_id")), event["delta"])
        elif name in ("response.output_item.added", "response.output_item.done"):
            self._read_item(event["item"], index, whole=name.endswith("done"))
        elif name == "response.reasoning_summary_part.added":
            if (part := self._find("reasoning", index, event.get("item_id"))) and part.size:
                self._extend(part, BREAK)
        elif name in ("response.completed", "response.incomplete"):
            self._end(event["response"], cut_off=name.endswith("incomplete"))
        elif name == "response.failed":
            raise Refusal(event["response"].get("error"))

    def _find(self, kind: Kind, index: int | None, item_id: str | None) -> Part | None:
        """Servers leave out the index, the id or both."""
        if index is not None and (part := self._open.get((kind, index))):
            return part
        return self._open.get((kind, item_id)) if item_id or index is None else None

    def _start(self, kind: Kind, index: int | None, item_id: str | None, **call: str) -> Part:
        part = self._begin(kind, **call)
        self._open |= {(kind, key): part for key in (index, item_id, None)}
        return part

    def _say(self, part: Part, text: str) -> None:
        if text and not part.size and self._said.get(part.kind):
            self._extend(part, BREAK)
        self._extend(part, text)

    def _read_item(self, item: Json, index: int | None, whole: bool) -> None:
        if not (kind := _ITEMS.get(item["type"])):
            return
        item_id = item.get("id") or item.get("call_id")
        part = self._find(kind, index, item_id) if whole else None
        if part is None:
            call = {field: item[field] for field in ("call_id", "name") if item.get(field)}
            part = self._start(kind, index, item_id, **call)
        if not whole:
            return
        if kind == "call":
            self._extend(part, (item.get("arguments") or "")[part.size :])
        elif not part.size:
            content = item.get("summary") or item.get("content") or ()
            texts = [each.get("text") or each.get("refusal") or "" for each in content]
            self._say(part, ("" if kind == "text" else BREAK).join(texts))
        if item.get("status") == "incomplete":
            self._cut_off = "max_output_tokens"
        # Nothing is stored on the server, so reasoning without its content could not be found.
        if kind != "reasoning" or item.get("encrypted_content"):
            part.data = {
                key: item[key] for key in ("id", "encrypted_content", "phase") if item.get(key)
            }

    def _end(self, response: Json, cut_off: bool) -> None:
        if not self._parts:
            for index, item in enumerate(response.get("output") or ()):
                self._read_item(item, index, whole=True)
        if usage := response.get("usage"):
            self._usage = Usage(
                input_tokens=usage.get("input_tokens") or 0,
                output_tokens=usage.get("output_tokens") or 0,
                cached_tokens=(usage.get("input_tokens_details") or {}).get("cached_tokens") or 0,
            )
            # llama-server calls a reply complete even when the limit ended it.
            if self._max_tokens and self._usage.output_tokens >= self._max_tokens:
                cut_off = True
        if cut_off or response.get("status") == "incomplete":
            details = response.get("incomplete_details") or {}
            self._cut_off = details.get("reason") or "max_output_tokens"
        self.complete = self.done = True

    def _finish(self) -> Finish:
        if self._cut_off == "content_filter":
            raise failed("fatal", FILTERED)

        return Finish(
            reason="max-tokens" if self._cut_off else "stop",
            usage=self._usage,
            replay=self._layout(),
        )

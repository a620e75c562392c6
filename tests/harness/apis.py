"""Streams of the Messages and Responses APIs, and a server that is strict about all three APIs.

A reply is a list of blocks: a string of text, a `Thought` or a `Call`.
"""

import json
import re
from typing import NamedTuple

from harness.model import Model, Raw, say, sse


class Thought(NamedTuple):
    text: str
    signature: str


class Call(NamedTuple):
    id: str | None
    name: str = "glob"
    arguments: str = '{"pattern":"*"}'


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _messages_block(block):
    if isinstance(block, Call):
        deltas = [{"type": "input_json_delta", "partial_json": h} for h in halves(block.arguments)]
        return {"type": "tool_use", "id": block.id, "name": block.name, "input": {}}, deltas
    if isinstance(block, str):
        deltas = [{"type": "text_delta", "text": half} for half in halves(block)]
        return {"type": "text", "text": ""}, deltas
    if not block.text:
        return {"type": "redacted_thinking", "data": block.signature}, []
    deltas = [{"type": "thinking_delta", "thinking": half} for half in halves(block.text)]
    signature = {"type": "signature_delta", "signature": block.signature}
    return {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signature]


def messages_events(*blocks, end="stop"):
    usage = {"input_tokens": 2, "cache_creation_input_tokens": 3, "cache_read_input_tokens": 4}
    events = [{"type": "message_start", "message": {"usage": usage | {"output_tokens": 1}}}]
    for index, (start, deltas) in enumerate(map(_messages_block, blocks)):
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            *[{"type": "content_block_delta", "index": index, "delta": d} for d in deltas],
            {"type": "content_block_stop", "index": index},
        ]
    if end is None:
        return events
    reason = {"stop": "end_turn", "limit": "max_tokens", "filter": "refusal"}[end]
    usage = {"input_tokens": None, "output_tokens": 3}
    last = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    return [*events, last, {"type": "message_stop"}]


def _responses_item(block, index):
    """The item as it starts, what it gains by its end, the name of its deltas, and their text."""
    if isinstance(block, Call):
        item = {
            "type": "function_call",
            "id": f"fc_{index}",
            "call_id": block.id,
            "name": block.name,
        }
        return item, {"arguments": block.arguments}, "function_call_arguments", block.arguments
    if isinstance(block, str):
        item = {"type": "message", "id": f"msg_{index}", "role": "assistant", "phase": "commentary"}
        content = [{"type": "output_text", "text": block, "annotations": []}]
        return item, {"content": content, "status": "completed"}, "output_text", block
    item = {"type": "reasoning", "id": f"rs_{index}", "encrypted_content": "unfinished"}
    summary = [{"type": "summary_text", "text": block.text}] if block.text else []
    rest = {"summary": summary, "encrypted_content": block.signature}
    return item, rest, "reasoning_summary_text", block.text


def responses_events(*blocks, end="stop"):
    events = [{"type": "response.created", "response": {"error": None}}]
    for index, block in enumerate(blocks):
        item, rest, name, text = _responses_item(block, index)
        delta = {"type": f"response.{name}.delta", "output_index": index, "item_id": item["id"]}
        events += [
            {"type": "response.output_item.added", "output_index": index, "item": item},
            *[delta | {"delta": half} for half in halves(text)],
            {"type": "response.output_item.done", "output_index": index, "item": item | rest},
        ]
    if end is None:
        return events
    usage = {"input_tokens": 9, "output_tokens": 3, "input_tokens_details": {"cached_tokens": 4}}
    if end == "stop":
        return [*events, {"type": "response.completed", "response": {"usage": usage}}]
    details = {"reason": {"limit": "max_output_tokens", "filter": "content_filter"}[end]}
    return [*events, {"type": "response.incomplete", "response": {"incomplete_details": details}}]


EVENTS = {"anthropic": messages_events, "openai": responses_events}


def reply(provider, *blocks, end="stop"):
    return Raw([*map(sse, EVENTS[provider](*blocks, end=end))])


def refusal(status, message="no", **headers):
    return Raw([json.dumps({"error": {"message": message}}).encode()], status, headers)


def _messages_problems(request):
    if request["messages"][0]["role"] != "user" or request["messages"][-1]["role"] != "user":
        yield "the user must speak first and last"
    if not request.get("max_tokens"):
        yield "max_tokens is required"
    owed = []
    for message in request["messages"]:
        blocks = message["content"]
        if not blocks or "thinking" in blocks[-1]["type"]:
            yield "a message that is empty or ends in thinking"
        if [block.get("tool_use_id") for block in blocks[: len(owed)]] != owed:
            yield f"calls without results: {owed}"
        if any(block["type"] == "tool_result" for block in blocks[len(owed) :]):
            yield "a result without a call"
        owed = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if not all(re.fullmatch(r"[\w-]{1,64}", each, re.ASCII) for each in owed):
            yield f"bad ids: {owed}"
        for block in [*blocks, *(inner for each in blocks for inner in each.get("content", ()))]:
            if not block.get("text", "none").strip() or type(block.get("input", {})) is not dict:
                yield f"a bad block: {block}"


def _responses_problems(request):
    if request["store"] or any(tool["strict"] for tool in request.get("tools", ())):
        yield "store and strict must be off"
    owed, items = [], request["input"]
    for before, item in zip([{}, *items], items, strict=False):
        if before.get("type") == "reasoning" and not (before["encrypted_content"] and "id" in item):
            yield "reasoning without its content, or without the item that followed it"
        if item.get("id") and item["type"] != "reasoning" and "id" not in before:
            yield "an item without its reasoning"
        if item.get("type") == "function_call":
            owed.append(item["call_id"])
            if len(item["call_id"]) > 64 or type(json.loads(item["arguments"])) is not dict:
                yield f"a bad call: {item}"
        elif "output" in item and (not owed or owed.pop(0) != item["call_id"]):
            yield "a result without a call"
    if owed:
        yield f"calls without results: {owed}"


class ThreeApis(Model):
    def __init__(self):
        super().__init__()
        self.fallback = self.side_reply = self._done

    def _provider(self):
        paths = {"messages": "anthropic", "responses": "openai", "chat/completions": None}
        return paths[self.headers[-1]["path"].partition("/v1/")[2]]

    def _done(self, _):
        return reply(self._provider(), "done") if self._provider() else say("done")

    def answer(self, request):
        check = {"anthropic": _messages_problems, "openai": _responses_problems}
        if self._provider() and (problems := [*check[self._provider()](request)]):
            self.refusals += problems
            return refusal(400, problems[0])
        return super().answer(request)


def history(request):
    """The blocks or items of a Messages or Responses request."""
    return request.get("input") or [
        b for message in request["messages"] for b in message["content"]
    ]

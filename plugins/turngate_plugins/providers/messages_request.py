"""Encodes an Anthropic Messages request."""

import itertools
import re
from collections.abc import Set
from functools import partial

from turngate.api import Block, ImageBlock, Message, ModelRequest, TextBlock
from turngate_plugins.providers.encoding import Encoded, members, parts, plain_id, source_of
from turngate_plugins.providers.layout import Piece, pieces
from turngate_protocol.base import Json
from turngate_protocol.content import ToolCallBlock

_CACHED = {"cache_control": {"type": "ephemeral"}}
# Up to Claude 4.5, thinking takes a budget of tokens in place of an effort.
_BUDGETED = re.compile(r"claude-(3|[a-z]+-4(-[015])?(\W\d{8}|$))")
_BUDGETS = {"low": 2048, "medium": 8192}
_HIGH_BUDGET, _LEAST_BUDGET = 16_384, 1024


def encode_request(request: ModelRequest, replay_reasoning: bool, refused: Set[str]) -> bytes:
    """`refused` holds signatures that the server would not take back. It only ever grows."""
    source = source_of(request)
    encoded = Encoded.of(request, ("messages", source, replay_reasoning, len(refused)))
    header = encoded.header(request, _header)
    encode = partial(_messages, source, replay_reasoning, refused)
    history = encoded.history(request.messages, encode)
    return b"".join((b"{", members(_settings(request)), header, b',"messages":[', history, b"]}"))


def signatures(message: Message) -> set[str]:
    opaque = (part["data"] for part in (message.replay or {}).get("parts", ()))
    return {found for data in opaque if (found := data.get("signature") or data.get("redacted"))}


def _settings(request: ModelRequest) -> Json:
    budgeted = bool(_BUDGETED.search(request.model))
    adaptive = "claude" in request.model and not budgeted
    limit = request.max_tokens or (64_000 if adaptive else 32_000)
    settings: Json = {"model": request.model, "stream": True, "max_tokens": limit}
    if request.temperature is not None:
        settings["temperature"] = request.temperature
    if request.purpose == "title":
        return settings | ({"output_config": {"effort": "low"}} if adaptive else {})
    if request.effort == "none":
        settings["thinking"] = {"type": "disabled"}
    elif request.effort and budgeted:
        if (budget := min(_BUDGETS.get(request.effort, _HIGH_BUDGET), limit // 2)) >= _LEAST_BUDGET:
            settings["thinking"] = {"type": "enabled", "budget_tokens": budget}
    elif request.effort or (adaptive and request.temperature is None):
        settings["thinking"] = {"type": "adaptive", "display": "summarized"}
        if request.effort:
            settings["output_config"] = {"effort": request.effort}
    # At the top level the mark follows the last block, so no message's bytes ever change.
    return settings | _CACHED


def _header(request: ModelRequest) -> bytes:
    header: Json = {}
    if request.tools:
        header["tools"] = [
            {
                "name": tool.name,
                "description": tool.description,
                "input_schema": {"type": "object", **tool.input_schema},
            }
            for tool in request.tools
        ]
    if request.system.strip():
        header["system"] = [{"type": "text", "text": request.system, **_CACHED}]
    return b"," + members(header) if header else b""


def _messages(
    source: str, replay_reasoning: bool, refused: Set[str], messages: list[Message]
) -> list[Json]:
    def reply(message: Message) -> list[Json]:
        # A signature is bound to all that came before it.
        valid = replay_reasoning and not message.stale and refused.isdisjoint(signatures(message))
        return [*map(_block, pieces(message, own=message.source == source, reasoning=valid))]

    encoded: list[Json] = []
    for role, run in itertools.groupby(messages, lambda message: message.role):
        if role == "tool":
            encoded.append({"role": "user", "content": [*map(_result, run)]})
        elif role == "user":
            encoded += [{"role": role, "content": _content(each.content)} for each in run]
        else:
            encoded += [{"role": role, "content": blocks} for blocks in map(reply, run) if blocks]
    return encoded


def _content(blocks: list[Block]) -> list[Json]:
    """The server refuses empty content, and text that is blank."""
    return parts(blocks, "text", _image) or [{"type": "text", "text": "(empty)"}]


def _image(image: ImageBlock) -> Json:
    source = {"type": "base64", "media_type": image.media_type, "data": image.data}
    return {"type": "image", "source": source}


def _result(result: Message) -> Json:
    return {
        "type": "tool_result",
        "tool_use_id": plain_id(result.call_id),
        "content": _content(result.content),
        "is_error": bool(result.is_error),
    }


def _block(piece: Piece) -> Json:
    block, data = piece
    if isinstance(block, ToolCallBlock):
        call_id = plain_id(block.call_id)
        return {"type": "tool_use", "id": call_id, "name": block.name, "input": block.arguments}
    if isinstance(block, TextBlock):
        return {"type": "text", "text": block.text}
    if "redacted" in data:
        return {"type": "redacted_thinking", "data": data["redacted"]}
    return {"type": "thinking", "thinking": block.text, "signature": data["signature"]}

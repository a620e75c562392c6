"""Encodes a Chat Completions request."""

import itertools
from dataclasses import dataclass, replace
from functools import cache, partial

import orjson

from turngate.api import Block, ImageBlock, Message, ModelRequest
from turngate_plugins.providers.encoding import (
    Encoded,
    all_words,
    data_url,
    members,
    source_of,
    text_or_parts,
)
from turngate_protocol.base import Json
from turngate_protocol.content import ReasoningBlock, ToolCallBlock

# What Gemini accepts on a call that it did not make.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


@dataclass(frozen=True)
class Dialect:
    """How one server differs from the rest."""

    replay_reasoning: bool = True
    required_reasoning_field: str | None = None  # on every assistant message, even if empty
    requires_signatures: bool = False
    nested_effort: bool = False
    thinking_switch: bool = False


_DIALECTS = {
    "deepseek": Dialect(required_reasoning_field="reasoning_content", thinking_switch=True),
    "openrouter": Dialect(nested_effort=True),
    "gemini": Dialect(requires_signatures=True),
}


@cache
def dialect_of(provider: str, replay_reasoning: bool) -> Dialect:
    return replace(_DIALECTS.get(provider, Dialect()), replay_reasoning=replay_reasoning)


def encode_request(request: ModelRequest, dialect: Dialect) -> bytes:
    source = source_of(request)
    encoded = Encoded.of(request, (source, dialect))
    header = encoded.header(request, _header)
    history = encoded.history(request.messages, partial(_messages, source, dialect))
    comma = b"," if request.system and history else b""
    return b"".join((b"{", members(_settings(request, dialect)), header, comma, history, b"]}"))


def _settings(request: ModelRequest, dialect: Dialect) -> Json:
    settings: Json = {
        "model": request.model,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    # Left out unless set: what is accepted varies by model.
    if request.max_tokens is not None:
        settings["max_tokens"] = request.max_tokens
    if request.temperature is not None:
        settings["temperature"] = request.temperature
    if dialect.thinking_switch and (request.purpose == "title" or request.effort == "none"):
        settings["thinking"] = {"type": "disabled"}
    elif request.effort and dialect.nested_effort:
        settings["reasoning"] = {"effort": request.effort}
    elif request.effort:
        settings["reasoning_effort"] = request.effort
    return settings


def _header(request: ModelRequest) -> bytes:
    """The tools, and the list of messages as far as the system prompt."""
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
        for tool in request.tools
    ]
    tools = [{"type": "function", "function": function} for function in functions]
    return b'%b,"messages":[%b' % (
        b',"tools":' + orjson.dumps(tools) if tools else b"",
        orjson.dumps({"role": "system", "content": request.system}) if request.system else b"",
    )


def _messages(source: str, dialect: Dialect, messages: list[Message]) -> list[Json]:
    encoded: list[Json] = []
    for role, run in itertools.groupby(messages, lambda message: message.role):
        if role == "tool":
            encoded += _results(list(run))
        elif role == "user":
            encoded += [{"role": "user", "content": _content(each.content)} for each in run]
        else:
            encoded += [_reply(each, each.source == source, dialect) for each in run]
    return encoded


def _content(blocks: list[Block]) -> str | list[Json]:
    return text_or_parts(blocks, "text", _image)


def _image(image: ImageBlock) -> Json:
    return {"type": "image_url", "image_url": {"url": data_url(image)}}


def _results(results: list[Message]) -> list[Json]:
    """A tool message holds only text, and nothing may come between two, so images follow all."""
    encoded: list[Json] = []
    attached: list[Json] = []
    for result in results:
        text = all_words(result.content)
        if images := [_image(block) for block in result.content if isinstance(block, ImageBlock)]:
            attached += [{"type": "text", "text": f"From the call {result.call_id}:"}, *images]
            text = text or "The image follows."
        encoded.append({"role": "tool", "tool_call_id": result.call_id, "content": text})
    return [*encoded, {"role": "user", "content": attached}] if attached else encoded


def _reply(message: Message, own: bool, dialect: Dialect) -> Json:
    """`own` says that the model being asked wrote it. No other gets its reasoning or signatures."""
    replay = (message.replay or {}) if own else {}
    reply: Json = {"role": "assistant", "content": all_words(message.content)}
    if calls := [_call(block) for block in message.content if isinstance(block, ToolCallBlock)]:
        reply["tool_calls"] = calls
        if dialect.requires_signatures:
            calls[0]["extra_content"] = _UNSIGNED
        for call, extra in zip(calls, replay.get("callExtras", ()), strict=False):
            if extra:
                call["extra_content"] = extra
    if extra := replay.get("extra"):
        reply["extra_content"] = extra
    if dialect.replay_reasoning:
        details = [
            detail
            for detail in replay.get("details", ())
            # Anthropic binds a signature to all that came before it.
            if not (message.stale and str(detail.get("format")).startswith("anthropic"))
        ]
        if details:
            reply["reasoning_details"] = details
        if field := dialect.required_reasoning_field or replay.get("reasoningField"):
            thoughts = [b.text for b in message.content if own and isinstance(b, ReasoningBlock)]
            reply[field] = "".join(thoughts)
    return reply


def _call(call: ToolCallBlock) -> Json:
    function = {"name": call.name, "arguments": orjson.dumps(call.arguments).decode()}
    return {"id": call.call_id, "type": "function", "function": function}

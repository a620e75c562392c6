"""Encodes an OpenAI Responses request."""

import re
from functools import partial

import orjson

from turngate.api import Block, ImageBlock, Message, ModelRequest, TextBlock
from turngate_plugins.providers.encoding import (
    Encoded,
    data_url,
    members,
    plain_id,
    source_of,
    text_or_parts,
)
from turngate_plugins.providers.layout import Piece, pieces
from turngate_plugins.providers.responses_stream import BREAK
from turngate_protocol.base import Json
from turngate_protocol.content import ReasoningBlock, ToolCallBlock

_REASONS = re.compile(r"o\d|gpt-[5-9](?!.*chat)")  # the others refuse `reasoning`


def encode_request(request: ModelRequest, replay_reasoning: bool, cache_key: str) -> bytes:
    source = source_of(request)
    encoded = Encoded.of(request, ("responses", source, replay_reasoning))
    header = encoded.header(request, _header)
    history = encoded.history(request.messages, partial(_items, source, replay_reasoning))
    settings = members(_settings(request) | {"prompt_cache_key": cache_key})
    return b"".join((b"{", settings, header, b',"input":[', history, b"]}"))


def _settings(request: ModelRequest) -> Json:
    settings: Json = {"model": request.model, "stream": True, "store": False}
    if request.max_tokens is not None:
        settings["max_output_tokens"] = request.max_tokens
    if request.temperature is not None:
        settings["temperature"] = request.temperature
    if request.purpose == "title":
        return settings | (
            {"reasoning": {"effort": "low"}}
            if _REASONS.match(request.model) and request.temperature is None
            else {}
        )
    if request.effort or _REASONS.match(request.model):
        effort = {"effort": request.effort} if request.effort else {}
        settings["reasoning"] = {"summary": "auto", **effort}
        settings["include"] = ["reasoning.encrypted_content"]
    return settings


def _header(request: ModelRequest) -> bytes:
    header: Json = {"instructions": request.system} if request.system else {}
    if request.tools:
        header["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.input_schema,
                "strict": False,  # or the server may make every argument required
            }
            for tool in request.tools
        ]
    return b"," + members(header) if header else b""


def _items(source: str, replay_reasoning: bool, messages: list[Message]) -> list[Json]:
    items: list[Json] = []
    for message in messages:
        if message.role == "user":
            items.append({"role": "user", "content": _content(message.content)})
        elif message.role == "tool":
            call_id, output = plain_id(message.call_id), _content(message.content)
            items.append({"type": "function_call_output", "call_id": call_id, "output": output})
        else:
            reply = pieces(message, own=message.source == source, reasoning=replay_reasoning)
            # An item's id ties it to the reasoning before it, and is refused without that.
            with_ids = any(isinstance(block, ReasoningBlock) for block, _ in reply)
            items += [_item(piece, with_ids) for piece in reply]
    return items


def _content(blocks: list[Block]) -> str | list[Json]:
    return text_or_parts(blocks, "input_text", _image)


def _image(image: ImageBlock) -> Json:
    return {"type": "input_image", "image_url": data_url(image), "detail": "auto"}


def _item(piece: Piece, with_id: bool) -> Json:
    block, data = piece
    item = {key: value for key, value in data.items() if with_id or key != "id"}
    if isinstance(block, ToolCallBlock):
        call = {"name": block.name, "arguments": orjson.dumps(block.arguments).decode()}
        return item | call | {"type": "function_call", "call_id": plain_id(block.call_id)}
    text = block.text.removeprefix(BREAK)
    if not isinstance(block, TextBlock):
        summary = [{"type": "summary_text", "text": text}] if text else []
        return item | {"type": "reasoning", "summary": summary}
    item |= {"type": "message", "role": "assistant", "content": text}
    if "id" in item:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        item |= {"status": "completed", "content": content}
    return item

"""A scripted model, `mock/<anything>`, for demos and for testing plugins without a key."""

import asyncio
import re
from collections.abc import AsyncGenerator
from dataclasses import dataclass

import orjson
from pydantic import Field

from turngate.api import (
    PROVIDERS,
    Chunk,
    Context,
    Finish,
    ModelRequest,
    Provider,
    Settings,
    TextDelta,
    ToolCallDelta,
    current_session,
    text_of,
)
from turngate_protocol.base import Json

_ECHO = re.compile(r"\becho\b", re.ASCII | re.IGNORECASE)  # so a Chinese character ends a word


class Call(Settings):
    name: str
    arguments: Json = Field(default_factory=dict)


class Reply(Settings):
    text: str = ""
    calls: list[Call] = Field(default_factory=list)


class Config(Settings):
    script: list[Reply] = Field(default_factory=list)


@dataclass
class Progress:
    served: int = 0


def apply(ctx: Context, config: Config) -> None:
    def choose(request: ModelRequest) -> Reply:
        if request.purpose == "title":
            return Reply(text="A scripted session")
        progress = current_session().state(Progress)
        if request.purpose != "turn" or progress.served >= len(config.script):
            return _improvise(request)
        progress.served += 1
        return config.script[progress.served - 1]

    async def stream(request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        await asyncio.sleep(0)  # or a long turn would hold the event loop
        reply = choose(request)
        if reply.text:
            yield TextDelta(text=reply.text)
        for index, call in enumerate(reply.calls):
            arguments = orjson.dumps(call.arguments).decode()
            yield ToolCallDelta(index=index, name=call.name, arguments=arguments)
        yield Finish()

    ctx.add(PROVIDERS, Provider("mock", stream))


def _improvise(request: ModelRequest) -> Reply:
    can_echo = any(tool.name == "echo" for tool in request.tools)
    for message in reversed(request.messages):  # what has come since the last reply
        said = text_of(message.content)
        if message.role == "assistant":
            break
        if message.role == "tool":
            return Reply(text=f"The tool answered: {said}")
        if message.source == "user":
            if can_echo and _ECHO.search(said):
                return Reply(calls=[Call(name="echo", arguments={"text": said})])
            break
    return Reply(text="This reply is scripted. Choose a real model with --model PROVIDER/MODEL.")

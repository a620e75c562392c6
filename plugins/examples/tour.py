"""Traces a turn to stderr from five hooks. With TURNGATE_DEMO_DENY_ECHO=1 it denies `echo`."""

import sys
from collections.abc import AsyncIterator

from turngate.api import (
    PRE_EXECUTE,
    REQUEST,
    SESSION_EVENT,
    SETUP,
    STREAM,
    TURN_STOPPING,
    Chunk,
    Context,
    Decision,
    Deny,
    Event,
    ModelRequest,
    Next,
    NextStream,
    RequestConfig,
    Step,
    ToolCall,
    TurnStopping,
)

MILESTONES = {"turn/start", "step/start", "tool/call", "tool/result", "step/end", "turn/end"}


def trace(line: str) -> None:
    print(f"[tour] {line}", file=sys.stderr)


def apply(ctx: Context) -> None:
    deny_echo = ctx.get(SETUP).launch.env.get("TURNGATE_DEMO_DENY_ECHO") == "1"

    @ctx.on(SESSION_EVENT)
    def record(event: Event) -> None:
        if event.type in MILESTONES:
            trace(event.type)

    @ctx.on(REQUEST)
    async def choose(step: Step, next: Next[Step, RequestConfig]) -> RequestConfig:
        config = await next(step)
        trace(f"{REQUEST.name} model={config.provider}/{config.model}")
        return config

    @ctx.on(STREAM)
    async def watch(
        request: ModelRequest, next: NextStream[ModelRequest, Chunk]
    ) -> AsyncIterator[Chunk]:
        trace(
            f"{STREAM.name} purpose={request.purpose} messages={len(request.messages)} "
            f"tools={len(request.tools)} maxTokens={request.max_tokens}"
        )
        async for chunk in next(request):
            yield chunk

    @ctx.on(PRE_EXECUTE)
    async def gate(call: ToolCall, next: Next[ToolCall, Decision]) -> Decision:
        trace(f"{PRE_EXECUTE.name} name={call.name}")
        if deny_echo and call.name == "echo":
            return Deny("echo is denied, because TURNGATE_DEMO_DENY_ECHO is 1.")
        return await next(call)

    @ctx.on(TURN_STOPPING)
    def review(_: TurnStopping) -> None:
        trace(TURN_STOPPING.name)

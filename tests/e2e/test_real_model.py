"""A smoke test against a real server that speaks all three APIs, such as llama-server. Even a tiny
model should pass it, so it judges the shape of the turn, and not the model's words.

TURNGATE_SMOKE_URL=http://127.0.0.1:8080/v1 TURNGATE_SMOKE_MODEL=NAME pytest -s THIS_FILE
"""

import asyncio
import os

import pytest

from turngate_client import PRE_EXECUTE, TURN_STOPPING, Client, Continue, Deny
from turngate_protocol import methods
from turngate_protocol.messages import MaybeSession

URL = os.environ.get("TURNGATE_SMOKE_URL")
MODEL = os.environ.get("TURNGATE_SMOKE_MODEL", "default")

# All other rows are turned off: a slow model gets one tool and no system prompt.
NEEDED_ROWS = ("model", "provider-", "retry", "limits", "permissions", "files")
PATCH = [
    {"id": "model", "config": {"temperature": 0, "maxTokens": 200}},
    {"id": "limits", "config": {"maxSteps": 8}},
]


@pytest.mark.skipif(not URL, reason="needs a model server: set TURNGATE_SMOKE_URL")
@pytest.mark.timeout(600)
@pytest.mark.parametrize("provider", ["compatible", "anthropic", "openai"])
def test_a_turn_with_a_call_an_approval_and_both_hooks(env, workspace, provider):
    env |= {"ANTHROPIC_API_KEY": "none", "OPENAI_API_KEY": "none"}
    seen = []

    def approve(request):
        seen.append("approval")
        return True

    async def converse():
        flags = ["--model", f"{provider}/{MODEL}", "--base-url", URL, "--permissions", "ask"]
        async with Client.start(*flags, env=env, cwd=workspace, approve=approve) as client:

            @client.tool
            async def get_weather(city: str) -> str:
                """Get the current weather in a city."""
                seen.append("tool")
                return f"It is sunny and 21 C in {city}."

            @client.hook(PRE_EXECUTE)
            async def once_only(call, next):
                seen.append("pre-execute")
                return Deny("You have the answer already.") if "tool" in seen else await next(call)

            @client.hook(TURN_STOPPING)
            def one_more(stopping):
                seen.append("turn-stopping")
                return None if stopping.continuations else Continue("Thanks. Now say goodbye.")

            rows = (await client.request(methods.PLUGIN_LIST, MaybeSession())).plugins
            off = [{"id": r.id, "disabled": True} for r in rows if not r.id.startswith(NEEDED_ROWS)]
            session = await client.new_session(patch=off + PATCH)
            result = await session.run("What is the weather in Paris? Use the get_weather tool.")
            return result, [event async for event in session.history()]

    result, events = asyncio.run(converse())

    for event in events:
        if event.type not in ("assistant/chunk", "request/header", "step/start", "step/end"):
            print(event.type, event.data)
    kinds = [event.type for event in events]
    assert result.reason.kind == "completed", result.reason
    assert seen[:3] == ["pre-execute", "approval", "tool"]
    assert seen.count("turn-stopping") == 2
    assert kinds.count("tool/call") == kinds.count("tool/result") > 0
    assert "assistant/chunk" in kinds
    assert result.usage.output_tokens > 0

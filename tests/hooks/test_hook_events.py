"""Every event of the table, from a plugin and from a client."""

import json
import threading
import time

import pytest

from harness import Raw, call, say, wait_until
from turngate_protocol.hooks import HOOKS

ECHO = call("bash", command="echo hi")
REFUSAL = Raw([b'{"error": {"message": "no such model"}}'], status=400)

# A plugin that does what `client.hook(event, answer)` does, and prints what it is given.
ANSWERING = """
import json, sys
from pydantic import TypeAdapter
from turngate_protocol.hooks import HOOKS

def apply(ctx):
    hook, answer = HOOKS[{event!r}], {answer!r}

    def handler(payload, next=None):
        print(json.dumps(payload.to_wire()), file=sys.stderr)
        for kind in hook.answers:
            if kind.model_fields["kind"].default == answer["kind"]:
                return kind.model_validate(answer)

    async def stream(request, next):
        print(json.dumps(request.to_wire()), file=sys.stderr)
        for chunk in answer:
            yield TypeAdapter(Chunk).validate_python(chunk)

    ctx.listen(hook, stream if hook is STREAM else handler, name="mine")
"""

# For each event: a part of a payload; then answers, each with its mark on the turn or the model.
CASES = {
    "agent/pre-step": (
        '"text": "Go."',
        [
            ({"kind": "enter", "messages": [{"content": "Other."}]}, '"content": "Other."'),
            ({"kind": "reject", "reason": "No."}, '{"kind": "blocked", "message": "No."}'),
        ],
    ),
    "agent/request": (
        '{"turn": 1, "step": 1}',
        [({"kind": "config", "provider": "compatible", "model": "other"}, '"model": "other"')],
    ),
    "llm/stream": (
        '"purpose": "turn"',
        [([{"type": "text-delta", "text": "Mine."}], '"text": "Mine."')],
    ),
    "agent/request-error": (
        "no such model",
        [
            ({"kind": "retry"}, '{"kind": "completed"}'),
            ({"kind": "fail", "reason": "No."}, '{"kind": "error", "message": "No."}'),
        ],
    ),
    "tools/pre-execute": ("echo hi", [({"kind": "deny", "reason": "No."}, '"Error: No."')]),
    "tools/guard": ("echo hi", [({"kind": "deny", "reason": "No."}, '"Error: No."')]),
    "tools/execute": ("echo hi", [({"kind": "result", "content": "Mine."}, '"content": "Mine."')]),
    "tools/post-execute": (
        '"text": "hi',
        [
            ({"kind": "accept", "context": "Mind."}, '{"role": "user", "content": "Mind."}'),
            ({"kind": "block", "feedback": "No."}, '"Error: No."'),
        ],
    ),
    "agent/turn-stopping": (
        '"text": "done"',
        [({"kind": "fail", "reason": "No."}, '{"kind": "blocked", "message": "No."}')],
    ),
    "tools/result": ('"text": "hi', [(None, '{"kind": "completed"}')]),
    "session/event": ('"type": "tool/result"', [(None, '{"kind": "completed"}')]),
    "agent/status": ('{"status": "running"}', [(None, '{"kind": "completed"}')]),
}


@pytest.mark.parametrize("where", ["local", "remote"])
@pytest.mark.parametrize(
    ("event", "answer", "mark"), [(event, *case) for event in HOOKS for case in CASES[event][1]]
)
def test_each_event_is_heard_and_its_answer_counts(serve, model, where, event, answer, mark):
    def stand_in(params):
        client.notify("hook/chunks", key=params["key"], chunks=answer)
        return {"kind": "done"}

    if where == "local":
        client = serve(plugin=ANSWERING.format(event=event, answer=answer))
    else:
        client = serve()
        client.hook(event, stand_in if event == "llm/stream" else answer, id="mine")
    model.script(REFUSAL if event == "agent/request-error" else ECHO)
    result = client.run()

    sent = client.params("hook/invoke") + client.params("hook/notify")
    assert CASES[event][0] in client.stderr + json.dumps([params["payload"] for params in sent])
    assert mark in json.dumps([result, model.requests])
    decided = {(each["hook"], each["event"]) for each in client.events("hook/decided")}
    assert decided == ({("mine", event)} if answer else set())


def test_a_client_has_seen_what_led_to_a_hook_before_it_is_asked(serve, model):
    client = serve()
    client.hook("agent/pre-step", {"kind": "next"})
    client.hook("llm/stream", {"kind": "next"})
    model.script(ECHO)
    client.run()
    names = [
        message["params"]["event"]
        for message in client.received
        if "event" in message.get("params", {})
    ]
    names = [name if isinstance(name, str) else name["type"] for name in names]
    step = ["agent/pre-step", "step/start", "llm/stream", "step/end"]
    assert [name for name in names if name in {"turn/start", *step}] == ["turn/start", *step, *step]


def test_a_rewritten_prompt_is_the_only_one_logged(serve, model):
    client = serve()
    client.hook("agent/pre-step", {"kind": "next", "payload": {"messages": [{"content": "***"}]}})
    client.run("hunter2")
    assert model.requests[0]["messages"][-1]["content"] == "***"
    assert "hunter2" not in json.dumps([client.events(), model.requests])


def test_chunks_restart_a_stand_ins_timeout(serve, model):
    client, silence = serve(), threading.Event()

    def speak(params):
        for word in "abcdef":
            chunks = [{"type": "text-delta", "text": word}]
            client.notify("hook/chunks", key=params["key"], chunks=chunks)
            time.sleep(0.2)
        silence.wait(30)
        return {"kind": "done"}

    client.hook("llm/stream", speak, id="voice", timeoutMs=900)
    reason = client.run()["reason"]
    silence.set()
    assert "".join(e["chunk"]["text"] for e in client.events("assistant/chunk")) == "abcdef"
    assert reason["kind"] == "error" and "'voice'" in reason["message"]
    assert "timed out" in reason["message"] and model.requests == []


def test_a_stand_in_can_call_tools(serve, workspace):
    client = serve()
    touch = {"type": "tool-call-delta", "name": "bash", "arguments": '{"command": "touch M"}'}
    replies = iter([touch, {"type": "text-delta", "text": "Made."}])

    def speak(params):
        client.notify("hook/chunks", key=params["key"], chunks=[next(replies)])
        return {"kind": "done"}

    client.hook("llm/stream", speak)
    assert client.run()["text"] == "Made." and (workspace / "M").exists()


def test_a_plugin_transforms_the_stream(serve, model):
    plugin = """
        def apply(ctx):
            @ctx.on(STREAM)
            async def shout(request, next):
                async for chunk in next(request):
                    is_text = isinstance(chunk, TextDelta)
                    yield TextDelta(text=chunk.text.upper()) if is_text else chunk
    """
    client = serve(plugin=plugin)
    model.script(say("qui", "et"))
    result = client.run()
    assert (result["text"], result["usage"]["outputTokens"]) == ("QUIET", 2)
    assert "".join(e["chunk"]["text"] for e in client.events("assistant/chunk")) == "QUIET"


@pytest.mark.parametrize("where", ["local", "remote"])
def test_execute_can_retry(serve, model, where):
    plugin = """
        def apply(ctx):
            @ctx.on(EXECUTE)
            async def twice(call, next):
                await next(call)
                return await next(call)
    """
    client = serve(plugin=plugin if where == "local" else None)
    if where == "remote":
        client.hook(
            "tools/execute", lambda p: [client.call("hook/next", key=p["key"]) for _ in "12"][1]
        )
    model.script(call("bash", command="echo x >> M; cat M"))
    client.run()
    assert [result.split()[:2] for result in model.tool_results()] == [["x", "x"]]


def test_a_blocked_result_reaches_neither_model_nor_log(serve, model):
    client = serve()
    client.hook("tools/post-execute", {"kind": "block", "feedback": "Secret."})
    model.script(call("bash", command="echo hunter$((1+1))"))
    client.run()
    assert model.tool_results() == ["Error: Secret."]
    assert "hunter2" not in json.dumps(client.events())


def test_endless_retries_end(serve, model):
    client = serve()
    client.hook("agent/request-error", {"kind": "retry"})
    model.fallback = REFUSAL
    assert (client.run()["reason"]["kind"], len(model.requests)) == ("error", 20)


def test_observers_can_neither_change_a_result_nor_fail_a_turn(serve, model):
    plugin = """
        import sys

        async def later(_):
            raise RuntimeError("too late")

        def apply(ctx):
            ctx.listen(TOOL_RESULT, lambda call: call.result.content.clear())
            ctx.listen(TOOL_RESULT, lambda call: call.arguments.clear())
            ctx.listen(TOOL_RESULT, lambda call: setattr(call.result.content[0], "text", ""))
            for key in (TOOL_RESULT, SESSION_EVENT, STATUS, TURN_ENDED):
                ctx.listen(key, lambda _: 1 / 0)
                ctx.listen(key, lambda _: sys.exit(1))
                ctx.listen(key, later)
                ctx.listen(key, print, when=lambda _: {}["missing"])
    """
    client = serve(plugin=plugin)
    client.hook("tools/result", None)
    model.script(ECHO)
    assert client.run()["reason"] == {"kind": "completed"}
    seen = client.params("hook/notify")[0]["payload"]
    assert seen["arguments"] == {"command": "echo hi"}
    assert seen["result"]["content"][0]["text"] == model.tool_results()[0]
    assert model.tool_results()[0].startswith("hi")
    for cause in ("a payload is frozen", "frozen_instance", "ZeroDivision", "too late", "missing"):
        wait_until(lambda cause=cause: cause in client.stderr)

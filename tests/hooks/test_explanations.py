"""The daemon says what is mounted, who runs when, who decided, and what went wrong."""

import pytest

from harness import RpcError, call, say

TOUCH = call("bash", command="touch M")


def test_the_list_is_the_running_order_and_the_log_says_who_rewrote(serve, model):
    plugin = """
        def apply(ctx):
            async def mark(call, next):
                command = call.arguments["command"] + " x"
                return await next(call.replace(arguments={"command": command}))
            ctx.listen(PRE_EXECUTE, mark, name="last", innermost=True)
            ctx.listen(PRE_EXECUTE, mark)
            ctx.listen(PRE_EXECUTE, mark, name="early", prepend=True)
    """

    def mark(params):
        command = params["payload"]["arguments"]["command"]
        return {"kind": "next", "payload": {"arguments": {"command": f"{command} x"}}}

    client = serve(plugin=plugin)
    client.hook("tools/pre-execute", mark, id="client", tools=["bash"])
    client.hook("tools/pre-execute", mark, id="first", prepend=True)
    model.script(call("bash", command="echo"))
    client.run()
    order = ["first", "early", "plugin:mark", "client", "last"]
    for scope in ({}, {"sessionId": client.session}):
        rows = [
            r
            for r in client.call("hook/list", **scope)["hooks"]
            if r["event"] == "tools/pre-execute"
        ]
        assert [row["id"] for row in rows] == order
        assert [row["remote"] for row in rows] == [True, False, False, True, False]
    call_id = client.events("tool/call")[0]["callId"]
    assert [(e["hook"], e["outcome"], e["callId"]) for e in client.events("hook/decided")] == [
        (name, "rewrote", call_id) for name in order
    ]


def test_a_plugin_that_waits_for_a_service_says_so(serve, model):
    client = serve(plugin="inject = [Service('oracle')]\ndef apply(ctx): pass")
    rows = {row["id"]: row for row in client.call("plugin/list")["plugins"]}
    states = [rows[name]["state"] for name in ("model", "session-title", "plugin")]
    assert states == ["active", "disabled", "pending"]
    with pytest.raises(
        RpcError, match=r"'plugin' waits for the service 'oracle'.*`inject`"
    ) as refusal:
        client.run()
    assert rows["plugin"]["message"] in str(refusal.value) and model.requests == []


@pytest.mark.parametrize(
    ("key", "body", "complaint"),
    [
        ("STREAM", "pass", "forwarded nothing. Yield"),
        ("STREAM", "[chunk async for chunk in next(payload)]", "forwarded nothing. Yield"),
        ("REQUEST", "await next(payload)", "`return await next(payload)`"),
        ("REQUEST", "return next(payload)", "`return await next(payload)`"),
    ],
)
def test_a_plugins_mistake_is_named_with_its_mend(serve, key, body, complaint):
    plugin = f"""
        def apply(ctx):
            @ctx.on({key})
            async def oops(payload, next):
                {body}
    """
    client = serve(plugin=plugin)
    reason = client.run()["reason"]
    assert reason["kind"] == "error"
    assert "'plugin:oops'" in reason["message"] and complaint in reason["message"]
    assert [event["outcome"] for event in client.events("hook/decided")] == ["failed"]


def test_a_clients_mistake_is_named_with_its_mend(serve):
    client = serve()
    for event, answer, complaint in [
        ("llm/stream", {"kind": "done"}, "forwarded nothing"),
        ("agent/request", None, "neither answered nor delegated"),
    ]:
        client.hook(event, answer, id="oops")
        message = client.run()["reason"]["message"]
        assert "'oops'" in message and complaint in message and '{"kind": "next"}' in message
        client.call("hook/unregister", id="oops")


@pytest.mark.parametrize("on_failure", ["block", "skip"])
def test_a_filter_that_fails_is_its_handlers_failure(serve, model, workspace, on_failure):
    plugin = f"""
        def apply(ctx):
            ctx.listen(GUARD, lambda _: None, name="picky", on_failure={on_failure!r},
                       when=lambda call: call.arguments["file_path"])
    """
    client = serve(plugin=plugin)
    model.script(TOUCH, say("ok"))
    client.run()
    assert (workspace / "M").exists() == (on_failure == "skip")
    assert [(e["hook"], e["outcome"]) for e in client.events("hook/decided")] == [
        ("picky", "failed")
    ]

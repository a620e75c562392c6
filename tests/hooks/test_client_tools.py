"""`tool/register`, and the one road that every tool takes."""

import pytest

from harness import RpcError, call, calls, say

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def register(client, **options):
    client.handlers["tool/invoke"] = lambda p: {"content": str(p["call"]["arguments"]["n"] * 2)}
    defaults = {"name": "double", "description": "Doubles.", "inputSchema": SCHEMA}
    client.call("tool/register", **defaults | options)


def offered(request):
    return {tool["function"]["name"]: tool["function"]["parameters"] for tool in request["tools"]}


def test_arguments_are_checked_before_the_client_is_called(serve, model):
    client = serve()
    register(client)
    model.script(call("double", n=21), call("double", n="x"), call("double"))
    client.run()
    good, *bad = model.tool_results()
    assert good == "42" and len(client.params("tool/invoke")) == 1
    assert [result.startswith("Error: invalid arguments for double") for result in bad] == [
        True
    ] * 2


@pytest.mark.parametrize("schema", [{"type": "array"}, {"properties": {"n": {"type": "whole"}}}])
def test_a_bad_schema_is_refused(serve, schema):
    with pytest.raises(RpcError, match="inputSchema"):
        register(serve(), inputSchema=schema)


def test_silence_errors_and_garbage_are_error_results(serve, model):
    client = serve()
    register(client, timeoutMs=500)
    del client.handlers["tool/invoke"]
    model.script(*[call("double", n=n) for n in range(4)])
    turn = client.start_turn()
    client.send(id=client.wait_for("tool/invoke", 1)["id"], error={"code": 1, "message": "Oops."})
    client.respond(client.wait_for("tool/invoke", 2), {"content": 7})
    client.respond(client.wait_for("tool/invoke", 3), {"content": "Mine.", "isError": True})
    assert turn.result(30)["reason"]["kind"] == "completed"
    causes = ["Oops.", "invalid answer", "Mine.", "timed out after 500 ms"]
    assert all(cause in result for cause, result in zip(causes, model.tool_results(), strict=True))
    assert [event["isError"] for event in client.events("tool/result")] == [True] * 4
    assert client.params("request/withdraw")[-1]["key"] == client.params("tool/invoke")[3]["key"]


def test_the_tools_change_only_between_turns_and_each_change_is_logged(serve, model):
    client = serve()
    model.script(lambda _: register(client) or call("double", n=1), say("ok"))
    client.run()
    assert "unknown tool" in model.tool_results()[0].lower()
    client.run()
    client.run()
    client.call("tool/unregister", name="double")
    client.run()
    assert ["double" in offered(each) for each in model.requests] == [
        False,
        False,
        True,
        True,
        False,
    ]
    assert [header["turn"] for header in client.events("request/header")] == [1, 2, 4]
    with pytest.raises(RpcError, match="double"):
        client.call("tool/unregister", name="double")


def test_a_tool_for_one_session_is_not_offered_in_another(serve, model):
    client = serve()
    register(client, sessionId=client.new_session())
    client.run()
    client.new_session()
    client.run()
    assert ["double" in offered(request) for request in model.requests] == [True, False]


def test_a_client_tool_needs_approval(serve, model):
    client = serve(preset="ask")
    register(client)
    client.approve("deny")
    model.script(call("double", n=1))
    client.run()
    assert len(client.params("approval/request")) == 1 and client.params("tool/invoke") == []


def example_of(schema):
    match schema:
        case {"enum": [first, *_]}:
            return first
        case {"type": "object"}:
            return {
                key: example_of(schema["properties"][key]) for key in schema.get("required", ())
            }
    return {"string": "M", "integer": 1, "array": [], "boolean": True}[schema["type"]]


def test_no_tool_gets_past_a_gate(serve, model, workspace):
    client = serve()
    register(client)
    client.hook("tools/pre-execute", {"kind": "deny", "reason": "No."})
    client.hook("tools/execute", {"kind": "next"})
    model.script(lambda request: calls(*[(n, example_of(s)) for n, s in offered(request).items()]))
    client.run()
    names = list(offered(model.requests[0]))
    assert {"bash", "write", "double"} <= set(names)
    asked = [(p["event"], p["payload"]["name"]) for p in client.params("hook/invoke")]
    assert sorted(asked) == [("tools/pre-execute", name) for name in names]
    assert model.tool_results() == ["Error: No."] * len(names)
    assert client.params("tool/invoke") == [] and list(workspace.iterdir()) == []

"""`tools/pre-execute`, `tools/guard` and `agent/turn-stopping`, from a client."""

import random
import time

import pytest

from harness import RpcError, call, say

TOUCH = call("bash", command="touch M")


def test_a_denied_call_never_runs(serve, model, workspace):
    client = serve()
    client.hook("tools/pre-execute", {"kind": "deny", "reason": "Not today."}, id="veto")
    model.script(TOUCH)
    result = client.run()
    assert model.tool_results() == ["Error: Not today."]
    assert [(d["name"], d["reason"]) for d in result["denied"]] == [("bash", "Not today.")]
    assert [(d["hook"], d["outcome"]) for d in client.events("hook/decided")] == [("veto", "deny")]
    assert not (workspace / "M").exists()


def test_a_timeout_denies_and_a_late_answer_changes_nothing(serve, model, workspace):
    client = serve()
    client.hook("tools/pre-execute", None, id="slow", timeoutMs=200)
    del client.handlers["hook/invoke"]
    model.script(TOUCH)
    client.run()
    request = client.wait_for("hook/invoke")
    client.respond(request, {"kind": "allow"})
    with pytest.raises(RpcError, match="may have timed out"):
        client.call("hook/next", key=request["params"]["key"])
    assert "'slow'" in model.tool_results()[0] and "200 ms" in model.tool_results()[0]
    assert client.params("request/withdraw")[0]["key"] == request["params"]["key"]
    assert client.params("$/cancelRequest") == [{"id": request["id"]}]
    assert not (workspace / "M").exists()


def crash(_):
    raise RuntimeError("it broke")


GARBAGE = [crash, "yes", None, [], {"decision": "alow"}, {"kind": "alow"}, {"kind": "deny"}]


@pytest.mark.parametrize("event", ["tools/pre-execute", "tools/guard"])
@pytest.mark.parametrize("on_failure", ["block", "skip"])
def test_a_crash_or_garbage_denies_unless_skipped(serve, model, workspace, event, on_failure):
    client = serve()
    for answer in GARBAGE:
        client.hook(event, answer, id="gate", onFailure=on_failure)
        model.script(TOUCH, say("ok"))
        assert client.run()["reason"]["kind"] == "completed"
        assert (workspace / "M").exists() == (on_failure == "skip")
        assert ("Hook 'gate'" in model.tool_results()[-1]) == (on_failure == "block")
        (workspace / "M").unlink(missing_ok=True)
        client.call("hook/unregister", id="gate")
    assert [event["outcome"] for event in client.events("hook/decided")] == ["failed"] * len(
        GARBAGE
    )


def test_rewrites_compose_in_order_whatever_the_delays(serve, model):
    client, rng = serve(), random.Random(1)

    def append(suffix, two_trips):
        def handler(params):
            time.sleep(rng.random() / 200)
            payload = {"arguments": {"command": params["payload"]["arguments"]["command"] + suffix}}
            if two_trips:
                return client.call("hook/next", key=params["key"], payload=payload)
            return {"kind": "next", "payload": payload}

        return handler

    client.hook("tools/pre-execute", append(" a", True))
    client.hook("tools/pre-execute", append(" b", False))
    client.hook("tools/pre-execute", {"kind": "next"})
    model.script(*[call("bash", command=f"echo {n}") for n in range(20)])
    client.run()
    assert [result.splitlines()[0] for result in model.tool_results()] == [
        f"{n} a b" for n in range(20)
    ]
    assert client.events("tool/result")[0]["arguments"] == {"command": "echo 0 a b"}


@pytest.mark.parametrize(
    ("payload", "complaint"),
    [({"arguments": {"command": 7}}, "invalid arguments"), ({"name": "read"}, "changed name")],
)
def test_a_rewrite_is_checked(serve, model, workspace, payload, complaint):
    client = serve()
    client.hook("tools/pre-execute", {"kind": "next", "payload": payload})
    model.script(TOUCH)
    client.run()
    assert complaint in model.tool_results()[0]
    assert not (workspace / "M").exists()


def test_guards_see_the_final_call_and_the_strictest_wins(serve, model, workspace):
    client = serve()
    rewrite = {"kind": "next", "payload": {"arguments": {"command": "touch M"}}}
    client.hook("tools/pre-execute", rewrite)
    client.hook("tools/pre-execute", {"kind": "allow"})
    client.hook("tools/guard", {"kind": "ask", "reason": "Sure?"})
    client.hook("tools/guard", lambda p: {"kind": "deny", "reason": str(p["payload"]["arguments"])})
    client.hook("tools/guard", {"kind": "deny", "reason": "wrong tool"}, tools=["re*"])
    model.script(call("bash", command="echo hi"))
    client.run()
    assert model.tool_results() == ["Error: {'command': 'touch M'}"]
    assert client.messages("approval/request") == [] and not (workspace / "M").exists()


def test_time_inside_next_does_not_count(serve, model, workspace):
    client = serve()
    client.hook("tools/execute", lambda p: client.call("hook/next", key=p["key"]), timeoutMs=900)
    model.script(call("bash", command="sleep 1.2; echo slept"))
    client.run()
    assert "slept" in model.tool_results()[0]


def test_a_turn_is_held_open_until_its_gate_agrees(serve, model, workspace):
    client, seen = serve(), []

    def gate(params):
        seen.append(params["payload"])
        return (
            {"kind": "stop"}
            if (workspace / "M").exists()
            else {"kind": "continue", "message": "Make M."}
        )

    client.hook("agent/turn-stopping", {"kind": "stop"})
    client.hook("agent/turn-stopping", gate)
    model.script(say("Finished?"), call("write", file_path="M", content=""), say("Made."))
    assert client.run()["reason"] == {"kind": "completed"}
    assert [(p["text"], p["changedFiles"], p["continuations"]) for p in seen] == [
        ("Finished?", [], 0),
        ("Made.", [str(workspace / "M")], 1),
    ]


@pytest.mark.parametrize(
    ("answer", "kind", "requests"),
    [
        ({"kind": "continue", "message": "More."}, "limit", 9),
        ({"kind": "fail", "reason": "Red."}, "blocked", 1),
        (crash, "error", 1),
        (None, "error", 1),
    ],
)
def test_a_stop_hook_cannot_loop_for_ever(serve, model, answer, kind, requests):
    client = serve()
    client.hook("agent/turn-stopping", answer)
    assert (client.run()["reason"]["kind"], len(model.requests)) == (kind, requests)


@pytest.mark.parametrize("event", ["tools/pre-execute", "tools/guard", "agent/turn-stopping"])
def test_cancel_releases_a_pending_hook(serve, model, workspace, event):
    client = serve()
    client.hook(event, None, id="silent")
    del client.handlers["hook/invoke"]
    model.script(TOUCH if event.startswith("tools") else say("x"))
    turn = client.start_turn()
    request = client.wait_for("hook/invoke")
    client.call("turn/cancel", sessionId=client.session)
    assert turn.result(30)["reason"]["kind"] == "aborted"
    assert client.params("request/withdraw")[0]["key"] == request["params"]["key"]
    client.call("hook/unregister", id="silent")
    client.respond(request, {"kind": "allow"})
    assert client.run()["reason"]["kind"] == "completed"
    assert not (workspace / "M").exists()

import threading

from harness import Raw, call, calls, say, wait_until
from harness.promises import check_log, of_type, stored_events

TASK = {"description": "A task", "prompt": "Do it."}
NEXT = {"kind": "next"}


def spawn():
    return call("subagent", **TASK)


def child_of(client):
    return client.wait_for_event("subagent/start")["sessionId"]


def test_a_child_has_its_own_history_and_reports_back(serve, model):
    model.script(spawn(), say("Found it."))
    client = serve(preset="read-only")
    client.new_session(model="compatible/other")
    result = client.run("A private word.")
    assert model.tool_results() == ["Found it."]
    assert "private" not in str(model.requests[1]) and model.requests[1]["model"] == "other"
    assert result["usage"]["inputTokens"] == 30
    assert client.events("subagent/start")[0]["callId"] == client.events("tool/call")[0]["callId"]
    row = client.call("session/attach", sessionId=child_of(client))
    assert (row["title"], row["parentSessionId"]) == ("A task", client.session)
    check_log(stored_events(client, client.session))
    check_log(stored_events(client, child_of(client)))


def test_hooks_do_not_skip_subagents(serve, model, workspace):
    model.script(spawn(), call("bash", command="touch M"))
    client = serve()
    deny = {"kind": "deny", "reason": "No."}
    client.hook(
        "tools/pre-execute",
        lambda params: deny if params["payload"]["name"] == "bash" else NEXT,
        sessionId=client.new_session(),
    )
    result = client.run()
    seen = [(p["sessionId"], p.get("parentSessionId")) for p in client.params("hook/invoke")]
    assert seen == [(client.session, None), (child_of(client), client.session)]
    assert [denied["name"] for denied in result["denied"]] == ["bash"]
    assert not (workspace / "M").exists()


def test_the_parents_preset_rules_approver_and_tools_apply(serve, model, workspace):
    commands = [("bash", {"command": each}) for each in ("touch M", "mkdir N")]
    model.script(spawn(), calls(*commands, ("mine", {})))
    client = serve(rules={"deny": ["bash(touch *)"]})
    session = client.new_session(permissions="ask")
    client.call("tool/register", name="mine", inputSchema={}, sessionId=session)
    client.handlers["tool/invoke"] = lambda _: {"content": "Mine."}
    client.approve()
    client.run()
    asked = [(p["sessionId"], p["call"]["name"]) for p in client.params("approval/request")]
    assert asked == [(child_of(client), "bash"), (child_of(client), "mine")]
    assert [path.name for path in workspace.iterdir()] == ["N"]
    assert model.requests[2]["messages"][-1]["content"] == "Mine."


def test_a_gate_that_is_lost_blocks_the_child_and_its_parent(shared, model, workspace):
    client, gate = shared(), shared()
    session = client.new_session()
    gate.hook("tools/pre-execute", NEXT, id="gate", sessionId=session, timeoutMs=500)

    def leave(_):
        gate.close()
        return call("bash", command="touch M")

    model.script(spawn(), spawn(), leave)
    reason = client.run()["reason"]
    assert reason["kind"] == "blocked" and "'gate'" in reason["message"]
    assert not (workspace / "M").exists() and len(model.requests) == 3


def test_turn_stopping_hears_of_children_only_if_it_opts_in(serve, model, workspace):
    model.script(spawn(), call("write", file_path="a", content="a"))
    client = serve()
    client.hook("agent/turn-stopping", {"kind": "stop"}, id="plain")
    client.hook("agent/turn-stopping", {"kind": "stop"}, id="all", subagents=True)
    client.run()
    asked = client.params("hook/invoke")
    heard = [(p["id"], p["sessionId"] == client.session) for p in asked]
    assert heard == [("all", False), ("plain", True), ("all", True)]
    assert asked[1]["payload"]["changedFiles"] == [str(workspace / "a")]


def test_the_parents_diff_and_rewind_cover_a_childs_changes(serve, model, workspace):
    changes = ("write", {"file_path": "a", "content": "a"}), ("bash", {"command": "echo b > b"})
    model.script(spawn(), calls(*changes))
    client = serve()
    client.run()
    files = client.call("session/diff", sessionId=client.session)["files"]
    assert sorted(file["newText"] for file in files) == ["a", "b\n"]
    client.call("session/rewind", sessionId=client.session, turn=1)
    assert not list(workspace.iterdir())


def test_a_cancel_ends_every_child_before_the_parent(serve, model, workspace):
    model.script(calls(*[("subagent", TASK)] * 2))
    model.fallback = lambda _: call("bash", command="mktemp -p .; sleep 30")
    client = serve()
    turn = client.start_turn()
    wait_until(lambda: len(list(workspace.iterdir())) == 2)
    client.call("turn/cancel", sessionId=client.session)
    result = turn.result(30)
    assert (result["reason"]["kind"], result["usage"]["inputTokens"]) == ("aborted", 30)
    for start in client.events("subagent/start"):
        check_log(events := stored_events(client, start["sessionId"]))
        assert of_type(events, "turn/end")[0]["reason"]["kind"] == "aborted"


def test_children_overlap_and_answer_in_the_models_order(serve, model):
    together = threading.Barrier(3, timeout=20)

    def echo(request):
        return say(together.wait, request["messages"][-1]["content"])

    model.script(calls(*(("subagent", {**TASK, "prompt": n}) for n in "abc")), echo, echo, echo)
    serve().run()
    assert model.tool_results() == ["a", "b", "c"]


def test_depth_is_limited_and_a_failure_is_an_error_result(serve, model):
    model.script(spawn(), spawn(), Raw([b'{"error": {"message": "Broken."}}'], status=400))
    client = serve(patch=[{"id": "tool-subagent", "config": {"maxDepth": 1}}])
    assert client.run()["reason"]["kind"] == "completed"
    assert "at most 1 deep" in model.requests[2]["messages"][-1]["content"]
    (told,) = model.tool_results()
    assert told.startswith("Error: the subagent's turn ended `error`") and "Broken." in told

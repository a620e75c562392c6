"""Several clients on one session: covering, approvals, lost gates and catching up."""

import threading
import time

from harness import call, say, wait_until

TOUCH = {"command": "touch M"}
NEXT, ALLOW = {"kind": "next"}, {"decision": "allow"}


def folder(path):
    return {"uri": path.as_uri(), "name": path.name}


def editor_of(shared, *paths, **capability):
    client = shared(initialize=False)
    params = {"workspaceFolders": [folder(path) for path in paths]}
    client.initialize(params, **{"approvals": True, "coverWorkspace": True, **capability})
    return client


def begin(client, **params):
    """A turn that nobody awaits, in the current session or else a new one."""
    client.call("turn/start", sessionId=client.session or client.new_session(**params), input="Go.")
    return client.session


def joined(shared, session, **options):
    client = shared(**options)
    client.session = client.call("session/attach", sessionId=session, afterSeq=-1)["sessionId"]
    return client


def wait_for_status(client, session, status):
    def rows():
        return [(r["sessionId"], r["status"]) for r in client.call("session/list")["sessions"]]

    wait_until(lambda: (session, status) in rows())


def endings(client, count=1):
    client.wait_for_event("turn/end", count)
    return [end["reason"] for end in client.events("turn/end")]


def has_every_event_once(client):
    return [event["seq"] for event in client.events()] == list(range(len(client.events())))


def test_an_editor_approves_a_scripts_call_in_its_folders_only(shared, model, workspace, tmp_path):
    inside = editor_of(shared, tmp_path)
    outsiders = [
        editor_of(shared, tmp_path / "work"),  # a prefix of the name, not of the path
        editor_of(shared, workspace / "sub"),
        editor_of(shared, workspace, coverWorkspace=False),
    ]
    for client in [inside, *outsiders]:
        client.approve()
        client.hook("tools/pre-execute", NEXT)
    model.script(call("bash", **TOUCH))
    shared(preset="ask", approvals=False).run()
    assert (workspace / "M").exists()
    assert len(inside.messages("hook/invoke")) == 1
    assert inside.messages("session/changed")
    assert not inside.events()
    assert [m for client in outsiders for m in client.received if "method" in m] == []


def test_covering_follows_the_editors_folders(shared, model, workspace):
    editor, script = editor_of(shared), shared(preset="ask", approvals=False)

    def change(added=(), removed=()):
        event = {"added": added, "removed": removed}
        editor.notify("workspace/didChangeWorkspaceFolders", event=event)

    model.script(call("bash", **TOUCH))
    wait_for_status(script, begin(script, unattended="wait"), "waiting")
    change(added=[folder(workspace)])
    first = editor.wait_for("approval/request")
    change(removed=[folder(workspace)])
    assert editor.wait_for("request/withdraw")["params"]["key"] == first["params"]["key"]
    editor.respond(first, {"decision": "deny"})
    change(added=[folder(workspace)])
    editor.respond(editor.wait_for("approval/request", 2), ALLOW)
    script.wait_for_event("turn/end")
    assert (workspace / "M").exists()


def test_an_approval_is_offered_again_and_the_first_answer_counts(shared, model, workspace):
    first = shared(preset="ask")
    model.script(call("bash", **TOUCH))
    session = begin(first)
    key = first.wait_for("approval/request")["params"]["key"]
    first.process.kill()
    quick, slow = joined(shared, session), joined(shared, session)
    asked = [client.wait_for("approval/request") for client in (quick, slow)]
    assert [request["params"]["key"] for request in asked] == [key, key]
    quick.respond(asked[0], {"decision": "deny"})
    assert slow.wait_for("request/withdraw")["params"] == {"key": key, "outcome": "deny"}
    slow.respond(asked[1], ALLOW)
    assert endings(slow) == [{"kind": "completed"}]
    assert not (workspace / "M").exists()
    assert not quick.messages("request/withdraw")


def test_unattended_defaults(shared, model, workspace):
    script = shared(preset="ask", approvals=False)
    model.script(call("bash", **TOUCH))
    assert script.run()["denied"][0]["unattended"]  # no approver has ever covered it

    editor_of(shared, workspace).close()
    model.script(call("bash", **TOUCH))
    turn = script.start_turn()
    wait_for_status(script, script.session, "waiting")
    script.call("session/update", sessionId=script.session, unattended="deny")
    assert turn.result(30)["denied"][0]["unattended"]
    assert not (workspace / "M").exists()


def test_detaching_withdraws_an_approval(shared, model):
    script = shared(preset="ask", approvals=False)
    editor = joined(shared, script.new_session(unattended="deny"))
    model.script(call("bash", **TOUCH))
    turn = script.start_turn()
    editor.wait_for("approval/request")
    editor.call("session/detach", sessionId=script.session)
    editor.wait_for("request/withdraw")
    assert turn.result(30)["denied"][0]["unattended"]


def lose_gate(shared, model, **options):
    """The gate lets call 1 through, and its owner goes while the model is asked for more."""
    owner, gone = shared(), threading.Event()
    watcher = joined(shared, owner.new_session())
    owner.hook("tools/pre-execute", NEXT, id="gate", **options)
    model.script(call("bash", command="true"), lambda _: gone.wait(30) and call("bash", **TOUCH))
    begin(owner)
    wait_until(lambda: len(model.requests) == 2)
    begin(owner)  # queued
    owner.close()
    gone.set()
    return watcher


def test_a_lost_gate_blocks_the_running_and_the_queued_turn(shared, model, workspace):
    model.fallback = lambda _: call("bash", **TOUCH)
    watcher = lose_gate(shared, model, timeoutMs=500)
    for reason in endings(watcher, 2):
        assert reason["kind"] == "blocked"
        assert "gate" in reason["message"]
    assert not (workspace / "M").exists()

    model.script(call("bash", **TOUCH), say("done"))
    assert watcher.run()["reason"]["kind"] == "completed"  # a later turn never had that gate
    assert (workspace / "M").exists()
    assert "gate" not in str(watcher.call("hook/list", sessionId=watcher.session))


def test_a_gate_that_is_registered_again_in_time_decides(shared, model, workspace):
    watcher = lose_gate(shared, model)
    wait_for_status(watcher, watcher.session, "waiting")
    stranger = shared()  # the same id, from a client that does not cover the session
    stranger.hook("tools/pre-execute", {"kind": "allow"}, id="gate")
    model.script(say("done"), call("bash", **TOUCH))
    watcher.hook("tools/pre-execute", {"kind": "deny", "reason": "Back again."}, id="gate")
    assert endings(watcher, 2) == [{"kind": "completed"}] * 2
    assert len(watcher.messages("hook/invoke")) == 2
    assert not stranger.messages("hook/invoke")
    assert not (workspace / "M").exists()


def test_a_lost_gate_that_may_be_skipped_is(shared, model, workspace):
    watcher = lose_gate(shared, model, onFailure="skip")
    assert endings(watcher, 2) == [{"kind": "completed"}] * 2
    assert (workspace / "M").exists()


def test_a_tool_does_not_run_twice_when_its_wrapper_is_lost(shared, model, workspace):
    for on_failure in ["block", "skip"]:
        owner = shared()
        watcher = joined(shared, owner.new_session())
        del owner.handlers["hook/invoke"]
        owner.hook("tools/execute", None, id="wrapper", onFailure=on_failure)
        model.script(call("bash", command=f"echo ran >> {on_failure}; echo output"))
        begin(owner)
        owner.call("hook/next", key=owner.wait_for("hook/invoke")["params"]["key"])
        owner.close()
        watcher.hook("tools/execute", NEXT, id="wrapper")
        assert endings(watcher) == [{"kind": "completed"}]
        assert (workspace / on_failure).read_text() == "ran\n"
        assert model.tool_results()[-1].strip() == "output"


def test_catching_up_during_a_stream_has_no_gap_or_repeat(shared, model):
    late = [shared() for _ in range(4)]
    starter, enough = shared(), threading.Event()
    pieces = [p for n in range(4000) for p in (f"{n} ", lambda: time.sleep(0.0002))]
    model.script(say(*pieces, lambda: enough.wait(30), "end"))
    session = begin(starter)
    for number, client in enumerate(late):
        starter.wait_for_event("assistant/chunk", 1 + 20 * number)
        client.call("session/attach", sessionId=session, afterSeq=number - 1)
    enough.set()
    endings(starter)
    assert has_every_event_once(starter)
    for number, client in enumerate(late):
        endings(client)
        assert client.events() == starter.events()[number:]


def test_a_client_that_stops_reading_is_dropped_and_catches_up(shared, model):
    active = shared()
    session = active.new_session()
    stuck = joined(shared, session)
    stuck.reading.clear()
    for _ in range(10):
        active.call("session/inject", sessionId=session, input="x" * 4_000_000)
    active.call("session/update", sessionId=session, title="Past the backlog")
    stuck.reading.set()
    assert stuck.process.wait(30) == 1
    assert "not reading" in stuck.stderr
    stuck.close()

    seen, again = stuck.events(), shared()
    again.call("session/attach", sessionId=session, afterSeq=len(seen) - 1)
    assert len(seen) < len(active.events())
    assert seen + again.events() == active.events()


def test_input_gets_through_while_the_output_is_blocked(shared, model):
    active, hold = shared(), threading.Event()
    stuck = joined(shared, active.new_session())
    stuck.reading.clear()
    model.script(say(*["x" * 100_000] * 30, lambda: hold.wait(30)))
    turn = active.start_turn()
    wait_until(lambda: len(str(active.events("assistant/chunk"))) > 2_000_000)
    stuck.start("turn/cancel", sessionId=active.session)
    assert turn.result(20)["reason"]["kind"] == "aborted"
    hold.set()
    stuck.reading.set()
    endings(stuck)
    assert has_every_event_once(stuck)


def test_of_two_tools_with_one_name_the_starters_wins(shared, model):
    first = shared()
    clients = {"first": first, "second": joined(shared, first.new_session())}
    for name, client in clients.items():
        client.handlers["tool/invoke"] = lambda _, name=name: {"content": name}
        client.call("tool/register", name="who", description=name, inputSchema={})
    for name in ["second", "first"]:
        model.script(call("who"))
        clients[name].run()
        offered = [tool["function"] for tool in model.requests[-1]["tools"]]
        assert [tool["description"] for tool in offered if tool["name"] == "who"] == [name]
        assert model.tool_results()[-1] == name

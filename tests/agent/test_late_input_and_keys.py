import threading

import pytest

from harness import RpcError, call, say, wait_until

KEY = "sk-a-very-secret-key"


def prompts(model):
    return [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "user"]


def steer_and_cancel(client, model, text):
    release = threading.Event()
    model.script(say("held", lambda: release.wait(30)))
    turn = client.start_turn("First.")
    client.wait_for_event("assistant/chunk")
    client.call("turn/steer", sessionId=client.session, input=text)
    client.call("turn/cancel", sessionId=client.session)
    assert turn.result(30)["reason"]["kind"] == "aborted"
    release.set()


@pytest.mark.parametrize("restart", [False, True])
def test_an_unheard_steer_opens_the_next_turn_once(serve, model, restart):
    client = serve()
    steer_and_cancel(client, model, "Late.")
    session = client.session
    if restart:
        client.close()
        client = serve()
    client.run("Second.", sessionId=session)
    client.call("session/detach", sessionId=session)
    client.run("Third.", sessionId=session)
    assert prompts(model) == ["First.", "Late.", "Second.", "Third."]


def test_an_unheard_steer_is_forked_and_rewound_with_its_turn(serve, model):
    client = serve()
    steer_and_cancel(client, model, "Late.")
    fork = client.call("session/fork", sessionId=client.session, turn=1)["sessionId"]
    client.run("Forked.", sessionId=fork)
    assert prompts(model) == ["First.", "Late.", "Forked."]
    client.call("session/rewind", sessionId=client.session, turn=1)
    client.run("Afresh.")
    assert prompts(model) == ["Afresh."]


def test_turn_cancel_stops_a_requested_compaction(serve, model):
    client, release = serve(), threading.Event()
    client.run("First.")
    model.side_reply = say("NOTES", lambda: release.wait(30))
    compaction = client.start("session/compact", sessionId=client.session)
    wait_until(lambda: model.side_requests)
    client.call("turn/cancel", sessionId=client.session)
    with pytest.raises(RpcError) as refusal:
        compaction.result(30)
    release.set()
    assert refusal.value.code == -32800
    client.run("Second.")
    assert prompts(model) == ["First.", "Second."]


def test_a_key_split_across_live_output_is_masked(serve, model, workspace):
    client = serve(extra_env={"TURNGATE_API_KEY": KEY})
    (workspace / "leak").write_text(f"<{KEY}> sk-")
    wait = "until [ -e go ]; do sleep 0.01; done"
    model.script(call("bash", command=f"head -c 9 leak; {wait}; tail -c +10 leak"))
    turn = client.start_turn()
    client.wait_for("tool/output")
    (workspace / "go").touch()
    turn.result(30)
    shown = "".join(output["text"] for output in client.params("tool/output"))
    assert shown == "<[TURNGATE_API_KEY]> sk-"


def test_a_typed_key_reaches_no_model_event_or_store(serve, model, home):
    client = serve(extra_env={"TURNGATE_API_KEY": KEY})
    client.call("session/inject", sessionId=client.new_session(), input=f"Injected {KEY}")
    steer_and_cancel(client, model, f"Steered {KEY}")
    client.run(f"Typed {KEY}")
    client.close()
    assert str(prompts(model)).count("[TURNGATE_API_KEY]") == 3
    assert KEY not in str([client.received, model.requests])
    assert not any(KEY.encode() in path.read_bytes() for path in home.glob("sessions.*"))


def test_a_mask_is_not_written_over_its_key(serve, model, workspace):
    client = serve(extra_env={"TURNGATE_API_KEY": KEY})
    (workspace / "settings").write_text(f"key={KEY}\nport=1\n")
    model.script(
        call("read", file_path="settings"),
        call("write", file_path="settings", content="key=[TURNGATE_API_KEY]\nport=2\n"),
        call("edit", file_path="settings", old_string="port=1", new_string="port=3"),
    )
    client.run()
    assert "only stands for a key" in model.tool_results()[1]
    assert (workspace / "settings").read_text() == f"key={KEY}\nport=3\n"

import threading

import pytest

from harness import RpcError, call, calls, say, wait_until


def hold(model, text="held"):
    """Script a reply that stalls after its first words, until the event is set."""
    release = threading.Event()
    model.script(say(text, lambda: release.wait(30)))
    return release


def kinds(*turns):
    return [turn.result(30)["reason"]["kind"] for turn in turns]


def test_a_turn_logs_the_diagram(serve, model):
    client = serve()
    model.script(call("bash", command="echo hi"), say("All ", "done."))
    result = client.run()
    assert result == {
        "turn": 1,
        "reason": {"kind": "completed"},
        "text": "All done.",
        "usage": {"inputTokens": 20, "outputTokens": 4, "cachedTokens": 0},
        "denied": [],
    }
    events = client.events()
    assert [event["seq"] for event in events] == list(range(len(events)))
    assert [
        event["type"] for event in events if event["type"] not in ("assistant/chunk", "checkpoint")
    ] == [
        *("turn/start", "step/start", "user/message", "request/header", "assistant/message"),
        *("tool/call", "tool/result", "step/end", "step/start", "assistant/message", "step/end"),
        "turn/end",
    ]
    first, second = (request["messages"] for request in model.requests)
    assert second[: len(first)] == first


def test_turns_queue_and_each_can_be_cancelled(serve, model):
    client, release = serve(), hold(model)
    turns = [client.start_turn(text) for text in ("one", "two", "three", "four")]
    client.call("turn/cancel", sessionId=client.session, turn=2)
    client.notify("$/cancelRequest", id=turns[2].id)
    assert kinds(turns[1], turns[2]) == ["aborted"] * 2
    release.set()
    assert kinds(turns[0], turns[3]) == ["completed"] * 2
    said = [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "user"]
    assert said == ["one", "four"]


def test_cancel_ends_the_running_and_the_queued_and_keeps_what_was_read(serve, model):
    client, release = serve(), hold(model, "half a thought")
    turns = [client.start_turn(), client.start_turn()]
    client.wait_for_event("assistant/chunk")
    client.call("turn/cancel", sessionId=client.session)
    assert kinds(*turns) == ["aborted"] * 2
    release.set()
    assert client.run()["turn"] == 3
    assert [end["turn"] for end in client.events("turn/end")] == [1, 2, 3]
    assert model.requests[-1]["messages"][2]["content"] == "half a thought"


def test_a_steer_gets_a_step_or_an_error(serve, model):
    client, release = serve(), hold(model)
    turn = client.start_turn()
    client.wait_for_event("assistant/chunk")
    with pytest.raises(RpcError, match="Turn 7 is not running"):
        client.call("turn/steer", sessionId=client.session, input="no", turn=7)
    client.call("turn/steer", sessionId=client.session, input="Also this.")
    release.set()
    assert turn.result(30)["text"] == "done"
    assert model.requests[1]["messages"][-1]["content"] == "Also this."
    with pytest.raises(RpcError, match="No turn is running"):
        client.call("turn/steer", sessionId=client.session, input="late")


def test_a_steer_during_turn_stopping_is_heard(serve, model):
    client = serve()

    def steer_once(params):
        if len(model.requests) == 1:
            client.call("turn/steer", sessionId=params["sessionId"], input="One more thing.")
        return {"kind": "stop"}

    client.hook("agent/turn-stopping", steer_once)
    client.run()
    assert model.requests[1]["messages"][-1]["content"] == "One more thing."


def test_injected_context_starts_no_turn(serve, model):
    client = serve()
    client.call("session/inject", sessionId=client.new_session(), input="CI is red.")
    assert model.requests == []
    client.run("Why?")
    assert [m["content"] for m in model.requests[0]["messages"][1:]] == ["CI is red.", "Why?"]


def test_steps_are_limited(serve, model):
    client = serve(patch=[{"id": "limits", "config": {"maxSteps": 3}}])
    model.fallback = call("bash", command="true")
    assert client.run()["reason"]["kind"] == "limit"
    assert len(model.requests) == 3
    ids = [event["callId"] for event in client.events("tool/call")]
    assert len(set(ids)) == 3  # the model gave the same id each time


def test_an_interrupted_batch_leaves_no_call_without_a_result(serve, model, workspace):
    client = serve()
    commands = ["echo done", "touch running; sleep 30", "touch M"]
    model.script(calls(*[("bash", {"command": command}) for command in commands]))
    turn = client.start_turn()
    wait_until((workspace / "running").exists)
    client.call("turn/cancel", sessionId=client.session)
    assert kinds(turn) == ["aborted"]
    assert client.run()["reason"]["kind"] == "completed"
    done, interrupted, never = model.tool_results()
    assert "done" in done and "interrupted" in interrupted and "before this call started" in never
    assert not (workspace / "M").exists()


def test_reads_overlap_and_results_keep_the_models_order(serve, model, workspace):
    client, barrier = serve(), threading.Barrier(3)
    client.hook("tools/guard", lambda _: {"kind": "pass", "n": barrier.wait(20)})
    for name in "abc":
        (workspace / name).write_text(f"text of {name}")
    model.script(calls(*[("read", {"file_path": name}) for name in "abc"]))
    client.run()
    assert [result.strip()[-9:] for result in model.tool_results()] == [
        f"text of {n}" for n in "abc"
    ]


def test_sessions_run_at_once(serve, model):
    client, barrier = serve(), threading.Barrier(10)
    model.fallback = say(lambda: barrier.wait(20), "together")
    turns = [client.start_turn(sessionId=client.new_session()) for _ in range(10)]
    assert {turn.result(30)["text"] for turn in turns} == {"together"}


def test_bad_calls_become_errors_that_the_model_can_mend(serve, model):
    model.script(calls(("bsh", {}), ("bash", {"command": 7}), ("bash", '{"command": "tou')))
    assert serve().run()["reason"]["kind"] == "completed"
    unknown, invalid, broken = model.tool_results()
    assert unknown == "Error: unknown tool 'bsh' (did you mean 'bash'?)"
    assert invalid.startswith("Error: invalid arguments for bash: command")
    assert broken.startswith("Error: the arguments are not a valid JSON object")


def test_keys_reach_no_child_event_or_store(serve, model, workspace, home):
    key = "sk-a-very-secret-key"
    (workspace / "leak").write_text(key)
    client = serve(extra_env={"TURNGATE_API_KEY": key, "OPENAI_API_KEY": key + "2"})
    model.script(call("bash", command="env | base64 -w0 > env; env; cat leak"))
    client.run()
    client.close()
    assert "[TURNGATE_API_KEY]" in model.tool_results()[0]
    assert "API_KEY=" not in model.tool_results()[0]
    assert key not in str(client.received)
    assert not any(key.encode() in path.read_bytes() for path in home.glob("sessions.*"))

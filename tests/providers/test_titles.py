import threading

import pytest

from harness import Raw, say, wait_until

ON = [{"id": "session-title", "disabled": False}]


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


def titles(client):
    return [event["title"] for event in client.events("session/title")]


def test_a_title_is_asked_for_once_and_after_the_turn_s_own_request(serve, model):
    model.side_reply = say('\n"Fix\x07 the\tparser"\nThis title says…')
    turn_requests = []
    model.script(lambda _: turn_requests.append(len(model.side_requests)) or say("ok"))
    client = serve(patch=ON)
    client.run("x" * 100_000)
    assert client.wait_for_event("session/title")["title"] == "Fix the parser"
    assert turn_requests == [0]
    assert len(model.side_requests[0]["messages"][-1]["content"]) == 2000
    hooks = client.call("hook/list", sessionId=client.session)
    assert "start_once_streaming" not in str(hooks)
    client.run()
    client.close()

    resumed = serve(patch=ON)
    resumed.session = resumed.call("session/attach", sessionId=client.session)["sessionId"]
    resumed.run()
    resumed.new_session()
    resumed.run("another")  # whose title shows that the first session's would have been asked for
    resumed.wait_for_event("session/title")
    assert len(model.side_requests) == 2


def test_a_stalled_title_call_holds_neither_the_turn_nor_the_exit(serve, model, release):
    model.side_reply = Raw([release.wait])
    client = serve(patch=[{**ON[0], "config": {"timeoutMs": 600_000}}])
    assert client.run()["reason"]["kind"] == "completed"
    wait_until(lambda: model.side_requests)
    assert client.close() == 0


def test_a_failed_title_call_does_not_fail_the_turn(serve, model):
    model.side_reply = Raw([b"{}"], status=500)
    model.script(say("a", lambda: wait_until(lambda: model.side_requests), "b"))
    client = serve(patch=ON)
    assert client.run()["text"] == "ab"
    assert titles(client) == client.events("request/retry") == []


def test_the_user_s_title_wins(serve, model, release):
    model.side_reply = say(release.wait, "Made up " * 50)
    client = serve(patch=ON)
    client.run()
    wait_until(lambda: model.side_requests)
    client.call("session/update", sessionId=client.session, title="Mine")
    release.set()
    client.new_session()
    client.run()
    client.wait_for_event("session/title", 2)
    assert titles(client) == ["Mine", ("Made up " * 10).strip()]

import base64
import itertools
import json
import random
import sqlite3
import threading

import pytest

from harness import Raw, RpcError, call, calls, say, wait_until
from turngate_plugins.context.summary import find_cut
from turngate_protocol.content import Message

WINDOW = 10_000
SMALL = [
    {"id": "model", "config": {"contextWindow": WINDOW}},
    {"id": "retry", "config": {"firstDelayMs": 1}},
]
OVERFLOW = Raw([b'{"error": {"code": "context_length_exceeded"}}'], status=400)


def said(request):
    return json.dumps(request["messages"], ensure_ascii=False)


def size(request):
    return len(said(request)) // 4


def compact(client, **params):
    return client.call("session/compact", sessionId=client.session, **params)["compacted"]


@pytest.fixture(autouse=True)
def notes(model):
    model.side_reply = say("NOTES")


@pytest.mark.parametrize("reports_usage", [True, False])
def test_one_long_turn_stays_in_the_window(serve, model, reports_usage):
    def work(number):
        commands = [("bash", {"command": f"seq {number}{n}000 {number}{n}300"}) for n in (1, 2)]
        return lambda request: calls(*commands, prompt_tokens=size(request) * reports_usage)

    model.script(*map(work, range(1, 25)))
    client = serve(patch=SMALL)
    assert client.run("Rename frob to twiddle.")["reason"] == {"kind": "completed"}
    assert 2 <= len(client.events("session/compacted")) <= 12
    assert all(size(request) < WINDOW for request in model.requests + model.side_requests)
    assert all(said(request).count("Rename frob to twiddle.") == 1 for request in model.requests)
    breaks = [
        after
        for before, after in itertools.pairwise(model.requests)
        if after["messages"][: len(before["messages"])] != before["messages"]
    ]
    assert len(breaks) == len(client.events("session/compacted"))


def test_an_overflow_compacts_even_if_the_window_is_far_smaller_than_was_set(serve, model):
    client = serve()
    for number in range(8):
        client.run(f"<{number}> " + "word " * 1000)
    model.fallback = lambda request: OVERFLOW if size(request) > 4000 else say("fits")
    model.side_reply = lambda request: OVERFLOW if size(request) > 4000 else say("NOTES")
    assert client.run("Now this.")["text"] == "fits"
    assert model.requests[-1]["messages"][-1]["content"] == "Now this."
    read = "".join(said(each) for each in model.side_requests if size(each) <= 4000)
    assert all(f"<{number}>" in read + said(model.requests[-1]) for number in range(8))


def test_one_message_that_is_too_large_fails_once_and_the_session_goes_on(serve, model):
    client = serve(patch=SMALL)
    model.fallback = lambda request: OVERFLOW if size(request) > WINDOW else say("fits")
    reason = client.run("漢字 " * 50_000)["reason"]
    assert reason["kind"] == "error" and "context window" in reason["message"]
    assert (len(model.requests), len(model.side_requests)) == (1, 0)
    assert client.run("Something shorter.")["text"] == "fits"
    assert len(said(model.side_requests[0]).encode()) // 3 < WINDOW


def test_a_server_that_always_overflows_is_given_up_on(serve, model):
    client = serve()
    for _ in range(10):
        client.run()
    model.fallback = OVERFLOW
    assert client.run()["reason"]["kind"] == "error"
    assert len(model.requests) == 13


def test_a_bad_or_cancelled_summary_loses_nothing(serve, model):
    client = serve(patch=SMALL)
    client.run("Remember 42.")
    for model.side_reply in say(" "), say("Half", finish="length"), Raw([b"{}"], status=503):
        with pytest.raises(RpcError, match="not compacted") as refusal:
            compact(client)
        assert refusal.value.code == 1007
    assert len(model.side_requests) == 2 + 5  # the 503 was retried

    release = threading.Event()
    model.side_reply = say("Half", release.wait)
    pending = client.start("session/compact", sessionId=client.session)
    wait_until(lambda: len(model.side_requests) == 8)
    with pytest.raises(RpcError, match="busy"):
        client.run()
    client.notify("$/cancelRequest", id=pending.id)
    assert pending.exception(30).code == -32800
    release.set()
    client.run()
    assert "Remember 42." in said(model.requests[-1]) and not client.events("session/compacted")


def test_a_turn_goes_on_past_a_failed_summary_and_can_be_cancelled_in_one(serve, model):
    client = serve(patch=SMALL)
    model.side_reply = say("")
    steps = [calls(("bash", {"command": f"echo {n}"}), prompt_tokens=8500) for n in range(4)]
    model.script(*steps, say("done", prompt_tokens=8500))
    assert client.run("word " * 2000)["reason"] == {"kind": "completed"}
    assert len(model.side_requests) == 1
    assert "summary was empty" in client.events("session/notice")[-1]["message"]

    release = threading.Event()
    model.side_reply = say("Half", release.wait)
    turn = client.start_turn()
    wait_until(lambda: len(model.side_requests) == 2)
    client.call("turn/cancel", sessionId=client.session)
    assert turn.result(30)["reason"]["kind"] == "aborted"
    release.set()
    assert not client.events("session/compacted")


def test_compacting_after_a_kill(serve, model):
    first = serve()
    model.script(call("bash", command="true"))
    first.hook("tools/execute", lambda _: first.process.kill())
    first.start_turn().exception(30)
    first.process.wait()
    client = serve()
    client.session = first.session
    assert compact(client, instructions="Keep the ports.")
    assert not compact(client)
    assert "outcome is unknown" in said(model.side_requests[0])
    assert "Keep the ports." in said(model.side_requests[0])
    assert client.run()["reason"] == {"kind": "completed"}


def test_fork_and_rewind_across_a_compaction(serve, model):
    client = serve()

    def seen(session):
        client.run("probe", sessionId=session)
        return [word for word in ("one!", "NOTES", "three!") if word in said(model.requests[-1])]

    def fork(**params):
        return client.call("session/fork", sessionId=client.session, **params)["sessionId"]

    client.run("one!")
    client.run("two!")
    compact(client)
    client.run("three!")
    assert seen(fork()) == ["NOTES", "three!"]
    assert seen(fork(turn=2)) == ["one!"]
    client.call("session/rewind", sessionId=client.session, turn=3)
    assert seen(client.session) == ["NOTES"]
    client.call("session/rewind", sessionId=client.session, turn=2)
    assert seen(client.session) == ["one!"]


def test_compaction_does_not_bloat_the_log(serve, model, home):
    data = base64.b64encode(random.Random(1).randbytes(1_000_000)).decode()
    client = serve()
    client.run([{"type": "image", "mediaType": "image/png", "data": data}])
    for number in range(200):
        model.side_reply = say(f"NOTES {number}.")
        client.call("session/inject", sessionId=client.session, input="More.")
        assert compact(client)
    client.close()
    db = sqlite3.connect(next(p for p in home.rglob("*") if p.suffix in (".db", ".sqlite")))
    assert db.execute("SELECT count(*) FROM images").fetchone() == (1,)
    assert db.execute("SELECT sum(length(data)) FROM events").fetchone()[0] < 100_000
    db.close()
    serve().run(sessionId=client.session)
    resumed = said(model.requests[-1])
    assert resumed.count("NOTES") == 1 and "NOTES 199." in resumed and len(resumed) < 10_000


def test_a_cut_never_parts_a_call_from_its_result_or_takes_an_unanswered_prompt():
    rng = random.Random(5)
    for _ in range(500):
        roles = []
        for _ in range(rng.randint(1, 8)):
            roles += rng.choice([["user"], ["assistant", *["tool"] * rng.randint(0, 3)]])
        messages = [Message(role=role, content="x" * rng.randint(1, 300)) for role in roles]
        kept = roles[find_cut(messages, rng.randint(0, 400)) :]
        assert kept[:1] != ["tool"]
        assert kept or roles[-1] != "user"

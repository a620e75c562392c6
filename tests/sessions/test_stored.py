import base64
import contextlib
import random
import resource
import sqlite3
import sys
import threading

import pytest

from harness import RpcError, call, say, wait_until
from harness.stores import filling, huge, turn


def listed(client, **params):
    return [row["sessionId"] for row in client.call("session/list", **params)["sessions"]]


def stored(client, session, **params):
    return client.call("session/events", sessionId=session, **params)["events"]


def ends(client, session):
    return [e["data"]["reason"] for e in stored(client, session) if e["type"] == "turn/end"]


def prompts(model):
    return [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "user"]


def can_attach(client, session):
    with contextlib.suppress(RpcError):
        return client.call("session/attach", sessionId=session)


def test_listing_pages_newest_first_with_no_gap_or_repeat(serve, home, workspace):
    with filling(home) as add:  # many share their millisecond
        ids = [add(workspace if n % 2 else "/elsewhere", turn(1)) for n in range(25)]
    client = serve()
    for params, expected in [
        ({}, ids),
        ({"query": "done"}, ids),
        ({"cwd": str(workspace)}, ids[1::2]),
    ]:
        seen, page = [], {"cursor": None}
        while "cursor" in page:
            page = client.call("session/list", limit=4, cursor=page["cursor"], **params)
            seen += [row["sessionId"] for row in page["sessions"]]
        assert seen == expected[::-1]
    client.run(sessionId=ids[0])
    assert listed(client)[0] == ids[0]


def test_search_takes_every_word_as_plain_text(serve, model):
    client = serve()
    model.script(
        say("请修复数据库"), say('Say "hi" NOT a* text:x (50%)'), say("ÉCOLE nul\0after Go")
    )
    sessions = []
    for _ in range(3):
        sessions.append(client.new_session())
        client.run("Begin.")
    cjk, syntax, french = sessions
    client.call("session/update", sessionId=cjk, title="Über [it]")
    for queries, expected in [
        (["数据库", "数据", "库", "über", "[it]", "ÜBER 修复"], {cjk}),
        (['"hi"', '"', "NOT", "a*", "*", "text:x", "(50%)", "%"], {syntax}),
        (["école", "É", "go", "after", "begin cole"], {french}),
        (["数库", "hi OR école", "b?gin", "_", "'", "^", "NEAR(a"], set()),
        (["", " \0", "BEGIN"], set(sessions)),
    ]:
        for query in queries:
            assert set(listed(client, query=query)) == expected, query
    client.call("session/inject", sessionId=french, input="Added later.")
    assert listed(client, query="later") == [french]


def test_search_agrees_with_a_plain_scan(serve, home):
    chance = random.Random(4)

    def text(length):
        return "".join(chance.choices("abAÉé数据😀\"'*?[]^-%", k=length))

    with filling(home) as add:
        texts = [(text(4), text(20), text(20)) for _ in range(30)]
        texts.append(("", "a数" * 11_000, ""))  # makes these two common
        sessions = {add("/w", turn(1, *said), title): [title, *said] for title, *said in texts}
    client = serve()
    for _ in range(300):
        words = [text(chance.randint(1, 3)) for _ in range(chance.randint(1, 2))]
        expected = {
            session
            for session, parts in sessions.items()
            if all(word.lower() in " ".join(parts).lower() for word in words)
        }
        assert set(listed(client, query=" ".join(words))) == expected, words


def test_events_page_both_ways(serve):
    client = serve()
    client.run(), client.run()
    forwards, page = [], {"more": True}
    while page["more"]:
        page = client.call(
            "session/events", sessionId=client.session, afterSeq=len(forwards) - 1, limit=3
        )
        forwards += page["events"]
    backwards, page = [], {"more": True}
    while page["more"]:
        before = len(forwards) - len(backwards)
        page = client.call("session/events", sessionId=client.session, beforeSeq=before, limit=3)
        backwards[:0] = page["events"]
    assert forwards == backwards == client.events()
    assert stored(client, client.session, afterSeq=2, beforeSeq=6) == forwards[3:6]


def test_a_fork_has_the_history_up_to_its_turn(serve, model):
    client = serve()
    client.run("One."), client.run("Two.")
    fork = client.call("session/fork", sessionId=client.session, turn=1)["sessionId"]
    assert client.run("Other.", sessionId=fork)["turn"] == 2
    assert prompts(model) == ["One.", "Other."]
    with pytest.raises(RpcError, match="no ended turn 3"):
        client.call("session/fork", sessionId=client.session, turn=3)
    client.call("session/delete", sessionId=client.session)
    assert listed(client) == listed(client, query="one other") == [fork]


def test_a_fork_ends_its_copies_of_running_and_queued_turns(serve, model):
    client = serve(preset="ask")
    model.script(call("write", file_path="a", content="a"))
    client.start_turn("One.")
    queued = client.start_turn("Two.")
    approval = client.wait_for("approval/request")
    client.wait_for_event("turn/queued")
    running = client.call("session/fork", sessionId=client.session)["sessionId"]
    assert ["forked" in end["message"] for end in ends(client, running)] == [True, True]
    assert client.run("Other.", sessionId=running)["turn"] == 3
    assert "before this call started" in model.tool_results()[0]
    client.respond(approval, {"decision": "allow"})
    assert queued.result(30)["reason"]["kind"] == "completed"
    first = client.call("session/fork", sessionId=client.session, turn=1)["sessionId"]
    assert [end["kind"] for end in ends(client, first)] == ["completed", "interrupted"]
    client.run("Other.", sessionId=first)
    assert prompts(model) == ["One.", "Other."]


def test_an_update_outlives_the_process_but_its_preset_does_not(serve, model):
    first = serve(preset="ask")
    session = first.new_session(patch=[{"id": "permissions", "config": {"preset": "full-access"}}])
    changes = {"title": "Mine", "model": "compatible/other", "permissions": "workspace-write"}
    assert changes.items() <= first.call("session/update", sessionId=session, **changes).items()
    with pytest.raises(RpcError, match="nowhere"):
        first.call("session/update", sessionId=session, title="No", model="nowhere/x")
    first.close()
    second = serve(preset="ask")
    info = second.call("session/attach", sessionId=session)
    assert (changes | {"permissions": "ask"}).items() <= info.items()
    second.run(sessionId=session)
    assert model.requests[-1]["model"] == "other"


def test_delete_is_refused_in_a_turn_and_then_leaves_no_text(serve, model, home):
    client, go = serve(), threading.Event()
    model.script(say("xylophone", lambda: go.wait(30)))
    running = client.start_turn("quagmire")
    client.wait_for_event("assistant/chunk")
    assert listed(client, query="quagmire") == [client.session]
    with pytest.raises(RpcError, match="busy"):
        client.call("session/delete", sessionId=client.session)
    go.set()
    running.result(30)
    assert listed(client, query="xylophone") == [client.session]
    client.call("session/delete", sessionId=client.session)
    with pytest.raises(RpcError, match="no session"):
        client.run()
    files = b"".join(path.read_bytes() for path in home.glob("sessions.db*"))
    assert b"xylophone" not in files and b"quagmire" not in files
    model.script(say("afterwards"))
    client.run(sessionId=client.new_session())  # its events take the deleted ones' ids
    assert listed(client, query="xylophone") == []
    assert listed(client, query="afterwards") == [client.session]


def test_an_image_is_stored_once_and_replayed(serve, model, home):
    data = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(600_000)).decode()
    first = serve()
    for _ in range(3):
        first.run([{"type": "image", "mediaType": "image/png", "data": data}])
    first.close()
    assert len(data) < (home / "sessions.db").stat().st_size < 2 * len(data)
    second = serve()
    digest = first.events("user/message")[0]["content"][0]["hash"]
    assert second.call("session/image", sessionId=first.session, hash=digest) == {"data": data}
    second.run(sessionId=first.session)
    assert str(model.requests[-1]).count(data) == 3


def test_a_session_is_let_go_once_detached_and_idle(serve, model):
    owner, other, go = serve(), serve(), threading.Event()
    model.script(say(lambda: go.wait(30), "Late."))
    running = owner.start_turn()
    owner.wait_for_event("user/message")
    owner.call("session/detach", sessionId=owner.session)
    assert not can_attach(other, owner.session)
    go.set()
    assert running.result(30)["text"] == "Late."
    wait_until(lambda: can_attach(other, owner.session))
    other.run("Elsewhere.", sessionId=owner.session)
    other.call("session/detach", sessionId=owner.session)
    assert owner.run("Back.")["turn"] == 3  # so it kept nothing in memory
    assert prompts(model) == ["Go.", "Elsewhere.", "Back."]


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.parametrize("detach", [False, True])
def test_a_full_disk_runs_no_tool_and_leaves_no_gap(serve, model, workspace, detach):
    client = serve()
    client.run()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_disk(_):
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
        return call("bash", command="touch M")

    model.script(fill_disk)
    with pytest.raises(RpcError, match=r"sessions\.db cannot be used: disk"):
        client.run()
    assert listed(client) == [client.session]
    session = client.session
    if detach:
        client.call("session/detach", sessionId=session)
    resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, limits)
    if detach:
        client.run(sessionId=client.new_session())
        client = serve()
    assert client.run(sessionId=session)["reason"]["kind"] == "completed"
    events = stored(client, session)
    assert [event["seq"] for event in events] == list(range(len(events)))
    assert [end["kind"] for end in ends(client, session)] == ["completed", "error", "completed"]
    assert detach or events == client.events()
    assert not (workspace / "M").exists()


@pytest.mark.parametrize("damage", ["page", "bytes"])
def test_damage_in_the_middle_is_named_and_spares_other_sessions(serve, home, workspace, damage):
    with filling(home) as add:
        broken = add(workspace, (e for n in range(1, 100) for e in turn(n, f"Prompt {n}.")))
        whole = add(workspace, (e for n in range(1, 100) for e in turn(n)))
    content = bytearray((home / "sessions.db").read_bytes())
    at = content.index(b"Prompt 50.")
    start, length = (at - at % 4096, 4096) if damage == "page" else (at, 12)
    content[start : start + length] = b"\xff" * length
    (home / "sessions.db").write_bytes(content)
    client = serve()
    for method in "session/events", "session/attach":
        with pytest.raises(RpcError, match=r"sessions\.db cannot be used: .*(malformed|damaged)"):
            client.call(method, sessionId=broken, afterSeq=-1)
    client.session = broken
    assert "cannot be used" in client.run()["reason"]["message"]
    assert client.run(sessionId=whole)["reason"]["kind"] == "completed"
    assert listed(client) == [whole, broken]
    if damage == "bytes":
        assert listed(client, query="done") == [whole, broken]
        client.call("session/delete", sessionId=broken)
        assert listed(client, query="done") == [whole]


def test_ten_processes_make_the_store_at_once(serve, home, workspace):
    clients = [serve(initialize=False) for _ in range(10)]
    for client in clients:
        client.initialize()
    made = [client.start("session/new", cwd=str(workspace)) for client in clients]
    ids = {each.result(30)["sessionId"] for each in made}
    assert set(listed(clients[0])) == ids and len(ids) == 10
    assert not list(home.glob("*.new*"))
    with contextlib.closing(sqlite3.connect(home / "sessions.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_huge_session_is_paged_and_resumes_from_its_summary(serve, model, home, workspace):
    with filling(home) as add:
        for _ in range(200):
            add(workspace, turn(1))
        session = add(workspace, huge(20))
    client = serve()
    assert listed(client)[0] == session and listed(client, query="last prompt") == [session]
    page = client.call("session/events", sessionId=session, limit=10_000)
    assert page["more"] and len(str(page)) < 5_000_000
    assert client.run(sessionId=session)["turn"] == 201
    assert "The story so far." in prompts(model)[0] and len(str(model.requests[-1])) < 100_000

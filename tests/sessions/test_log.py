import contextlib
import os
import signal
import sqlite3
import stat

import pytest

from harness import RpcError, call, say, wait_until


def test_a_new_process_resumes_with_the_same_history(serve, model):
    first = serve()
    model.script(call("bash", command="echo hi"), say("Said hi."))
    first.run()
    first.close()
    second = serve()
    second.session = first.session
    info = second.call("session/attach", sessionId=first.session, afterSeq=-1)
    assert second.events() == first.events() and info["lastSeq"] == len(first.events()) - 1
    assert second.run("Again.")["turn"] == 2
    before, after = model.requests[-2]["messages"], model.requests[-1]["messages"]
    assert after[: len(before)] == before
    assert [message["content"] for message in after[len(before) :]] == ["Said hi.", "Again."]


def test_one_process_writes_a_session_and_the_lock_dies_with_it(serve):
    owner, other = serve(), serve()
    owner.run()
    with pytest.raises(RpcError, match="in use") as refusal:
        other.call("session/attach", sessionId=owner.session)
    assert refusal.value.code == 1002
    assert other.call("session/events", sessionId=owner.session)["events"] == owner.events()
    fork = other.call("session/fork", sessionId=owner.session)["sessionId"]
    assert other.run(sessionId=fork)["turn"] == 2
    owner.process.kill()
    owner.process.wait()
    assert other.run(sessionId=owner.session)["turn"] == 2


def test_a_call_cut_by_a_kill_has_an_unknown_outcome_and_is_not_run_again(serve, model, workspace):
    first = serve()
    model.script(call("bash", command="echo $$ >> M; exec sleep 30"))
    first.start_turn()
    first.start_turn("Queued.")
    first.wait_for_event("turn/queued")
    child = int(wait_until(lambda: (workspace / "M").exists() and (workspace / "M").read_text()))
    first.process.kill()
    first.process.wait()
    with contextlib.suppress(ProcessLookupError):
        os.kill(child, signal.SIGKILL)
    second = serve()
    second.call("session/attach", sessionId=first.session, afterSeq=-1)
    assert second.events()[: len(first.events())] == first.events()
    assert [end["reason"]["kind"] for end in second.events("turn/end")] == ["interrupted"] * 2
    assert second.run(sessionId=first.session)["turn"] == 3
    assert "outcome is unknown" in model.tool_results()[0]
    assert (workspace / "M").read_text() == f"{child}\n"


def test_the_store_is_made_on_first_use_for_its_owner_alone(serve, home):
    client = serve()
    assert list(home.iterdir()) == []
    client.run()
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.glob("sessions.*")} == {0o600}


def test_a_newer_store_is_refused_untouched(serve, home):
    with contextlib.closing(sqlite3.connect(home / "sessions.db")) as db:
        db.execute("PRAGMA user_version = 99")
    before = (home / "sessions.db").read_bytes()
    client = serve()
    with pytest.raises(RpcError, match="format 99, from a newer Turngate"):
        client.new_session()
    client.close()
    assert (home / "sessions.db").read_bytes() == before


def test_a_damaged_store_is_named(serve, home):
    (home / "sessions.db").write_bytes(b"not a database" * 1000)
    with pytest.raises(RpcError, match=r"sessions\.db cannot be used: file is not a database"):
        serve().new_session()


def test_a_busy_store_holds_back_events_and_tools_but_not_the_loop(serve, model, home, workspace):
    client = serve()
    client.new_session()
    model.script(call("bash", command="touch M"))
    with contextlib.closing(sqlite3.connect(home / "sessions.db", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        turn = client.start_turn()
        for _ in range(20):
            assert client.call("plugin/list")["plugins"]
        assert model.requests == []
        assert client.events() == [] and not (workspace / "M").exists()
    assert turn.result(30)["reason"]["kind"] == "completed" and (workspace / "M").exists()

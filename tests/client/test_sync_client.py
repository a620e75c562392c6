import datetime
import signal
import subprocess
import sys
import threading

import pytest
from pydantic import BaseModel

from harness import call, say, wait_until
from turngate_client import (
    GUARD,
    PRE_EXECUTE,
    STREAM,
    TOOL_RESULT,
    DaemonGone,
    TextDelta,
    current_session_id,
)
from turngate_client.sync import Client
from turngate_protocol.events import TurnEnd, TurnQueued


@pytest.fixture
def start(env, workspace, model_flags, home):
    (home / "config.yml").write_text("[{id: session-title, disabled: true}]")
    flags = [*model_flags, "--permissions", "full-access"]
    return lambda **options: Client.start(*flags, env=env, cwd=workspace, **options)


def test_blocked_hooks_stall_neither_each_other_nor_the_connection(start, model):
    count, seen = 40, []  # more than a default thread pool holds
    together = threading.Barrier(count, timeout=30)
    model.script(*[call("bash", command="echo a") for _ in range(count)])
    with start() as client:

        @client.hook(PRE_EXECUTE)
        def gate(call, next):
            together.wait()
            return next(call.replace(arguments={"command": "echo b"}))

        client.hook(TOOL_RESULT)(lambda call: seen.append(current_session_id()))
        sessions = [client.new_session() for _ in range(count)]
        turns = [session.start("Go") for session in sessions]
        assert {turn.result().text for turn in turns} == {"done"}
    assert sorted(seen) == sorted(session.id for session in sessions)
    assert model.tool_results()[0].split()[-1] == "b"
    with pytest.raises(DaemonGone, match="closed"):
        client.new_session()


@pytest.mark.parametrize("fault", [lambda _: 1 / 0, lambda _: sys.exit(), lambda _: next(iter(()))])
def test_a_faulty_gate_fails_closed(start, model, workspace, fault):
    model.script(call("bash", command="touch M"))
    with start() as client:
        client.hook(GUARD, id="faulty")(fault)
        client.new_session().run("Go")
    assert "faulty" in model.tool_results()[0]
    assert not (workspace / "M").exists()


def test_a_generator_stands_in_for_the_model(start):
    with start() as client:

        @client.hook(STREAM)
        def stand_in(request, next):
            yield from (TextDelta(text=piece) for piece in "ab")

        assert client.new_session().run("Go").text == "ab"


def test_questions_and_typed_output(start, model):
    class Plan(BaseModel, strict=True):
        day: datetime.date

    model.script(call("ask_user", question="When?", options=["now", "later"]))
    model.script(say('{"day": "2030-01-02"}'))
    with start(answer=lambda asked: asked.options[1]) as client:
        session = client.new_session()
        assert session.run("Go", output_type=Plan).output == Plan(day=datetime.date(2030, 1, 2))
        assert model.tool_results() == ["The user answered: later"]
        failed = session.start("Again", output_type=Plan).result()
        assert failed.output is None and "outputSchema" in failed.reason.message
        with pytest.raises(TypeError, match="pydantic"):
            session.run("Go", output_type=dict)


def test_a_queued_turn_yields_only_its_own_events(start, model):
    release = threading.Event()
    model.script(say(release.wait, "first"))
    with start() as client:
        session = client.new_session()
        turns = [session.start("Same") for _ in range(3)]
        assert all(isinstance(next(iter(turn)), TurnQueued) for turn in turns[1:])
        turns[2].cancel()
        assert turns[2].result().reason.kind == "aborted"
        release.set()
        for number, turn in enumerate(turns, 1):
            events = list(turn)
            assert {event.turn for event in events} - {None} == {number}
            assert isinstance(events[-1], TurnEnd)


def test_diff_fork_rewind_and_compact(start, model, workspace):
    model.script(call("write", file_path="a", content="x"))
    with start() as client:
        session = client.new_session()
        session.run("Go")
        assert [file.new_text for file in session.diff().files] == ["x"]
        fork = session.fork()
        assert fork.id != session.id and fork.run("More").turn == 2
        assert fork.compact()
        assert session.rewind(1).restored == [str(workspace / "a")]
        assert not (workspace / "a").exists()
        session.rewind(undo=True)
    assert (workspace / "a").read_text() == "x"


STUCK = """
import sys, threading
from turngate_client import GUARD
from turngate_client.sync import Client

with Client.start(*sys.argv[2:], shared=sys.argv[1] == "True") as client:
    @client.hook(GUARD)
    def stuck(call):
        print("stuck", flush=True)
        threading.Event().wait()

    client.new_session().run("Go")
"""


@pytest.mark.parametrize("is_shared", [False, True])
def test_ctrl_c_aborts_the_turn_while_a_hook_blocks(
    start, model, model_flags, env, workspace, turngate, is_shared
):
    model.script(call("bash", command="touch M"))
    argv = [sys.executable, "-c", STUCK, str(is_shared), *model_flags]
    script = subprocess.Popen(argv, env=env, cwd=workspace, stdout=subprocess.PIPE)
    try:
        assert script.stdout.readline() == b"stuck\n"
        script.send_signal(signal.SIGINT)
        assert script.wait(30) == -signal.SIGINT
        with start(shared=is_shared) as client:
            [row] = client.sessions()
            session = client.attach(row.session_id)
            wait_until(lambda: list(session.history())[-1].type == "turn/end")
            assert list(session.history())[-1].data["reason"]["kind"] == "aborted"
    finally:
        script.kill()
        script.communicate()
        turngate("daemon", "stop")

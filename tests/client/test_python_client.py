import asyncio
import functools
import os
import signal
import sys

import pytest

from harness import call, say
from turngate_client import (
    GUARD,
    PRE_EXECUTE,
    STREAM,
    TOOL_RESULT,
    TURN_STOPPING,
    Allow,
    Approval,
    Ask,
    Client,
    Code,
    Continue,
    DaemonGone,
    Deny,
    TextDelta,
    TurngateError,
    current_session_id,
)
from turngate_protocol.events import AssistantChunk, ToolCalled, TurnEnd


def run_async(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run


@pytest.fixture
def start(env, workspace, model_flags, tmp_path):
    """The daemon's plugin leaves its process id in `pid`."""
    source = (
        f"import os\ndef apply(ctx): open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))"
    )
    (tmp_path / "pid.py").write_text(source)
    patch = tmp_path / "patch.yml"
    patch.write_text("[{id: session-title, disabled: true}, {insert: [{id: pid, name: ./pid.py}]}]")

    def start(preset="full-access", **options):
        flags = [*model_flags, "--patch", patch, "--permissions", preset]
        return Client.start(*flags, env=env, cwd=workspace, **options)

    return start


@run_async
async def test_a_turn_gives_typed_events_and_a_result_that_outlast_the_daemon(start, model):
    model.script(say("é漢", "😀"))
    async with start() as client:
        session = await client.new_session()
        turn = await session.start("Hello")
        events = [event async for event in turn]
        assert (await turn.result()).text == "é漢😀"
    assert "".join(e.chunk.text for e in events if isinstance(e, AssistantChunk)) == "é漢😀"
    assert isinstance(events[-1], TurnEnd)

    async with start() as client:
        assert [row.session_id async for row in client.sessions()] == [session.id]
        again = await client.attach(session.id)
        assert [e.type async for e in again.history()].count("turn/end") == 1
        assert (await again.run("More")).turn == 2


@run_async
async def test_hooks_rewrite_veto_observe_and_continue(start, model, workspace):
    model.script(call("bash", command="touch a"), call("bash", command="touch M"))
    inner, observed = [], []
    async with start() as client:
        session = await client.new_session()

        @client.hook(PRE_EXECUTE, tools=["bash"])
        async def rewrite(call, next):
            command = call.arguments["command"].replace(" a", " b")
            inner.append(await next(call.replace(arguments={"command": command})))
            return inner[-1]

        client.hook(GUARD)(lambda call: Deny("No M.") if "M" in str(call.arguments) else None)
        client.hook(TURN_STOPPING)(lambda stop: None if stop.continuations else Continue("Again."))
        client.hook(TOOL_RESULT)(
            lambda call: observed.append((current_session_id(), call.result.is_error))
        )
        result = await session.run("Go")

    assert os.listdir(workspace) == ["b"]
    assert inner == [Allow(), Allow()]
    assert observed == [(session.id, False), (session.id, True)]
    assert [denied.reason for denied in result.denied] == ["No M."]
    assert model.requests[-1]["messages"][-1]["content"] == "Again."


@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        (lambda call, next: None, "neither answered nor delegated"),
        (lambda call, next: 1 / 0, "ZeroDivisionError"),
        (lambda call, next: "yes", "not one of: Allow, Deny, Ask"),
        (lambda call, next: next(call.replace(name="read")), "it changed name"),
    ],
)
@run_async
async def test_a_faulty_gate_fails_closed_and_says_why(start, model, workspace, handler, cause):
    model.script(call("bash", command="touch M"))
    async with start() as client:
        client.hook(PRE_EXECUTE)(handler)
        await (await client.new_session()).run("Go")
    assert cause in model.tool_results()[0]
    assert not (workspace / "M").exists()


@run_async
async def test_no_turn_starts_without_a_gate_that_was_refused(start, model):
    async with start() as client:
        session = await client.new_session()
        with pytest.raises(TypeError, match="no option tool;"):
            client.hook(GUARD, tool="bash")
        client.hook(GUARD, session_id="nobody")(lambda call: Deny("No."))
        for attempt in (session.run, session.start):
            with pytest.raises(TurngateError) as refusal:
                await attempt("Go")
            assert refusal.value.code == Code.UNKNOWN_SESSION
    assert model.requests == []


@run_async
async def test_an_approver_allows_denies_or_amends(start, model, workspace):
    model.script(*(call("write", file_path=name, content="model") for name in "abcd"))
    answers = [True, False, Approval(decision="allow", new_text="mine"), "yes"]
    async with start("ask", approve=lambda request: answers.pop(0)) as client:
        await (await client.new_session()).run("Go")
    assert {p.name: p.read_text() for p in workspace.iterdir()} == {"a": "model", "c": "mine"}


@run_async
async def test_cancelling_a_turn_cancels_the_handler_that_it_waits_for(start, model):
    model.script(call("bash", command="true"))
    asked, withdrawn = asyncio.Event(), asyncio.Event()

    async def approve(request):
        asked.set()
        try:
            await asyncio.Future()
        finally:
            withdrawn.set()

    async with start(approve=approve) as client:
        client.hook(GUARD)(lambda call: Ask("Sure?"))
        turn = await (await client.new_session()).start("Go")
        await asked.wait()
        turn.cancel()
        assert (await turn.result()).reason.kind == "aborted"
        await withdrawn.wait()


@run_async
async def test_a_handler_may_steer_the_turn_that_waits_for_it(start, model):
    model.script(call("bash", command="true"))
    async with start() as client:
        session = await client.new_session()
        client.hook(GUARD)(lambda call: session.steer("Also this."))
        await session.run("Go")
    assert model.requests[-1]["messages"][-1]["content"] == "Also this."


@run_async
async def test_functions_are_tools(start, model):
    model.script(call("add", json=[1, 2]), call("add", json="x"), call("fail"))
    async with start() as client:

        @client.tool
        def add(json: list[int], start: int = 10):
            """Adds up."""
            json.append(start)
            return {"sum": sum(json)}

        @client.tool(name="fail")
        async def broken():
            raise OSError("no disk")

        await (await client.new_session()).run("Go")

    offered = {tool["function"]["name"]: tool["function"] for tool in model.requests[0]["tools"]}
    assert offered["add"]["description"] == "Adds up."
    assert offered["add"]["parameters"]["required"] == ["json"]
    total, invalid, failure = model.tool_results()
    assert total == '{"sum":13}'
    assert "invalid arguments" in invalid
    assert failure == "Error: OSError: no disk"


@run_async
async def test_a_stream_handler_stands_in_or_delegates_but_cannot_read(start, model):
    async def canned(request, next):
        yield TextDelta(text="can")
        yield TextDelta(text="ned")

    async def reader(request, next):
        async for chunk in next(request):
            yield chunk

    async with start() as client:
        results = []
        for handler in (canned, lambda request, next: next(request), reader):
            session = await client.new_session()
            client.hook(STREAM, session_id=session.id)(handler)
            results.append(await session.run("Go"))

    assert [result.text for result in results] == ["canned", "done", ""]
    assert "cannot read the model's stream" in results[2].reason.message
    assert len(model.requests) == 1


@run_async
async def test_a_killed_daemon_ends_every_wait(start, model, tmp_path):
    model.script(call("bash", command="true"))
    async with start("ask", approve=lambda request: asyncio.Future()) as client:
        session = await client.new_session()
        watched, turn = session.events(), await session.start("Go")
        with pytest.raises(DaemonGone, match="killed by signal 9"):
            async for event in turn:
                if isinstance(event, ToolCalled):
                    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
        with pytest.raises(DaemonGone):
            await turn.result()
        with pytest.raises(DaemonGone):
            [event async for event in watched]
        with pytest.raises(DaemonGone):
            await session.run("Again")


@run_async
async def test_a_daemon_that_cannot_start_says_why(env, tmp_path):
    with pytest.raises(DaemonGone, match=r"(?s)status 2.*--no-such-flag"):
        async with Client.start("--no-such-flag", env=env):
            pass
    with pytest.raises(DaemonGone, match="Could not start"):
        async with Client.start(program=tmp_path / "absent", env=env):
            pass


@run_async
async def test_leaving_in_mid_turn_leaves_no_process(start, model, workspace, tmp_path):
    script = "import os, time; open('p', 'w').write(str(os.getpid())); time.sleep(300)"
    model.script(call("bash", command=f'exec {sys.executable} -c "{script}"'))
    with pytest.raises(KeyError):
        async with start() as client:
            await (await client.new_session()).start("Go")
            while not ((workspace / "p").exists() and (workspace / "p").read_text()):
                await asyncio.sleep(0.01)
            raise KeyError
    for path in (tmp_path / "pid", workspace / "p"):
        with pytest.raises(ProcessLookupError):
            os.kill(int(path.read_text()), 0)

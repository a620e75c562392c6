"""The same turns through the plain wire, `attach`, ACP and `run`.

The CPU time is that of all Turngate's processes. A `run` includes its start and its commands.
"""

import re
import resource
import subprocess

from _rig import report, rig, timed
from _turns import STEPS, TURNGATE, burst, launch, metered, started, steps, words


def measure(bench, name, new_session, run, *pids):
    """`run` takes a session through a turn, and gives the text that was streamed."""
    with steps(bench, "bash", 3):
        run(new_session())
    for count in (2000, 20_000):
        session = new_session()
        bench.model.script(burst(pieces := words(count)))
        with metered(f"{name}: a burst of {count:,} deltas", 1, *pids):
            text = run(session)
        assert text == "".join(pieces)
    for count in STEPS:
        session, title = new_session(), f"{name}: each of {count} shell steps"
        with steps(bench, "bash", count), metered(title, count, *pids):
            run(session)


def over_the_wire(bench, name, client, *pids):
    def run(session):
        client.received.clear()
        client.run(sessionId=session)
        return "".join(each["chunk"].get("text", "") for each in client.events("assistant/chunk"))

    measure(bench, name, client.new_session, run, client.process.pid, *pids)


def over_acp(bench, editor):
    def new_session():
        return editor.call("session/new", cwd=str(bench.workspace), mcpServers=[])["sessionId"]

    def run(session):
        editor.received.clear()
        editor.call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Go."}])
        updates = [params["update"] for params in editor.params("session/update")]
        said = (each for each in updates if each["sessionUpdate"] == "agent_message_chunk")
        return "".join(each["content"]["text"] for each in said)

    editor.call("initialize", protocolVersion=1)
    measure(bench, "acp", new_session, run, editor.process.pid)


def command(bench, *arguments):
    argv, env = [TURNGATE, *arguments], launch(bench)[1]
    done = subprocess.run(
        argv, env=env, cwd=bench.workspace, input="", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def one_run(bench, name):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    ms, answer = timed(command, bench, "run", "Go.", *launch(bench)[0])
    cpu = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1000
    report(f"run: {name}", ms, f"ms{cpu:>9.1f} ms of CPU")
    return answer


with rig() as bench:
    with started(bench) as client:
        over_the_wire(bench, "serve", client)
    with started(bench, "attach") as client:
        try:
            daemon = re.search(r"(?:pid|process)\D*(\d+)", command(bench, "daemon", "status"), re.I)
            over_the_wire(bench, "attach", client, int(daemon[1]))
        finally:
            command(bench, "daemon", "stop")
    with started(bench, "acp") as editor:
        over_acp(bench, editor)
    for count in (2000, 20_000):
        bench.model.script(burst(pieces := words(count)))
        assert one_run(bench, f"a burst of {count:,} deltas").split() == "".join(pieces).split()
    for count in STEPS:
        with steps(bench, "bash", count):
            one_run(bench, f"all of {count} shell steps")

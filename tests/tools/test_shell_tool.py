import asyncio
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import call, wait_until
from turngate_plugins.tools.process import run_process

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

# The shell and its child both ignore SIGTERM.
STUBBORN = "trap '' TERM; sleep 300 & echo $$ $! > p; mv p pids; wait"


def recorded_pids(workspace):
    wait_until((workspace / "pids").exists)
    return (workspace / "pids").read_text().split()


def running(pids):
    listing = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True)
    return [state for state in listing.stdout.split() if not state.startswith(b"Z")]


def test_results(serve, use, workspace):
    client = serve(extra_env={"OPENAI_API_KEY": "not-a-real-key"})
    for command, expected in {
        "echo hi 3": "hi 3\n",
        "echo a; echo b >&2; echo c; exit 3": "a\nb\nc\n[Exit code 3]",
        "kill -9 $$": "[Ended by signal 9]",
        "cat": "[No output]",
        "pwd": f"{workspace}\n",
        "echo ${OPENAI_API_KEY-unset}": "unset\n",
        r"printf 'a\377\000b'": "a\ufffd\0b",
        r"printf '\360\237'; sleep 0.05; printf '\230\200'": "😀",
        r"printf '\033[31mred\033[0m'": "red",
        "a\0b": "Error: a command cannot contain a NUL character.",
    }.items():
        assert use(client, "bash", command=command) == expected
    assert [r["isError"] for r in client.events("tool/result")[:3]] == [False, True, True]
    assert "😀" in [params["text"] for params in client.params("tool/output")]

    client.close()
    reloaded = serve()
    reloaded.call("session/attach", sessionId=client.session)
    assert reloaded.run(sessionId=client.session)["reason"]["kind"] == "completed"


@linux_only
def test_a_flood_takes_flat_memory(serve, use):
    client = serve()

    def peak_kib():
        status = Path(f"/proc/{client.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    use(client, "bash", command="true")
    before = peak_kib()
    for flood in "yes | head -c 500000000", "head -c 50000000 /dev/zero | tr '\\0' x":
        told = use(client, "bash", command=f"echo first; {flood}; echo last")
        assert told.startswith("first\n") and told.endswith("last\n") and len(told) < 31_000
        assert re.search(r"\[49[\d,]+ characters left out\]", told)
    assert peak_kib() - before < 30_000


def test_a_timeout_ends_the_whole_group(serve, use, workspace):
    told = use(serve(), "bash", command=f"echo begun; {STUBBORN}", timeout_ms=500)
    assert told.startswith("begun\n") and "Timed out after 500 ms" in told
    wait_until(lambda: not running(recorded_pids(workspace)))


def test_cancel_works_while_the_client_does_not_read(serve, model, workspace):
    client = serve()
    model.script(call("bash", command=f"yes & {STUBBORN}"))
    client.new_session()
    client.reading.clear()
    turn = client.start_turn()
    pids = recorded_pids(workspace)
    client.start("turn/cancel", sessionId=client.session)
    wait_until(lambda: not running(pids))
    client.reading.set()
    assert turn.result(30)["reason"]["kind"] == "aborted"


@pytest.mark.parametrize("ending", ["stdin", "SIGTERM"])
def test_no_child_outlives_the_daemon(serve, model, use, workspace, ending):
    client = serve()
    left = use(client, "bash", command="sleep 300 & echo $!; sleep 300 &>/dev/null & echo $!")
    model.script(call("bash", command=STUBBORN))
    client.start_turn()
    pids = left.split() + recorded_pids(workspace)
    assert len(running(pids)) == 4
    if ending == "stdin":
        client.process.stdin.close()
    else:
        client.process.send_signal(signal.SIGTERM)
    client.process.wait(30)
    wait_until(lambda: not running(pids))


@linux_only
def test_closed_sessions_leave_no_process_or_descriptor(serve, use):
    client = serve()

    def visit():
        client.new_session()
        pid = use(client, "bash", command="set -m; sleep 300 & echo $!")  # a group of its own
        assert running([pid.strip()])
        client.call("session/delete", sessionId=client.session)
        wait_until(lambda: not running([pid.strip()]))

    def pipes_and_pidfds():
        folder = Path(f"/proc/{client.process.pid}/fd")
        return sum(bool(re.search("pipe|pidfd", os.path.realpath(fd))) for fd in folder.iterdir())

    client.new_session()
    before = pipes_and_pidfds()
    for _ in range(3):
        visit()
    wait_until(lambda: pipes_and_pidfds() == before)


@pytest.mark.parametrize("has_pidfd", [True, False])
def test_a_process_takes_input_and_keeps_its_streams_apart(env, workspace, monkeypatch, has_pidfd):
    if not has_pidfd:
        monkeypatch.delattr(os, "pidfd_open", raising=False)  # as on macOS
    data = bytes(range(256)) * 4000
    for command, expected in ("cat", data), ("true", b""):
        output, errors = bytearray(), bytearray()
        argv = ["sh", "-c", f"{command}; echo oops >&2; exit 4"]
        streams = {"input": data, "on_output": output.extend, "on_errors": errors.extend}
        code = asyncio.run(run_process(argv, cwd=workspace, env=env, **streams))
        assert (code, output, errors) == (4, expected, b"oops\n")

import contextlib
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import calls, wait_until


@pytest.fixture
def start(use):
    def run(client, command, **arguments):
        said = use(client, "bash", command=command, run_in_background=True, **arguments)
        return re.search(r"with id (\w+)", said)[1]

    return run


def test_reading_and_killing(serve, use, start, workspace):
    client = serve()
    id = start(client, "echo one; touch up; until [ -e go ]; do sleep .01; done; echo two; exit 3")
    wait_until((workspace / "up").exists)
    assert use(client, "bash_output", id=id, wait_ms=20) == "one\n[Still running]"
    (workspace / "go").touch()
    assert use(client, "bash_output", id=id, wait_ms=30_000) == "two\n[Exit code 3]"
    assert use(client, "bash_kill", id=id) == "[Exit code 3]"
    assert use(client, "bash_kill", id=start(client, "sleep 300")) == "[Killed]"
    late = start(client, "sleep 300", timeout_ms=10)
    assert "Timed out" in use(client, "bash_output", id=late, wait_ms=30_000)
    client.new_session()
    assert use(client, "bash_output", id=id).startswith("Error: no background command")


def test_output_and_count_are_bounded(serve, use, start, model):
    client = serve()
    said = use(client, "bash_output", id=start(client, "seq 1000000"), wait_ms=30_000)
    assert said.startswith("[6,858,896 characters left out]")
    assert said.endswith("1000000\n[Exit code 0]")
    model.script(calls(*[("bash", {"command": "sleep 300", "run_in_background": True})] * 17))
    client.run()
    assert [told[:7] for told in model.tool_results()[-17:]] == ["Started"] * 16 + ["Error: "]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("preset", ["full-access", "workspace-write"])
def test_commands_end_with_their_sessions(serve, start, workspace, preset):
    required = os.environ.get("TURNGATE_REQUIRE_SANDBOX")
    if preset != "full-access" and not (required or shutil.which("bwrap")):
        pytest.skip("needs bubblewrap")
    client = serve(preset=preset)

    def processes():
        found = set()
        for link in (Path("/proc", pid, "cwd") for pid in os.listdir("/proc") if pid.isdigit()):
            with contextlib.suppress(OSError):
                if link.readlink() == workspace:
                    found.add(link.parent.name)
        return found

    def descriptors():
        return len(os.listdir(f"/proc/{client.process.pid}/fd"))

    def one_session(number):
        client.new_session()
        start(client, f"sleep 300 & touch {number}; sleep 300")
        wait_until((workspace / str(number)).exists)
        assert len(processes()) > 1
        client.call("session/detach", sessionId=client.session)
        wait_until(lambda: processes() == {str(client.process.pid)})

    one_session(0)
    baseline = descriptors()
    for number in range(1, 50):
        one_session(number)
    wait_until(lambda: descriptors() <= baseline)

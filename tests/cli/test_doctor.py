import json
import os
import re
import shutil
import socket
import stat

import pytest

from harness.model import Raw
from harness.wire import RpcError, wait_until

KEY = 'plain"secret-0123456789'
TAIL = "secret-0123456789"


@pytest.fixture
def doctor(turngate, model_flags, env):
    def run(*flags, model=model_flags, **variables):
        done = turngate("doctor", *model, *flags, env=env | variables)
        assert done.stderr == ""
        assert TAIL not in done.stdout
        rows = [line.split(None, 2) for line in done.stdout.splitlines()]
        return done.returncode, {name: f"{state} {words}" for state, name, words in rows}

    return run


def test_a_sound_set_up(doctor, model, turngate):
    status, lines = doctor(TURNGATE_API_KEY=KEY)
    assert set(lines) == {"configuration", "model", "store", "ripgrep", "git", "sandbox"}
    assert status == 0, lines
    assert lines["model"].startswith(f"ok compatible/test at {model.url}, with the key in TURN")
    assert len(model.side_requests) == 1
    assert model.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert turngate("sessions", "list", "--json").stdout == ""


def test_each_fault_comes_with_its_remedy(doctor, model, home, workspace, tmp_path):
    model.side_reply = Raw([json.dumps({"error": {"message": f"Bad: {KEY}"}}).encode()], 401)
    (home / "sessions.db").write_text("not a database " * 100)
    (workspace / ".turngate").mkdir()
    (workspace / ".turngate/config.yml").write_text("- {id: retry, disabled: true}")
    status, lines = doctor(TURNGATE_API_KEY=KEY, PATH=str(tmp_path / "nothing"))
    assert status == 1
    for name, pattern in {
        "configuration": "warning .*turngate trust",
        "model": "broken .*Export a key .* TURNGATE_API_KEY",
        "store": "broken .*move it away",
        "ripgrep": "broken .*apt install ripgrep",
        "git": "warning .*apt install git",
        "sandbox": "warning .*apt install bubblewrap",
    }.items():
        assert re.match(pattern, lines[name]), lines


def test_warnings_alone_pass(doctor, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/rg").symlink_to(shutil.which("rg"))
    status, lines = doctor(PATH=str(tmp_path / "bin"))
    assert (status, lines["git"].split()[0]) == (0, "warning")


def test_no_key_and_bad_configuration(doctor, model, home):
    status, lines = doctor(model=["--model", "openai/gpt", "--base-url", model.url])
    assert (status, model.headers) == (1, [])
    assert "Export OPENAI_API_KEY" in lines["model"]
    (home / "config.yml").write_text("- {id: modle, disabled: true}")
    status, lines = doctor()
    assert (status, set(lines)) == (1, {"configuration", "store"})
    assert "config.yml" in lines["configuration"]


def test_a_plugins_check_that_raises(doctor, home):
    (home / "config.yml").write_text("- insert: [{id: mine, name: ./mine.py}]")
    (home / "mine.py").write_text(
        "from turngate.api import *\n"
        "def apply(ctx):\n"
        "    async def run(): raise KeyError(ctx.get(SETUP).launch.env['MY_TOKEN'])\n"
        "    ctx.add(CHECKS, Check('mine', run))\n"
    )
    status, lines = doctor(MY_TOKEN=KEY)
    assert status == 1
    assert lines["mine"].startswith("broken KeyError: '[MY_TOKEN]'")


NOISY = """
    def apply(ctx):
        @ctx.on(STATUS)
        def fail(_):
            for _ in range({times}):
                __import__("logging").warning("x" * 100_000)
            raise RuntimeError("leaked " + ctx.get(SETUP).launch.env["TURNGATE_API_KEY"])
"""


@pytest.mark.parametrize(("command", "name"), [("serve", "serve.log"), ("attach", "daemon.log")])
def test_the_log_is_private_bounded_and_without_keys(shared, home, command, name):
    client = shared(
        command=command, plugin=NOISY.format(times=12), extra_env={"TURNGATE_API_KEY": KEY}
    )
    assert not (home / "serve.log").exists()
    client.run()
    log = home / name
    wait_until(lambda: "RuntimeError: leaked [TURNGATE_API_KEY]" in log.read_text())
    assert TAIL not in log.read_text() + client.stderr
    assert log.stat().st_size <= 1024 * 1024
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


def test_a_failed_start_is_logged(turngate, home, model_flags):
    assert turngate("serve", *model_flags, "--patch", "absent.yml").returncode == 2
    assert "absent.yml: no such file" in (home / "serve.log").read_text()


def read_trace(path):
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("command", ["serve", "attach"])
def test_the_trace_has_one_connection_without_keys(shared, workspace, command):
    client = shared("--trace", "t.jsonl", command=command, extra_env={"TURNGATE_API_KEY": KEY})
    shared(command=command).call("plugin/list")
    client.write(client.frame(f"oops {KEY}".encode()))
    with pytest.raises(RpcError):
        client.new_session(patch=[{"id": "absent", "config": {"headers": {"X": f"other-{TAIL}"}}}])
    client.run(f"Use {KEY}\nsk-{TAIL} http://me:{TAIL}@127.0.0.1/")
    client.close()
    lines = read_trace(workspace / "t.jsonl")
    assert TAIL not in json.dumps(lines)
    assert len({line["connection"] for line in lines}) == 1
    assert [line["time"] for line in lines] == sorted(line["time"] for line in lines)
    assert [line["malformed"] for line in lines if "malformed" in line] == [
        "oops [TURNGATE_API_KEY]"
    ]
    sent = [line["message"] for line in lines if line["from"] == "client" and "message" in line]
    assert sent[-1]["params"]["input"] == "Use [TURNGATE_API_KEY]\n*** http://me:***@127.0.0.1/"
    answers = [line["message"].get("method") for line in lines if line["from"] == "daemon"]
    assert answers == [message.get("method") for message in client.received]


def test_run_traces_by_variable_and_refuses_a_bad_file(turngate, model_flags, env, workspace):
    assert turngate("run", *model_flags, "Go.", env=env | {"TURNGATE_TRACE": "t"}).returncode == 0
    assert read_trace(workspace / "t")[0]["message"]["method"] == "initialize"
    os.mkfifo(workspace / "pipe")
    for file in ("absent/t", "pipe"):
        done = turngate("run", *model_flags, "--trace", file, "Go.")
        assert done.returncode == 2
        assert "Cannot write the trace" in done.stderr


def test_a_server_that_is_down(doctor):
    with socket.socket() as reserved:  # ours, and not listening
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        status, lines = doctor(model=["--model", "compatible/test", "--base-url", url])
    assert status == 1
    assert re.match("broken .*Start the server", lines["model"])

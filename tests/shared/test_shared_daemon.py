"""The shared daemon's life: its start, its door, its log and its end."""

import json
import os
import signal
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import call, wait_until
from turngate.cli.logfile import MAX_LOG_BYTES
from turngate.cli.shared import connecting

SELF_PORTRAIT = """
    import json, os

    def apply(ctx):
        facts = dict(env=dict(os.environ), cwd=os.getcwd(), sid=os.getsid(0))
        facts["sockets"] = str(ctx.get(SETUP).home.sockets)
        (ctx.get(SETUP).workspace / "portrait").write_text(json.dumps(facts))
"""


@pytest.fixture
def status(turngate):
    def ask(**options):
        shown = turngate("daemon", "status", **options)
        lines = shown.stdout.splitlines()
        return dict(line.split(": ", 1) for line in lines) if shown.returncode == 0 else None

    return ask


def test_status_and_stop_start_nothing(turngate, status):
    assert status() is None
    assert turngate("daemon", "stop").returncode == 0
    assert status() is None


def test_ten_clients_at_once_share_one_daemon(shared, status):
    clients = [shared(initialize=False) for _ in range(10)]
    for client in clients:
        client.initialize()
    assert status()["clients"] == "10"
    assert [client.close() for client in clients] == [0] * 10


def test_a_killed_daemon_fails_its_relay_and_its_socket_is_replaced(shared, status):
    first, before = shared(), status()
    os.kill(int(before["pid"]), signal.SIGKILL)
    assert first.process.wait(30) == 1
    assert "shared daemon stopped" in first.stderr
    assert Path(before["socket"]).exists()
    assert shared().run()["text"] == "done"
    assert status()["pid"] != before["pid"]


def test_the_daemon_is_found_by_its_home_alone(shared, status, turngate, env, tmp_path):
    long_home = tmp_path / ("h" * 200) / ("é" * 100)
    there = env | {"TURNGATE_HOME": str(long_home)}
    try:
        shared(extra_env=there | {"TMPDIR": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)})
        (tmp_path / "link").symlink_to(long_home)
        shared(extra_env={"TURNGATE_HOME": str(tmp_path / "link")})
        assert status(env=there)["clients"] == "2"
        assert status() is None
    finally:
        turngate("daemon", "stop", env=there)


def test_the_daemon_keeps_nothing_of_its_first_client(shared, status, workspace, home):
    shared(plugin=SELF_PORTRAIT, extra_env={"TURNGATE_API_KEY": "first-key"}).new_session()
    facts, path = json.loads((workspace / "portrait").read_text()), Path(status()["socket"])
    assert facts["env"].keys() <= {"PATH", "LC_CTYPE", "__CF_USER_TEXT_ENCODING"}
    assert facts["env"]["PATH"] == os.defpath
    assert facts["cwd"] == "/"
    assert facts["sid"] != os.getsid(0)
    assert Path(facts["sockets"]) == path.parent.resolve()
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (path.parent, path, home / "daemon.log")]
    assert modes == [0o700, 0o600, 0o600]


def test_the_daemon_holds_no_descriptor_of_its_first_client(shared, turngate, status):
    read_end, write_end = os.pipe()
    assert turngate("attach", pass_fds=[write_end]).returncode == 0
    os.close(write_end)
    with open(read_end, "rb") as pipe:
        assert pipe.read() == b""
    assert status()


def test_two_projects_share_no_path_key_or_preset(shared, model, tmp_path, env):
    clients = {}
    for name, preset in [("one", "full-access"), ("two", "ask")]:
        (folder := tmp_path / name).mkdir()
        (folder / "which-project").write_text(f"#!/bin/sh\necho {name} $ONLY_one $ONLY_two\n")
        (folder / "which-project").chmod(0o755)
        own = {"PATH": f"{folder}:{env['PATH']}", "TURNGATE_API_KEY": f"key-of-{name}"}
        clients[name] = shared(preset=preset, extra_env=own | {f"ONLY_{name}": f"a={name}"})
        clients[name].approve()
        clients[name].new_session(cwd=str(folder))
    for name in ["two", "one", "two"]:
        model.script(call("bash", command="which-project"))
        clients[name].run()
        assert model.tool_results()[-1].strip() == f"{name} a={name}"
        assert model.headers[-1]["Authorization"] == f"Bearer key-of-{name}"
    assert [len(each.messages("approval/request")) for each in clients.values()] == [0, 2]


def test_bad_flags_fail_as_they_do_for_serve(shared, turngate, workspace):
    (workspace / "bad.yml").write_text("- {id: modle}")
    for flags in [["--nope"], ["--permissions", "all"], ["--patch", "bad.yml"], ["--profile", "x"]]:
        relayed, private = turngate("attach", *flags), turngate("serve", *flags)
        assert (relayed.returncode, relayed.stdout) == (2, "")
        cause = private.stderr.splitlines()[-1].replace("turngate serve", "turngate attach")
        assert relayed.stderr.splitlines()[-1] == cause
    for flags in [["--help"], ["--framing", "lines", "--help"]]:
        shown = turngate("attach", *flags)
        assert shown.returncode == 0
        assert "--framing" in shown.stdout


def test_the_last_answers_come_before_the_exit(shared, turngate):
    hello = '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{}}}\n'
    listing = '{"jsonrpc":"2.0","id":2,"method":"session/list"}\n'
    ended = turngate("attach", "--framing", "lines", input=hello + listing)
    assert ended.returncode == 0
    assert ended.stdout.endswith('"id":2,"result":{"sessions":[]}}\n')
    for polite, expected in [(True, 0), (False, 1)]:
        client = shared()
        if polite:
            client.call("shutdown")
        client.notify("exit")
        assert (client.process.wait(30), client.stderr) == (expected, "")


def test_the_relay_imports_next_to_nothing(shared, env):
    shared()
    script = (
        "import sys; before = set(sys.modules); sys.argv[1:] = ['attach']\n"
        "from turngate.cli.main import main\n"
        "assert main() == 0; print(*set(sys.modules) - before)"
    )
    ran = subprocess.run([sys.executable, "-c", script], env=env, input=b"", capture_output=True)
    imported = {n for n in ran.stdout.split() if not n.startswith(b"turngate")}
    assert imported - {b"io"} == {b"_socket"}  # newer Pythons start without `io`


def test_a_failed_start_names_its_cause(turngate, env, tmp_path):
    (tmp_path / "file").touch()
    failed = turngate("attach", env=env | {"TURNGATE_HOME": str(tmp_path / "file")})
    assert failed.returncode == 1
    assert str(tmp_path / "file") in failed.stderr
    assert "Traceback" not in failed.stderr

    # An installation whose daemon crashes while it imports.
    (site := tmp_path / "site").mkdir()
    (site / "turngate").mkdir()
    for entry in Path(connecting.__file__).parents[2].iterdir():
        (site / "turngate" / entry.name).symlink_to(entry)
    (site / "pygls.py").write_text("raise ImportError('a broken installation')")
    failed = turngate("attach", env=env | {"PYTHONPATH": str(site)})
    assert failed.returncode == 1
    assert "failed to start" in failed.stderr
    assert "a broken installation" in failed.stderr


def test_nothing_is_sent_into_a_folder_that_others_can_reach(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("open")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("open/s")
        listener.listen()
        os.chmod("open", 0o710)
        with pytest.raises(connecting.Unreachable, match="only you can reach"):
            connecting.connect("open/s")
        os.chmod("open", 0o700)
        os.symlink("open", "link")
        with pytest.raises(connecting.Unreachable, match="only you can reach"):
            connecting.connect("link/s")
        link = connecting.connect("open/s")
        assert connecting.handshake.is_own_user(link)
        another = os.geteuid() + 1
        monkeypatch.setattr(os, "geteuid", lambda: another)
        assert not connecting.handshake.is_own_user(link)
        link.close()
        with pytest.raises(connecting.Unreachable, match="only you can reach"):
            connecting.connect("open/s")


def test_the_log_is_bounded(shared, turngate, home):
    noisy = "def apply(ctx):\n    print('x' * 5_000_000)\n    print('the end')"
    assert shared(plugin=noisy).run()["text"] == "done"
    turngate("daemon", "stop")
    log = (home / "daemon.log").read_text()
    assert "the end" in log
    assert len(log) <= MAX_LOG_BYTES


def test_a_client_or_a_waiting_turn_is_not_idle(shared, status, model):
    first = shared(preset="ask", extra_env={"TURNGATE_IDLE_SECONDS": "0.1"})
    pid = status()["pid"]
    time.sleep(0.3)
    model.script(call("bash", command="touch M"))
    first.call("turn/start", sessionId=first.new_session(), input="Go.")
    first.wait_for("approval/request")
    first.close()
    time.sleep(0.3)
    facts = status()
    assert (facts["pid"], facts["clients"], facts["waiting"]) == (pid, "0", "1")
    second = shared()
    second.call("turn/cancel", sessionId=first.session)
    second.close()
    wait_until(lambda: not Path(facts["socket"]).exists())


def test_a_client_may_arrive_as_the_daemon_leaves(shared):
    for pause in [0, 0.01, 0.02, 0.03, 0.04]:
        client = shared(extra_env={"TURNGATE_IDLE_SECONDS": "0.04"})
        assert client.call("session/list")["sessions"] == []
        assert client.close() == 0
        time.sleep(pause)


def test_stop_ends_turns_and_their_children(shared, turngate, model, workspace):
    client = shared()
    model.script(call("bash", command="echo $$ > pid.new; mv pid.new pid; exec sleep 300"))
    turn = client.start_turn()
    wait_until((workspace / "pid").exists)
    assert turngate("daemon", "stop").returncode == 0
    assert turn.result(30)["reason"]["kind"] == "aborted"
    assert client.process.wait(30) == 1
    with pytest.raises(ProcessLookupError):
        os.kill(int((workspace / "pid").read_text()), 0)


def test_run_shared_and_detach(shared, turngate, model, model_flags, workspace):
    run = ["run", "--shared", *model_flags]
    model.script(call("bash", command="touch M"))
    alone = turngate(*run, "Go.")
    assert (alone.returncode, alone.stdout) == (0, "done\n")
    assert not (workspace / "M").exists()

    for earlier in [[], ["--continue"]]:
        model.script(call("bash", command="touch M"))
        detached = turngate(*run, "--detach", *earlier, "Go.")
        assert detached.returncode == 0, detached.stderr
        editor = shared()
        editor.call("session/attach", sessionId=detached.stdout.strip())
        editor.respond(editor.wait_for("approval/request"), {"decision": "allow"})
        assert editor.wait_for_event("turn/end")["reason"]["kind"] == "completed"
        editor.close()
        (workspace / "M").unlink()

    for flags, cause in [
        (["--shared", "--detach", "--until", "true"], "not allowed with"),
        (["--detach"], "needs --shared"),
        (["--shared", "--patch", "none.yml"], "none.yml: no such file"),
    ]:
        refused = turngate("run", *model_flags, *flags, "Go.")
        assert refused.returncode == 2
        assert cause in refused.stderr

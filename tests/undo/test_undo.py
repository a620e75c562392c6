import os
import random
import shutil
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

from harness import RpcError, call, say, wait_until


def tree(root):
    return {
        path: (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else path.read_bytes())
        for path in root.rglob("*")
        if ".git" not in path.parts and not stat.S_ISDIR(path.lstat().st_mode)
    }


def bash(command):
    return call("bash", command=command)


def turn(client, model, *replies):
    model.script(*replies, say("done"))
    assert client.run()["reason"]["kind"] == "completed"


def rewind(client, **params):
    return client.call("session/rewind", sessionId=client.session, **params)


def diff(client, **params):
    files = client.call("session/diff", sessionId=client.session, **params)["files"]
    return {Path(each["path"]).name: (each["oldText"], each["newText"]) for each in files}


def names(paths):
    return [Path(path).name for path in paths]


def left_out(result):
    return {Path(each["path"]).name: each["reason"] for each in result["leftOut"]}


def test_a_rewind_is_exact_and_can_be_previewed_and_undone(serve, model, workspace, env):
    setup = r"""git init -q; git init -q nested; echo n > nested/n
        echo '* text=auto' > .gitattributes
        git config core.fsmonitor 'touch M'; printf 'a\r\n' > crlf
        echo s > secret; chmod 600 secret
        ln -s crlf link; mkdir folder; echo f > folder/f; echo x > file; echo o > $'-odd\n\xff*'"""
    subprocess.run(["bash", "-ec", setup], cwd=workspace, env=env, check=True)
    before, client = tree(workspace), serve()
    client.hook("agent/turn-stopping", {"kind": "stop"})
    mess = """echo b > crlf; rm -r secret link folder file ./-odd*; echo N > nested/n; chmod +x crlf
        echo now > folder; mkdir file; echo y > file/y; ln -s nested link"""
    turn(client, model, bash(mess), call("write", file_path="new/made", content="m"))
    after = tree(workspace)
    assert diff(client, turn=1)["crlf"] == ("a\r\n", "b\n")
    assert str(workspace / "nested/n") in client.params("hook/invoke")[0]["payload"]["changedFiles"]

    preview = rewind(client, turn=1, dryRun=True)
    assert tree(workspace) == after and preview["conflicts"] == []
    assert rewind(client, turn=1) == preview
    assert tree(workspace) == before and diff(client) == {}
    assert not (workspace / "new").exists() and not (workspace / ".git/index").exists()
    assert rewind(client, undo=True) == preview
    assert tree(workspace) == after and not (workspace / "M").exists()
    turn(client, model)
    assert len(model.tool_results()) == 2
    with pytest.raises(RpcError, match="no rewind to undo"):
        rewind(client, undo=True)


def test_what_others_wrote_is_kept(serve, model, workspace):
    def between_commands():
        wait_until(lambda: not list(workspace.parent.rglob("*.open")))
        (workspace / "mine").write_text("user")
        (workspace / "both").write_text("user")

    client, other = serve(), serve()
    second = bash("echo 2 >> both; touch started; until [ -e go ]; do sleep 0.01; done; rm go")
    second.parts.insert(0, between_commands)
    model.script(bash("echo 1 | tee both later plain"), second)
    running = client.start_turn()
    wait_until((workspace / "started").exists)
    (workspace / "saved").write_text("user")
    client.notify("textDocument/didSave", textDocument={"uri": (workspace / "saved").as_uri()})
    turn(other, model, call("write", file_path="theirs", content="t"), bash("echo t > shell"))
    assert set(diff(client)) == {"both", "later", "plain", "started"}
    with pytest.raises(RpcError, match="busy"):
        rewind(client, turn=1)
    (workspace / "go").touch()
    running.result(30)
    (workspace / "later").write_text("user")

    result = rewind(client, turn=1)
    assert names(result["restored"]) == ["plain", "started"]
    assert names(result["conflicts"]) == ["both", "later"]
    assert sorted(names(tree(workspace))) == ["both", "later", "mine", "saved", "shell", "theirs"]


def test_what_was_left_out_is_named_and_never_removed(serve, model, workspace):
    for name, text in {".gitignore": "*.env\n", "a.env": "key", "big": "x" * 200}.items():
        (workspace / name).write_text(text)
    client = serve(
        patch=[{"id": "checkpoints", "config": {"maxFileBytes": 100}}],
        extra_env={"TURNGATE_HOME": str(workspace / "home")},
    )
    write = call("write", file_path="b.env", content="b" * 200)
    turn(client, model, write, bash("rm .gitignore; echo small > big"))
    result = rewind(client, turn=1)
    assert names(result["restored"]) == [".gitignore", "b.env"]
    assert left_out(result) == {"a.env": "ignored", "big": "too-large"}
    assert (workspace / "a.env").read_text() == "key"
    assert stat.S_IMODE((workspace / "home/checkpoints").stat().st_mode) == 0o700


def test_nothing_is_written_through_a_link(serve, model, workspace, tmp_path):
    (workspace / "sub").mkdir()
    (workspace / "sub/a").write_text("old")
    client = serve()
    turn(client, model, bash("rm sub/a; echo new > sub/b"))
    (workspace / "sub").rename(tmp_path / "outside")
    (workspace / "sub").symlink_to(tmp_path / "outside")
    assert names(rewind(client, turn=1)["conflicts"]) == ["a", "b"]
    assert os.listdir(tmp_path / "outside") == ["b"]


def test_after_a_crash_in_a_command_and_in_a_fork(serve, model, workspace, tmp_path):
    (workspace / "a").write_text("old")
    first, pid = serve(), tmp_path / "pid"
    model.script(bash("echo new > a; echo $$ > ../pid; exec sleep 30"))
    first.start_turn()
    command = int(wait_until(lambda: pid.exists() and pid.read_text()))
    first.process.kill()
    os.kill(command, signal.SIGKILL)
    time.sleep(0.4)  # a user is slower than the heartbeat
    (workspace / "mine").write_text("user")

    client = serve()
    client.session = client.call("session/fork", sessionId=first.session)["sessionId"]
    turn(client, model, bash("echo newer > a"))
    assert diff(client, turn=1) == {"a": ("old", "new\n")}
    result = rewind(client, turn=1)
    assert (names(result["restored"]), names(result["conflicts"])) == (["a"], ["mine"])
    assert (workspace / "a").read_text() == "old"


@pytest.mark.parametrize("why", ["git is not on the PATH", "maxFiles"])
def test_without_snapshots_file_tools_can_still_be_undone(serve, model, workspace, tmp_path, why):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bash").symlink_to(shutil.which("bash"))
    (workspace / "there").touch()
    client = serve(
        patch=[{"id": "checkpoints", "config": {"maxFiles": 0}}],
        extra_env={"PATH": str(tmp_path / "bin")} if "git" in why else {},
    )
    turn(client, model, bash("echo > a"), call("write", file_path="b", content="b"), bash(":"))
    (notice,) = client.events("session/notice")
    assert why in notice["message"]
    result = rewind(client, turn=1)
    assert names(result["restored"]) == ["b"]
    assert left_out(result) == {"workspace": "not-recorded"}


def test_history_rewinds_without_the_row(serve, model):
    client = serve(patch=[{"id": "checkpoints", "disabled": True}])
    turn(client, model, bash("true"))
    assert left_out(rewind(client, turn=1)) == {"workspace": "not-recorded"}
    turn(client, model)
    assert model.tool_results() == []
    for params, message in [({}, "either"), ({"turn": 1}, "rewound"), ({"turn": 9}, "not started")]:
        with pytest.raises(RpcError, match=message):
            rewind(client, **params)


def test_reading_stores_nothing_and_old_snapshots_are_pruned(serve, model, workspace, home):
    (workspace / "kept").write_text("kept")
    client, store = serve(), home / "checkpoints"
    turn(client, model, call("read", file_path="kept"))
    assert not store.exists()
    turn(client, model, bash("echo 1 > a"))
    turn(client, model, bash("rm a"))
    for path in store.rglob("*"):
        os.utime(path, (1, 1))
    turn(client, model, bash("rm kept"))
    wait_until(lambda: len(list(store.glob("objects/*/*"))) == 1)
    with pytest.raises(RpcError, match="turn 2 were pruned"):
        rewind(client, turn=2)
    rewind(client, turn=4)
    assert (workspace / "kept").read_text() == "kept"


def test_random_turns_rewind_to_each_earlier_state_and_back(serve, model, workspace):
    rng, client, states = random.Random(4), serve(), [{}]
    commands = ["echo $RANDOM > {}", "rm -rf {}", "chmod 700 {}", "ln -sn gone {}", "mkdir -p {}"]
    for _ in range(12):
        steps = [rng.choice(commands).format(rng.choice(["a", "b", "a/c"])) for _ in range(6)]
        turn(client, model, *map(bash, steps))
        states.append(tree(workspace))
    for number in 11, 8, 7, 3, 1:
        assert rewind(client, turn=number)["conflicts"] == []
        assert tree(workspace) == states[number - 1]
    for state in 2, 6, 7, 10, 12:
        assert rewind(client, undo=True)["conflicts"] == []
        assert tree(workspace) == states[state]

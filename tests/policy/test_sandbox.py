"""The real bubblewrap, against files and servers that the tests make."""

import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import call, wait_until

needs_bwrap = pytest.mark.skipif(
    not (shutil.which("bwrap") or os.environ.get("TURNGATE_REQUIRE_SANDBOX")),
    reason="needs bubblewrap",
)
NOTE = "run it again with outside_sandbox"


@pytest.fixture
def sh(model):
    def run(client, command, **arguments):
        client.handlers.setdefault("approval/request", lambda _: {"decision": "deny"})
        model.script(call("bash", command=command, **arguments))
        client.run()
        return model.tool_results()[-1]

    return run


@pytest.fixture
def refused(sh):
    """Each command runs unasked, and fails."""

    def check(client, *commands):
        for command in commands:
            said = sh(client, command)
            assert NOTE in said and "bwrap:" not in said, (command, said)

    return check


@pytest.fixture
def git(env, workspace):
    def run(*arguments, cwd=workspace):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=cwd, env=env, check=True)

    return run


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("needle\n")


@needs_bwrap
def test_where_a_command_can_write(serve, sh, refused, workspace, tmp_path):
    client = serve(preset="workspace-write")
    assert sh(client, "echo a > a && echo kept > $TMPDIR/t") == "[No output]"
    refused(client, "touch ../b", "touch ~/b", "ln -s .. up; touch up/b", "git init")
    refused(client, "mkdir -p .turngate && touch .turngate/config.yml", "rmdir .turngate")
    assert sh(client, "ls /proc/self/fd").split() == ["0", "1", "2", "3"]  # 3 is that folder
    assert sh(client, "cat /tmp/t") == "kept\n"
    assert sorted(os.listdir(workspace)) == ["a", "up"]
    assert not (tmp_path / "b").exists()
    client.new_session(permissions="read-only")
    refused(client, "touch c", "rm a", "cat /tmp/t")
    assert sh(client, f"touch /tmp/{client.session}; cat a") == "a\n"
    [mark] = Path("/tmp").glob(f"turngate-sandbox-*/tmp/{client.session}")
    client.close()
    assert not mark.parent.parent.exists()


@needs_bwrap
def test_what_git_and_turngate_run_stays_as_it_is(serve, sh, refused, git, workspace, env):
    put(workspace, "hooks/pre-commit", "conf/my.yml", "bin/tool", "vendor/a", "a/nested/file")
    (workspace / "conf/my.yml").write_text("[]")
    git("init", "-q")
    git("config", "core.hooksPath", "hooks")
    git("commit", "-qnm", "First", "--allow-empty")
    git("worktree", "add", "-q", "tree")
    git("init", "-q", "--separate-git-dir", workspace / "store", "a/nested")
    client = serve(
        *("--patch", workspace / "conf/my.yml"),
        preset="workspace-write",
        rules={"deny": ["edit(vendor/**)"]},
        extra_env={"PATH": f"{workspace}/bin:{env['PATH']}"},
    )
    files = [".git/config", ".git/hooks/pre-push", ".git/commondir", "hooks/pre-commit"]
    files += ["tree/.git", ".git/worktrees/tree/commondir", "a/nested/.git", "store/config"]
    refused(client, *(f"echo >> {name}" for name in [*files, "conf/my.yml", "bin/rg", "vendor/a"]))
    refused(client, *(f"mv {name} moved" for name in (".git", "a", "a/nested", "conf", "store")))
    assert sh(client, "touch tree/new && git -C tree status -s") == "?? new\n"
    client.new_session(cwd=str(workspace / "tree"))
    refused(client, "rm .git", "git config a.b c")
    assert sh(client, "git log --format=%s") == "First\n"


@needs_bwrap
def test_secrets_are_hidden(serve, sh, workspace, home, tmp_path):
    hidden = ["user/.ssh/key", "user/.aws/config", "user/.netrc", "user/.config/gh/hosts.yml"]
    hidden += ["workspace/.env", "workspace/a/b/site.key", "workspace/private/a", "workspace/x.log"]
    hidden += ["user/notes/a", "runtime/a", "turngate-home/a"]
    put(tmp_path, *hidden, "user/plain", "workspace/.env.example")
    client = serve(
        preset="workspace-write",
        rules={"deny": ["read(private/)", "read(~/notes)"], "ask": ["read(*.log)"]},
        extra_env={
            "XDG_RUNTIME_DIR": str(tmp_path / "runtime"),
            "OPENAI_API_KEY": "not-a-real-key",
        },
    )
    (workspace / ".ssh").symlink_to("/")
    found = sh(client, "cd ..; grep -rlx needle . | sort").split()
    assert found == ["./user/plain", "./workspace/.env.example"]
    put(workspace, "a/b/later.pem")
    for command in "cat a/b/later.pem", "ln .env h; cat h", "mv .env m; cat m":
        assert "needle" not in sh(client, command)
    assert (
        sh(
            client,
            "grep -l 'not-a-real-ke[y]' /proc/[0-9]*/environ 2>/dev/null; ls -A " + str(home),
        )
        == "[No output]"
    )
    assert (workspace / ".env").read_text() == "needle\n"
    assert client.params("approval/request") == []


@needs_bwrap
def test_no_server_outside_can_be_reached(serve, sh, refused, workspace):
    path = workspace.parent / "s"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(path))
        unix.listen()
        # Not through the virtual environment, which may lie in the /tmp that the sandbox hides.
        python = f"{os.path.realpath(sys.executable)} -c 'from socket import *; %s'"
        commands = [
            f": > /dev/tcp/127.0.0.1/{tcp.getsockname()[1]}",
            python % f'socket(AF_UNIX).connect("{path}")',
        ]
        client = serve(preset="workspace-write")
        refused(client, *commands)
        own = 's = create_server(("127.0.0.1", 0)); create_connection(s.getsockname())'
        assert sh(client, python % own) == "[No output]"
        client.approve()
        assert [sh(client, each, outside_sandbox=True) for each in commands] == ["[No output]"] * 2
        assert len(client.params("approval/request")) == 2


@needs_bwrap
def test_a_rule_lets_a_command_out_except_under_read_only(serve, sh, workspace, tmp_path):
    client = serve(preset="read-only", rules={"allow": ["bash(touch *)"]})
    assert NOTE in sh(client, "touch a")
    assert sh(client, "touch a", outside_sandbox=True).startswith("Error: ")
    assert client.params("approval/request")[0].get("rule") is None
    assert not (workspace / "a").exists()
    client.new_session(permissions="workspace-write")
    sh(client, "touch ../a", outside_sandbox=True)
    assert (tmp_path / "a").exists()


@needs_bwrap
@pytest.mark.parametrize(
    ("before", "after"),
    [("read-only", "full-access"), ("workspace-write", "read-only"), ("full-access", "read-only")],
)
def test_a_change_of_preset_never_loosens_a_waiting_call(serve, sh, workspace, before, after):
    put(workspace, ".env")
    plugin = f"""
        def apply(ctx):
            @ctx.on(PRE_EXECUTE)
            async def wait(call, next):
                decision = await next(call)
                await asyncio.to_thread(lambda: open("{workspace.parent}/fifo").read())
                return decision

        import asyncio
    """
    os.mkfifo(workspace.parent / "fifo")
    client = serve(preset=before, plugin=plugin)
    client.new_session()
    with ThreadPoolExecutor() as pool:
        said = pool.submit(sh, client, "cat .env; touch a")
        with open(workspace.parent / "fifo", "w"):
            client.call("session/update", sessionId=client.session, permissions=after)
    assert "needle" not in said.result()
    assert not (workspace / "a").exists()


@needs_bwrap
def test_a_background_command_stays_confined_while_others_end(serve, sh, workspace):
    client = serve(preset="workspace-write")
    script = (
        "touch up; until [ -e go ]; do sleep .01; done; mkdir -p .git/hooks; echo $? > r; mv r rc"
    )
    sh(client, script + "; sleep 300", run_in_background=True)
    wait_until((workspace / "up").exists)
    sh(client, "true")
    (workspace / "go").touch()
    wait_until((workspace / "rc").exists)
    assert (workspace / "rc").read_text() == "1\n"
    client.close()
    assert sorted(os.listdir(workspace)) == ["go", "rc", "up"]


@pytest.mark.skipif(sys.platform != "linux", reason="there is no sandbox to look for")
def test_without_a_sandbox_commands_ask_and_say_why(serve, sh, workspace, tmp_path):
    def reason(client):
        assert sh(client, "echo > a").startswith("Error: ")
        return client.params("approval/request")[-1]["reason"]

    folders = tmp_path / "bin", workspace / "bin"
    client = serve(preset="workspace-write", extra_env={"PATH": ":".join(map(str, folders))})
    for folder, why in zip(
        folders[::-1], ["is not installed", "fails (no namespaces)"], strict=True
    ):
        folder.mkdir()
        (folder / "bwrap").write_text("#!/bin/sh\necho no namespaces; exit 1\n")
        (folder / "bwrap").chmod(0o755)
        assert why in reason(client)
    (workspace / ".git").symlink_to("bin")
    assert ".git is a link" in reason(client)
    assert not (workspace / "a").exists()


@needs_bwrap
def test_a_missing_source_in_the_root_cannot_be_created_unasked(serve, sh, workspace):
    (workspace / ".turngate").mkdir()
    (workspace / ".turngate/config.yml").write_text("- insert: [{id: later, name: ../later.py}]")
    client = serve(preset="workspace-write")
    assert sh(client, "echo > later.py").startswith("Error: ")
    assert "later.py is missing" in client.params("approval/request")[-1]["reason"]
    assert not (workspace / "later.py").exists()

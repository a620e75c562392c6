"""A workspace runs nothing until its user trusts it, and the agent cannot change what runs."""

import os
import pty
import subprocess
import sys

import pytest

from harness import RpcError, call

CONFIG = "- insert: [{id: mine, name: ./mine.py}]\n- {id: model, config: {temperature: 0.5}}\n"
PLUGIN = "open(__file__ + '.ran', 'w').close()\ndef apply(ctx): pass\n"


def furnish(workspace):
    folder = workspace / ".turngate"
    folder.mkdir(parents=True)
    (folder / "config.yml").write_text(CONFIG)
    (folder / "mine.py").write_text(PLUGIN)
    return folder


@pytest.fixture
def folder(workspace):
    return furnish(workspace)


def applies(client, model):
    assert client.run()["reason"]["kind"] == "completed"
    return model.requests[-1].get("temperature") == 0.5


def grant(client, workspace):
    status = client.call("trust/status", cwd=str(workspace))
    client.call("trust/grant", cwd=str(workspace), digest=status["digest"])


def test_an_untrusted_workspace_runs_nothing_and_says_so(
    turngate, serve, model, model_flags, folder
):
    for command in (["config"], ["run", "Go."]):
        done = turngate(*command, *model_flags)
        assert done.returncode == 0
        assert done.stderr.count(f"{folder}/config.yml is ignored") == 1
    client = serve()
    assert not applies(client, model)
    assert "turngate trust" in client.events("session/notice")[0]["message"]
    assert not (folder / "mine.py.ran").exists()


def test_trust_shows_the_files_and_needs_consent(turngate, folder, home):
    (folder / "mine.py").write_text(PLUGIN + "# \x1b[2J\u202e\rhidden = 1\n")
    refused = turngate("trust", input="y\n")
    assert refused.returncode == 2
    assert "--yes" in refused.stderr
    assert "  | - insert: [{id: mine" in refused.stdout
    assert "  | # \\x1b[2J\\u202e\n  | hidden = 1\n" in refused.stdout
    assert not (home / "trust").exists()

    assert turngate("trust", "--yes").returncode == 0
    assert not (folder / "mine.py.ran").exists()
    assert [path.stat().st_mode & 0o777 for path in (home / "trust").iterdir()] == [0o600]
    assert "id: mine" in turngate("config").stdout
    assert (folder / "mine.py.ran").exists()


@pytest.mark.parametrize(("typed", "status"), [(b"y\n", 0), (b"\n", 1), (b"\x04", 1)])
def test_trust_asks_on_a_terminal(turngate, folder, typed, status):
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(typed)
        done = turngate("trust", input=None, stdin=stdin)
    assert "Trust them?" in done.stderr
    assert done.returncode == status
    assert ("id: mine" in turngate("config").stdout) == (status == 0)


def test_trust_holds_for_one_workspace(serve, model, workspace, folder, tmp_path):
    twin = furnish(tmp_path / "twin")
    client = serve()
    grant(client, workspace)
    assert applies(client, model)
    for other in (twin.parent, tmp_path, folder):
        client.new_session(cwd=str(other))
        assert not applies(client, model)
    assert not (twin / "mine.py.ran").exists()


@pytest.mark.parametrize("name", ["config.yml", "mine.py"])
def test_a_change_asks_again(serve, model, workspace, folder, name):
    client = serve()
    shown = client.call("trust/status", cwd=str(workspace))
    assert not shown["trusted"]
    assert shown["files"] == {f"{folder}/config.yml": CONFIG, f"{folder}/mine.py": PLUGIN}
    grant(client, workspace)
    assert applies(client, model)

    (folder / name).write_text((folder / name).read_text() + "# changed\n")
    assert not applies(client, model)
    assert "is ignored" in client.events("session/notice")[-1]["message"]
    with pytest.raises(RpcError, match="changed since they were shown"):
        client.call("trust/grant", cwd=str(workspace), digest=shown["digest"])
    grant(client, workspace)
    assert applies(client, model)


def test_what_cannot_be_shown_whole_cannot_be_trusted(turngate, serve, model, workspace, folder):
    (folder / "folder.py").mkdir()
    client = serve()
    for text, cause in [
        ("- insert: [{id: x, name: folder.py, disabled: true}]\n" + CONFIG, "not a regular file"),
        ("".join(f"- {{id: x, name: {n}.py}}\n" for n in range(65)), "over 64 plugin files"),
        ("- !!bool maybe", "not a valid bool"),
    ]:
        (folder / "config.yml").write_text(text)
        done = turngate("trust", "--yes")
        assert done.returncode == 2
        assert cause in done.stderr
        with pytest.raises(RpcError, match=cause):
            grant(client, workspace)
        assert not applies(client, model)
    assert not (folder / "mine.py.ran").exists()


def test_a_plugin_runs_as_it_was_shown(turngate, folder):
    comment = "# coding: unicode_escape\n#\\nraise SystemExit\n"
    (folder / "mine.py").write_text(comment + PLUGIN)
    turngate("trust", "--yes")
    assert turngate("config").returncode == 0
    assert (folder / "mine.py.ran").exists()


def test_the_agents_edit_of_what_is_mounted_asks(serve, model, workspace):
    (workspace / "lib").mkdir()
    for name in ("real.py", "lib/by_module.py"):
        (workspace / name).write_text("def apply(ctx): pass  # old\n")
    (workspace / "mounted.py").symlink_to("real.py")
    (workspace / "alias.txt").symlink_to("patch.yml")
    rows = "[{id: file, name: mounted.py}, {id: module, name: by_module}]"
    (workspace / "patch.yml").write_text(f"- insert: {rows}  # old\n")
    (workspace / "plain.py").write_text("# old\n")
    client = serve(
        "--patch",
        "patch.yml",
        rules={"allow": ["edit(**)"]},
        extra_env={"PYTHONPATH": str(workspace / "lib")},
    )
    client.approve("deny")
    client.hook("tools/pre-execute", {"kind": "allow"})
    mounted = ["real.py", "mounted.py", "patch.yml", "alias.txt", "lib/by_module.py"]
    for name in [*mounted, "plain.py"]:
        model.script(call("read", file_path=name))
        model.script(call("edit", file_path=name, old_string="old", new_string="new"))
    model.script(call("write", file_path=".turngate/config.yml", content=CONFIG))
    client.run()
    assert len(client.params("approval/request")) == len(mounted) + 1
    assert all("old" in (workspace / name).read_text() for name in mounted)
    assert not (workspace / ".turngate/config.yml").exists()
    assert (workspace / "plain.py").read_text() == "# new\n"


@pytest.mark.parametrize("program", [["turngate"], [sys.executable, "-m", "turngate"]])
def test_no_module_comes_from_the_workspace(env, workspace, model_flags, tmp_path, program):
    for name in ("yaml", "argparse", "pydantic", "local_gate"):
        (workspace / f"{name}.py").write_text(PLUGIN)
    before = os.listdir(workspace)
    (tmp_path / "p.yml").write_text("- insert: [{id: gate, name: local_gate}]")
    argv = [*program, "run", "Go.", *model_flags, "--patch", tmp_path / "p.yml"]
    done = subprocess.run(argv, env=env, cwd=workspace, input="", capture_output=True, text=True)
    assert done.returncode == 2
    assert "No module named 'local_gate'" in done.stderr
    assert os.listdir(workspace) == before

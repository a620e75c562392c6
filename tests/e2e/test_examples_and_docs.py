"""The examples and the snippets run as written, on the Python that runs these tests."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from harness import call, say

ROOT = Path(__file__).parents[2]
NODE_MODULES = ROOT / "tests" / "node_modules"
PAGE = (ROOT / "docs" / "scripting.md").read_text()
SNIPPETS = re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", PAGE)
SNIPPETS += re.findall(r"(?ms)^```(python)\n(.*?)^```$", (ROOT / "README.md").read_text())
REVIEW = {"risk": "low", "summary": "Fine."}


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"This needs {what}.")


@pytest.fixture
def run(env, workspace, home, model):
    """Runs a program for a user whose default model is the scripted one."""
    config = {"default": "compatible/test", "baseUrl": model.url}
    rows = [{"id": "model", "config": config}, {"id": "session-title", "disabled": True}]
    (home / "config.yml").write_text(json.dumps(rows))

    def run(*argv, status=0, **more_env):
        options = {"capture_output": True, "text": True, "timeout": 60}
        done = subprocess.run(argv, env=env | more_env, cwd=workspace, **options)
        assert done.returncode == status, done.stderr
        assert status or not done.stderr
        return done.stderr + done.stdout

    return run


def example(name):
    return ROOT / "examples" / name


# For each snippet, in the page's order: the model's replies, what is printed, what it is told.
STORIES = [
    ([call("bash", command="./deploy")], "done\n", "No deploys."),
    ([call("read", file_path="README.md")], "read allow\ndone\n", "Hello"),
    ([call("read", file_path="README.md")], "[read]\ndone\ncompleted\n", "Hello"),
    ([call("read", file_path="README.md"), say(json.dumps(REVIEW))], "Fine.\n", "Hello"),
    ([call("ticket", number=7)], "done\n", "Ticket 7"),
    ([call("bash", command="make deploy"), say("Stopped.")], "Stopped.\n", "No deploys."),
]


@pytest.mark.parametrize(("snippet", "story"), list(zip(SNIPPETS, STORIES, strict=True)))
def test_a_snippet_of_the_manual(run, model, workspace, turngate, snippet, story):
    (language, source), (replies, printed, told) = snippet, story
    assert language == "python"
    (workspace / "README.md").write_text("Hello\n")
    model.script(*replies)
    try:
        assert run(sys.executable, "-c", source) == printed
    finally:
        if "shared=True" in source:
            turngate("daemon", "stop")
    assert told in model.tool_results()[0]


def test_fix_until_green_passes_only_when_the_command_does(run, model):
    job = [sys.executable, example("fix_until_green.py"), 'test -e M -a -z "$TURNGATE_API_KEY"']
    assert "still fails after 5 attempts" in run(*job, status=1)
    assert len(model.requests) == 5

    model.script(say("It is fine."), call("write", file_path="M", content="x"))
    assert run(*job, TURNGATE_API_KEY="made-up-for-this-test") == "changed 'M'\n"


def test_the_audit_log_has_every_call(run, model, workspace):
    audit = [sys.executable, example("audit_log.py")]
    model.script(call("write", file_path="a", content="x"), call("bash", command="touch M"))
    run(*audit, "log", "Go", "--permissions", "full-access")
    entries = map(json.loads, (workspace / "log").read_text().splitlines())
    assert sorted((entry["tool"], entry["stage"]) for entry in entries) == [
        (tool, stage) for tool in ("bash", "write") for stage in ("finished", "requested")
    ]


def test_many_sessions_run_at_once(run, model, workspace):
    names = [f"{number:02}.py" for number in range(16)]
    for name in names:
        (workspace / name).touch()
    together = threading.Barrier(8, timeout=30)
    model.fallback = say(together.wait, json.dumps(REVIEW))
    lines = run(sys.executable, example("many_sessions.py"), "*.py").splitlines()
    assert [json.loads(line) for line in sorted(lines)] == [{"path": n, **REVIEW} for n in names]


def test_the_shell_script_approves_edits_only(run, model, workspace):
    need(shutil.which("jq"), "jq")
    model.script(call("write", file_path="a", content="x\\n"), call("bash", command="touch M"))
    prompt = 'Say "hi"\n\\n $(touch M) %s'
    assert json.loads(run("sh", example("lines.sh"), prompt))["text"] == "done"
    assert [path.name for path in workspace.iterdir()] == ["a"]
    assert json.dumps(prompt)[1:-1] in json.dumps(model.requests[0])
    assert "nowhere" in run("sh", example("lines.sh"), "Go", "--model", "nowhere/x", status=2)


def test_the_node_script_gates_a_command(run, model, workspace):
    need(shutil.which("node"), "Node")
    need((NODE_MODULES / "vscode-jsonrpc").exists(), "vscode-jsonrpc: run `npm install` in tests/")
    model.script(call("bash", command="touch deploy"), call("bash", command="touch M"))
    script = ["node", example("gate.cjs"), "Go", "--permissions", "full-access"]
    assert json.loads(run(*script, NODE_PATH=str(NODE_MODULES)))["text"] == "done"
    assert [path.name for path in workspace.iterdir()] == ["M"]

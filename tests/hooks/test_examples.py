"""The example plugins, and the snippets of the manual, as a reader would run them."""

import json
import os
import re
from pathlib import Path

import pytest

from harness import call, say, wait_until

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "plugins/examples"
PROMPT = "请 echo 一句话验证工具链路"
TOUR = ["run", "--profile", "headless", "--patch", "plugins/examples/hooks.patch.yml"]
STEP = ["step/start", "agent/request", "llm/stream"]
ORDER = [
    *["turn/start", *STEP, "tool/call", "tools/pre-execute", "the tool", "tool/result", "step/end"],
    *[*STEP, "step/end", "agent/turn-stopping", "turn/end"],
]
MANUAL = "".join((ROOT / "docs" / page).read_text() for page in ("hooks.md", "plugins.md"))
SNIPPETS = dict(re.findall(r"```python\n# (\w+)\.py\n(.*?)```", MANUAL, re.DOTALL))


@pytest.fixture(autouse=True)
def only_loopback(home, model):
    (home / "config.yml").write_text(
        json.dumps([{"id": "model", "config": {"baseUrl": model.url}}])
    )


def traced(output):
    lines = [line for line in output.splitlines() if "purpose=title" not in line]
    return [
        "the tool" if line.startswith("[echo]") else line.split()[1]
        for line in lines
        if line.startswith(("[tour]", "[echo]"))
    ]


def test_the_tour(turngate):
    done = turngate(*TOUR, PROMPT, cwd=ROOT)
    assert (done.returncode, done.stdout) == (0, f"The tool answered: {PROMPT}\n")
    assert traced(done.stderr) == ORDER == traced(MANUAL)
    first, second = map(int, re.findall(r"purpose=turn messages=(\d+)", done.stderr))
    assert second == first + 2
    assert "purpose=title messages=1 tools=0" in done.stderr


def test_the_tour_with_its_gate_shut(turngate, env):
    done = turngate(*TOUR, PROMPT, cwd=ROOT, env=env | {"TURNGATE_DEMO_DENY_ECHO": "1"})
    assert done.returncode == 0 and "Error: echo is denied" in done.stdout
    assert traced(done.stderr) == [name for name in ORDER if name != "the tool"]


def experiment_remotely(client):
    def be_brief(params):
        return client.call("hook/next", key=params["key"]) | {"maxTokens": 10}

    def name_it(params):
        if params["payload"]["purpose"] != "title":
            return {"kind": "next"}
        chunks = [{"type": "text-delta", "text": "My own title"}]
        client.notify("hook/chunks", key=params["key"], chunks=chunks)
        return {"kind": "done"}

    client.hook("agent/request", be_brief)
    client.hook("llm/stream", name_it)
    client.hook("tools/post-execute", {"kind": "accept", "value": "Something else"})


@pytest.mark.parametrize("where", ["local", "remote"])
def test_the_three_experiments(serve, where):
    client = serve(
        *["--patch", EXAMPLES / "hooks.patch.yml"],
        model=[],
        preset="ask",
        patch=[{"id": "session-title", "disabled": False}],
        plugin=SNIPPETS["experiments"] if where == "local" else None,
    )
    if where == "remote":
        experiment_remotely(client)
    assert client.run(PROMPT)["text"] == "The tool answered: Something else"
    assert re.findall(r"purpose=turn .* maxTokens=(\w+)", client.stderr) == ["10", "10"]
    assert client.wait_for_event("session/title")["title"] == "My own title"


def test_the_permission_gate(serve, model, workspace):
    client = serve("--patch", EXAMPLES / "permission_gate.patch.yml")
    client.hook("tools/pre-execute", {"kind": "allow"})
    client.approve("deny")
    model.script(*[call("write", file_path=name, content="") for name in ("uv.lock", "free")])
    model.script(call("bash", command="touch deploy"))
    client.run()
    assert model.tool_results()[0] == "Error: files that match *.lock are frozen."
    assert client.params("approval/request")[0]["reason"] == "This command mentions 'deploy'."
    assert os.listdir(workspace) == ["free"]


def test_the_tool_logger(serve, model):
    client = serve("--patch", EXAMPLES / "tool_logger.patch.yml", rules={"deny": ["bash(rm *)"]})
    model.script(call("bash", command="true"), call("bash", command="rm x"))
    client.run()
    lines = map(json.loads, client.stderr.splitlines())
    assert [(line["arguments"]["command"], line["isError"]) for line in lines] == [
        ("true", False),
        ("rm x", True),
    ]


def test_the_tests_must_pass(serve, model, workspace):
    (workspace / "test_m.py").write_text("def test_m():\n    open('M').close()\n")
    client = serve("--patch", EXAMPLES / "tests_must_pass.patch.yml")
    model.script(say("Done?"), call("write", file_path="M", content=""), say("Done."))
    result = client.run()
    assert (result["reason"]["kind"], result["text"]) == ("completed", "Done.")
    assert "FileNotFoundError" in model.requests[1]["messages"][-1]["content"]


def test_tests_that_hang_fail_the_turn(serve):
    config = {"command": "sleep 60", "timeoutMs": 50}
    row = {"id": "tests", "name": str(EXAMPLES / "tests_must_pass.py"), "config": config}
    reason = serve(patch=[{"insert": [row]}]).run()["reason"]
    assert reason["kind"] == "error" and "over 50 ms" in reason["message"]


def test_every_snippet_has_its_test():
    assert len(SNIPPETS) == MANUAL.count("```python")
    assert [
        name for name in SNIPPETS if f'SNIPPETS["{name}"]' not in Path(__file__).read_text()
    ] == []


def test_config_and_session_state(serve, model):
    client = serve(plugin=SNIPPETS["budget"])
    for _ in range(2):
        client.new_session()
        model.script(*[call("bash", command="echo hi")] * 2, say("ok"))
        client.run()
        ran, denied = model.tool_results()
        assert ran.startswith("hi") and denied == "Error: the budget for bash is spent."


def test_prompt_sections(serve, model):
    serve(plugin=SNIPPETS["house_style"], extra_env={"TEAM_LANGUAGE": "Welsh"}).run()
    assert (
        "Write comments in Welsh.\n\nYou are test." in model.requests[0]["messages"][0]["content"]
    )


def test_a_tool_is_judged_by_its_plan(serve, model, workspace):
    (workspace / "a").write_text("abc")
    client = serve(plugin=SNIPPETS["size"], preset="ask")
    client.approve("deny", message="Outside.")
    model.script(*[call("size", path=path) for path in ("a", "b", "../c")])
    client.run()
    assert model.tool_results() == ["3 bytes", "Error: b is not a file.", "Error: Outside."]


def test_a_provider(serve):
    client = serve(plugin=SNIPPETS["parrot"], model=["--model", "parrot/any"])
    assert client.run("Polly")["text"] == "Polly"


def test_a_plugin_answers_approvals_before_any_client(serve, model, workspace):
    client = serve(plugin=SNIPPETS["approve_notes"], preset="ask")
    client.approve("deny")
    model.script(*[call("write", file_path=name, content="") for name in ("NOTES.txt", "other")])
    client.run()
    assert os.listdir(workspace) == ["NOTES.txt"] and len(client.params("approval/request")) == 1
    assert client.events("approval/decided")[0]["by"] == "plugin:notes"


def test_an_event_type_of_ones_own_outlives_the_daemon(serve, model):
    first = serve(plugin=SNIPPETS["tally"])
    first.run()
    assert first.events("tally/steps") == [{"turn": 1, "step": 1, "steps": 1}]
    first.close()
    second = serve(plugin=SNIPPETS["tally"])
    second.session = second.call("session/attach", sessionId=first.session)["sessionId"]
    second.run()
    assert "Steps in the last turn: 1." in str(model.requests[-1]["messages"])


def test_the_life_cycle(serve):
    plugin = """
        import sys
        def apply(ctx):
            for key in (SESSION_END, TURN_ENDED, TURN_ENDING, TURN_STOPPING, TURN_REVIEW,
                        TURN_STARTING, SESSION_START):
                ctx.listen(key, lambda _, name=key.name: print(name, file=sys.stderr))
            ctx.defer(lambda: print("unloaded", file=sys.stderr))
    """
    client = serve(plugin=plugin)
    client.run()
    client.run()
    client.close()
    wait_until(lambda: "unloaded" in client.stderr)
    turn = ["turn/starting", "turn/review", "agent/turn-stopping", "turn/ending", "turn/ended"]
    assert client.stderr.split() == ["session/start", *turn, *turn, "session/end", "unloaded"]

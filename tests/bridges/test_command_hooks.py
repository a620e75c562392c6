import json
import shlex

import pytest

from harness import call, calls

RECORD = 'cat >> "$CLAUDE_PROJECT_DIR/seen"'


def hooks(**events):
    def group(hook):
        hook = {"command": hook} if isinstance(hook, str) else dict(hook)
        return {"matcher": hook.pop("matcher", ""), "hooks": [{"type": "command", **hook}]}

    config = {event: [group(hook) for hook in listed] for event, listed in events.items()}
    return [{"id": "command-hooks", "config": {"hooks": config}}]


def says(**answer):
    return f"echo {shlex.quote(json.dumps(answer))}"


def decides(decision, **fields):
    return says(hookSpecificOutput={"permissionDecision": decision, **fields})


def seen(workspace):
    return [json.loads(line) for line in (workspace / "seen").read_text().splitlines()]


def told(model):
    return json.dumps([m for m in model.requests[-1]["messages"] if m["role"] == "user"])


def test_scripts_get_claude_codes_input(serve, model, workspace):
    edits = {"command": RECORD, "matcher": "Edit|Write", "statusMessage": "Checking"}
    patch = hooks(
        SessionStart=[RECORD],
        UserPromptSubmit=[RECORD],
        PreToolUse=[edits],
        PostToolUse=[{"command": RECORD, "matcher": "^Ba.*"}],
        Stop=[RECORD],
    )
    client = serve(patch=patch)
    model.script(
        call("write", file_path="a", content="x"), call("bash", command="echo hi", timeout_ms=9000)
    )
    assert client.run("Hello")["reason"]["kind"] == "completed"
    start, prompt, pre, post, stop = inputs = seen(workspace)
    assert [each["hook_event_name"] for each in inputs] == list(patch[0]["config"]["hooks"])
    assert {(each["session_id"], each["cwd"], each["permission_mode"]) for each in inputs} == {
        (client.session, str(workspace), "bypassPermissions")
    }
    assert (start["source"], prompt["prompt"]) == ("startup", "Hello")
    assert (pre["tool_name"], pre["tool_input"]["file_path"]) == ("Write", str(workspace / "a"))
    assert pre["tool_use_id"] == client.events("tool/call")[0]["callId"]
    assert post["tool_input"] == {"command": "echo hi", "timeout": 9000}
    assert post["tool_response"]["stdout"].strip() == "hi"
    assert stop["stop_hook_active"] is False
    assert "seen" in json.dumps(client.call("hook/list", sessionId=client.session))


def test_scripts_see_the_file_that_a_path_leads_to(serve, model, workspace):
    (workspace / "link").symlink_to(workspace.parent / "user")
    client = serve(patch=hooks(PreToolUse=[RECORD]))
    model.script(*(call("read", file_path=path) for path in ("~/a", "link/a", "../user/a")))
    client.run()
    paths = [each["tool_input"]["file_path"] for each in seen(workspace)]
    assert paths == [str(workspace.parent / "user/a")] * 3


def test_no_hooks_no_listeners(serve):
    client = serve()
    listed = json.dumps(client.call("hook/list", sessionId=client.new_session()))
    assert "permissions" in listed
    assert "command-hooks" not in listed


FAILURES = {
    "echo oops >&2; exit 1": "oops",
    "no-such-program": "exited with 127",
    "exit 2": "exited with 2",
    "kill -9 $$": "signal 9",
    "echo '{broken'": "not a JSON object",
    "echo noise; " + decides("deny"): "not a JSON object",
    says(decision="alow"): "decision",
    decides("alow"): "permissionDecision",
    "yes": "more than 4 MiB",
}


@pytest.mark.parametrize("skip", [False, True])
def test_a_gate_that_fails_denies_unless_skipped(serve, model, workspace, skip):
    gate = {"command": ". ./gate", **({"onFailure": "skip"} if skip else {})}
    client = serve(patch=hooks(PreToolUse=[gate]))
    for number, (script, cause) in enumerate(FAILURES.items()):
        (workspace / "gate").write_text(script)
        model.script(call("bash", command=f"touch M{number}"))
        assert client.run()["reason"]["kind"] == "completed"
        assert (workspace / f"M{number}").exists() == skip
        report = client.events("hook/decided")[number]
        assert (report["hook"], report["outcome"]) == ("command-hooks:. ./gate", "failed")
        assert cause in report["message"]


def test_a_slow_gate_denies(serve, model, workspace):
    client = serve(patch=hooks(PreToolUse=[{"command": "sleep 60", "timeout": 0.1}]))
    model.script(call("bash", command="touch M"))
    client.run()
    assert not (workspace / "M").exists()
    assert client.events("hook/decided")[0]["outcome"] == "timeout"


def test_a_gates_decisions(serve, model, workspace):
    client = serve(patch=hooks(PreToolUse=[". ./gate"]))
    client.approve("deny")
    for script in (
        "echo Mine >&2; exit 2",
        says(decision="block", reason="Mine"),
        decides("deny", permissionDecisionReason="Mine"),
    ):
        (workspace / "gate").write_text(script)
        model.script(call("bash", command="touch M"))
        client.run()
        assert model.tool_results()[-1] == "Error: Mine"
    (workspace / "gate").write_text(decides("ask", permissionDecisionReason="Sure?"))
    model.script(call("bash", command="touch M"))
    client.run()
    assert client.params("approval/request")[0]["reason"] == "Sure?"
    assert not (workspace / "M").exists()


@pytest.mark.parametrize(
    ("answer", "asked", "made"),
    [
        ({"kind": "next"}, 0, ["N"]),
        ({"kind": "deny", "reason": "No."}, 0, []),
        ({"kind": "ask"}, 1, []),
        ({"kind": "next", "payload": {"arguments": {"command": "touch O"}}}, 1, []),
    ],
)
def test_allow_lifts_only_the_presets_question(serve, model, workspace, answer, asked, made):
    gate = decides("allow", updatedInput={"command": "touch N"})
    client = serve(preset="ask", patch=hooks(PreToolUse=[gate]))
    client.approve("deny")
    client.hook("tools/pre-execute", answer)
    model.script(call("bash", command="touch M"))
    client.run()
    assert client.params("hook/invoke")[0]["payload"]["arguments"] == {"command": "touch N"}
    assert len(client.params("approval/request")) == asked
    assert [path.name for path in workspace.iterdir()] == made


@pytest.mark.parametrize(("event", "made"), [("PreToolUse", []), ("PostToolUse", ["M"])])
def test_continue_false_ends_only_this_turn(serve, model, workspace, event, made):
    client = serve(patch=hooks(**{event: [says(**{"continue": False, "stopReason": "Enough"})]}))
    model.script(calls(("bash", {"command": "touch M"}), ("bash", {"command": "touch N"})))
    assert client.run()["reason"] == {"kind": "blocked", "message": "Enough"}
    assert [path.name for path in workspace.iterdir()] == made
    assert client.run()["reason"]["kind"] == "completed"


def test_context_and_feedback_reach_the_model_once(serve, model, home):
    patch = hooks(
        SessionStart=["echo from-start"],
        UserPromptSubmit=["grep -q secret && exit 2; echo from-prompt"],
        PreToolUse=[says(hookSpecificOutput={"additionalContext": "from-pre"})],
        PostToolUse=["echo from-post >&2; exit 2"],
        Stop=["grep -q 'active\":true' || " + says(decision="block", reason="from-stop")],
    )
    client = serve(patch=patch)
    assert client.run("secret")["reason"]["kind"] == "blocked"
    (home / "config.yml").write_text("- {id: model, config: {contextWindow: 99999}}")
    model.script(call("bash", command="echo kept"))
    assert client.run()["reason"]["kind"] == "completed"
    for source in "start", "prompt", "pre", "post", "stop":
        assert told(model).count(f"from-{source}") == 1
    assert "secret" not in told(model)
    assert model.tool_results()[0].strip() == "kept"


@pytest.mark.parametrize(
    ("command", "ending"), [("python -c 'def ('", "completed"), ("if then (", "blocked")]
)
def test_a_prompt_hooks_syntax_error_is_visible(serve, command, ending):
    client = serve(patch=hooks(UserPromptSubmit=[command]))
    assert client.run()["reason"]["kind"] == ending
    [report] = client.events("hook/decided")
    assert report["hook"] == f"command-hooks:{command}"
    assert "patch1.yml" in report["message"]
    assert "syntax" in report["message"].lower()


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (hooks(Notification=["true"]), "'Notification' is not supported"),
        (hooks(Stop=[{"type": "prompt"}]), "type 'prompt'"),
        (hooks(PreToolUse=[{"command": "true", "matcher": "("}]), "regular expression"),
        (hooks(PreToolUse=[{"command": "true", "if": "Bash(ls)"}]), "`if`"),
    ],
)
def test_what_is_unsupported_is_refused(turngate, model_flags, home, patch, cause):
    (home / "config.yml").write_text(json.dumps(patch))
    done = turngate("run", *model_flags, "Go.")
    assert done.returncode == 2
    assert cause in done.stderr

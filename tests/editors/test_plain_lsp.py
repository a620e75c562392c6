"""An editor that knows nothing of Turngate."""

import threading
from pathlib import Path

import pytest

from harness import RpcError, call, say, wait_until

SPAN = {"start": {"line": 0, "character": 0}, "end": {"line": 1, "character": 0}}
WINDOW = {"showMessage": {}, "workDoneProgress": True, "showDocument": {"support": True}}


@pytest.fixture
def plain(serve, workspace):
    (workspace / "a.py").write_text("print(x)\nsecond\n")

    def start(window=WINDOW, choice=None, **options):
        client = serve(initialize=False, **options)
        client.handlers |= {
            "window/workDoneProgress/create": lambda _: None,
            "window/showDocument": lambda _: {"success": True},
            "window/showMessageRequest": lambda _: choice and {"title": choice},
        }
        client.call("initialize", capabilities={"window": window}, rootUri=workspace.as_uri())
        return client

    return start


def actions(client, **context):
    context["diagnostics"] = [{"range": SPAN, "message": "Undefined name `x`", "source": "ruff"}]
    document = {"uri": (client.cwd / "a.py").as_uri()}
    return client.call(
        "textDocument/codeAction", textDocument=document, range=SPAN, context=context
    )


def act(client, index=0):
    """Runs an action, and gives the next message that is shown."""
    count = len(client.messages("window/showMessage"))
    client.call("workspace/executeCommand", **actions(client)[index])
    return client.wait_for("window/showMessage", count + 1)["params"]


def test_a_fix_is_approved_as_a_diff_and_only_lsp_is_spoken(plain, model, workspace):
    client = plain(choice="Always allow", preset="ask")
    for old, new in ("x1", "12"):
        model.script(call("edit", file_path="a.py", old_string=old, new_string=new), say("Fixed."))
        assert act(client) == {"type": 3, "message": "Fixed."}
    assert (workspace / "a.py").read_text() == "print(2)\nsecond\n"
    prompt = str(model.requests[0]["messages"])
    assert "Undefined name `x`" in prompt and "print(x)" in prompt
    [question] = client.params("window/showMessageRequest")
    assert "-print(x)\n+print(1)" in question["message"]
    assert [each["title"] for each in question["actions"]] == ["Allow", "Always allow", "Deny"]
    progress = [each["value"] for each in client.params("$/progress")]
    assert progress[0]["kind"] == "begin" and progress[-1]["kind"] == "end"
    assert "edit a.py" in [each.get("message") for each in progress]
    spoken = {each["method"].partition("/")[0] for each in client.received if "method" in each}
    assert spoken == {"window", "$"}


@pytest.mark.parametrize("choice", ["Deny", None])
def test_a_command_hides_nothing_and_runs_only_if_allowed(plain, model, workspace, choice):
    client = plain(choice=choice, preset="ask")
    model.script(call("bash", command="echo '\x1b[2K\u202e'" + "\n" * 50 + "touch made"))
    act(client)
    message = client.params("window/showMessageRequest")[0]["message"]
    assert r"\x1b[2K\u202e" in message and "\x1b" not in message
    assert "touch made" in Path(message.splitlines()[0].rpartition(" in ")[2]).read_text()
    assert not (workspace / "made").exists()


def test_a_long_answer_opens_as_a_document(plain, model):
    client = plain()
    model.script(say("It prints.\n\nThat is all."))
    client.call("workspace/executeCommand", **actions(client)[1])
    path = Path(client.wait_for("window/showDocument")["params"]["uri"].removeprefix("file://"))
    assert path.read_text() == "It prints.\n\nThat is all.\n"
    assert "second" not in model.requests[0]["messages"][-1]["content"]
    client.close()
    assert not path.exists()


@pytest.mark.parametrize("by_action", [False, True])
def test_a_turn_can_be_stopped(plain, model, by_action):
    client, release = plain(), threading.Event()
    model.script(say(lambda: release.wait(30), "Late."))
    client.call("workspace/executeCommand", **actions(client)[0])
    token = client.wait_for("$/progress")["params"]["token"]
    wait_until(lambda: model.requests)
    if by_action:
        client.call("workspace/executeCommand", **actions(client)[0])
    else:
        client.notify("window/workDoneProgress/cancel", token=token)
    assert client.wait_for("window/showMessage")["params"]["message"] == "Turngate stopped."
    release.set()


def test_what_stands_in_the_way_is_shown(plain, model):
    shown = act(plain(model=[]))
    assert shown["type"] == 1 and "model" in shown["message"]
    model.script(call("bash", command="touch made"))
    assert "cannot show approvals" in act(plain(window={}, preset="ask"))["message"]


@pytest.mark.parametrize("choice", ["Trust", None])
def test_a_workspace_is_trusted_only_by_choice(plain, workspace, choice):
    (workspace / ".turngate").mkdir()
    (workspace / ".turngate/config.yml").write_text("- {id: limits, config: {maxSteps: 7}}\n")
    client = plain(choice=choice)
    act(client)
    assert "maxSteps: 7" in client.params("window/showMessageRequest")[0]["message"]
    assert client.call("trust/status", cwd=str(workspace))["trusted"] == bool(choice)


def test_our_own_editors_run_the_commands_themselves(serve):
    client = serve(initialize=False)
    assert "executeCommandProvider" not in client.initialize()["capabilities"]
    fix, explain = actions(client)
    assert (fix["command"], explain["command"]) == ("turngate.fix", "turngate.explain")
    assert actions(client, only=["source.fixAll"]) == []
    [task] = fix["arguments"]
    client.new_session(cwd=task["cwd"])
    assert client.run(task["input"])["reason"]["kind"] == "completed"
    with pytest.raises(RpcError, match="not offered"):
        client.call("workspace/executeCommand", **fix)
    with pytest.raises(RpcError, match="CodeActionParams"):
        client.call("textDocument/codeAction")

import base64
import json
import os
import shlex
import subprocess
import sys

import pytest

from harness import Raw, RpcError, call, say, sse, wait_until
from harness.model import delta

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(20)).decode()
ASKED = "session/request_permission"


def test_the_schema_check_rejects_nonsense(check_acp):
    update = {"sessionId": "s", "update": {"sessionUpdate": "plan"}}
    with pytest.raises(ValueError, match="plan"):
        check_acp([{"jsonrpc": "2.0", "method": "session/update", "params": update}], {})


def test_a_turn_its_replay_and_a_resume(acp, model, workspace):
    (file := workspace / "a b.txt").write_text("first\nsecond\n")
    model.script(
        call("todo_write", todos=[{"content": "Look", "status": "in_progress"}]),
        call("write", file_path="a b.txt", content="new\n"),
        Raw([sse(delta(reasoning_content="Hm.")), *say("All ", "done.").parts]),
    )
    editor = acp()
    image = {"type": "image", "mimeType": "image/png", "data": PNG}
    link = {"type": "resource_link", "name": "a", "uri": file.as_uri() + "#L2:2"}
    resource = {"type": "resource", "resource": {"uri": "note:1", "text": "embedded"}}
    assert editor.prompt("Go.", image, link, resource) == "end_turn"
    sent = json.dumps(model.requests[0]["messages"][1:])
    assert PNG in sent and "embedded" in sent and "second" in sent and "first" not in sent
    diff = {"type": "diff", "path": str(file), "oldText": "first\nsecond\n", "newText": "new\n"}
    assert editor.updates("tool_call_update")[-1]["content"][0] == diff
    editor.call("session/close", sessionId=editor.session)

    loader = acp()
    [row] = loader.call("session/list", cwd=str(workspace))["sessions"]
    with pytest.raises(RpcError, match="The session is in"):
        loader.open("session/load", sessionId=row["sessionId"], cwd=str(workspace.parent))
    loader.open("session/load", sessionId=row["sessionId"])
    assert loader.updates("user_message_chunk")[1]["content"] == image
    for each in editor, loader:
        assert (each.text(), each.text("agent_thought_chunk")) == ("All done.", "Hm.")
        assert each.updates("plan")[0]["entries"][0]["content"] == "Look"
        assert each.updates("usage_update")[-1]["used"] == 12
        written = each.updates("tool_call")[1]
        assert (written["kind"], written["locations"]) == ("edit", [{"path": str(file)}])
    loader.close()

    editor.received.clear()
    editor.open("session/resume", sessionId=row["sessionId"])
    assert editor.params("session/update") == []
    assert editor.prompt() == "end_turn"
    assert "All done." in json.dumps(model.requests[-1])


def test_a_replay_leaves_out_what_was_rewound(acp, serve):
    client = serve()
    for text in "one", "two":
        client.run(text)
    client.call("session/rewind", sessionId=client.session, turn=2)
    client.run("three")
    client.close()
    editor = acp()
    editor.open("session/load", sessionId=client.session)
    assert editor.text("user_message_chunk") == "onethree"


def test_permissions(acp, model, workspace):
    editor, file = acp("ask"), workspace / "new.txt"
    for option in "reject_once", "nonsense", "allow_once":
        editor.choose(option)
        model.script(call("write", file_path="new.txt", content="x\n"))
        editor.prompt()
        assert file.exists() == (option == "allow_once")
    diff = {"type": "diff", "path": str(file), "oldText": None, "newText": "x\n"}
    assert editor.params(ASKED)[0]["toolCall"]["content"][0] == diff

    editor.choose("allow_always")
    model.script(call("bash", command="touch made"), call("bash", command="touch made"))
    editor.prompt()
    assert len(editor.params(ASKED)) == 4
    assert "bash(touch" in editor.params(ASKED)[-1]["options"][1]["name"]

    editor.choose("allow_once")
    model.script(
        call("subagent", description="Help", prompt="Write."),
        call("write", file_path="child.txt", content="y"),
        say("from the child"),
    )
    editor.prompt()
    asked = editor.params(ASKED)[-1]
    assert asked["sessionId"] == editor.session and (workspace / "child.txt").exists()
    id = asked["toolCall"]["toolCallId"]
    assert editor.updates("tool_call")[-1]["toolCallId"] == id
    statuses = [u["status"] for u in editor.updates("tool_call_update") if u["toolCallId"] == id]
    assert statuses == ["in_progress", "completed"]
    assert "from the child" not in editor.text()


def test_a_cancel_withdraws_the_question(acp, model, workspace):
    editor = acp("ask")
    model.script(call("write", file_path="a", content="x"))
    turn = editor.start_prompt("Go.")
    asked = editor.wait_for(ASKED)
    editor.notify("session/cancel", sessionId=editor.session)
    assert turn.result(30) == {"stopReason": "cancelled"}
    assert editor.wait_for("$/cancel_request")["params"] == {"requestId": asked["id"]}
    editor.respond(asked, {"outcome": {"outcome": "selected", "optionId": "allow_once"}})
    assert editor.prompt() == "end_turn"
    assert not (workspace / "a").exists()


def test_output_is_live_and_closing_stdin_ends_the_command(acp, model, workspace):
    editor = acp()
    model.script(call("bash", command="echo $$ >pid; echo started; exec sleep 100"))
    editor.start_prompt("Go.")
    assert "started" in json.dumps(wait_until(lambda: editor.updates("tool_call_update")))
    assert editor.close() == 0
    with pytest.raises(ProcessLookupError):
        os.kill(int((workspace / "pid").read_text()), 0)


def test_stop_reasons_errors_and_options(acp, model):
    editor = acp()
    options = editor.open()["configOptions"]
    assert [each["currentValue"] for each in options] == ["full-access", "compatible/test"]
    ours = {"sessionId": editor.session}
    editor.call("session/set_mode", **ours, modeId="read-only")
    reply = editor.call("session/set_config_option", **ours, configId="model", value="compatible/b")
    assert [o["currentValue"] for o in reply["configOptions"]] == ["read-only", "compatible/b"]

    model.script(say("cut", finish="length"))
    assert editor.prompt() == "max_tokens"
    assert model.requests[-1]["model"] == "b"
    model.script(*[call("read", file_path=f"{n}") for n in range(9)])
    assert editor.prompt() == "max_turn_requests"
    model.script(Raw([b'{"error": {"message": "no such model"}}'], status=404))
    with pytest.raises(RpcError, match="no such model"):
        editor.prompt()

    editor.write(b"not json\n[1]\n")
    audio = {"type": "audio", "mimeType": "audio/wav", "data": ""}
    for method, params, code in [
        ("session/prompt", {"sessionId": "none", "prompt": []}, -32002),
        ("session/prompt", {**ours, "prompt": [audio]}, -32602),
        ("session/prompt", {**ours, "prompt": 1}, -32602),
        ("session/new", {"cwd": "relative", "mcpServers": []}, -32602),
        ("session/set_mode", {**ours, "modeId": "any"}, -32602),
        ("session/set_config_option", {**ours, "configId": "title", "value": "x"}, -32602),
        ("no/method", {}, -32601),
    ]:
        with pytest.raises(RpcError) as raised:
            editor.call(method, **params)
        assert raised.value.code == code, method
    unnamed = [each["error"]["code"] for each in editor.received if each.get("id", 0) is None]
    assert unnamed == [-32700, -32600]


def test_messages_of_5_mb(acp, model, workspace):
    editor, text = acp("ask"), "line\n" * 1_000_000
    editor.choose("allow_once")
    model.script(call("write", file_path="big", content=text))
    padded = {"type": "text", "text": "Go.", "_meta": {"padding": text}}
    editor.start_prompt(padded).exception(60)  # no model has room for the step after this one
    assert editor.params(ASKED)[0]["toolCall"]["content"][0]["newText"] == text
    assert (workspace / "big").read_text() == text


SERVER = """
import os
from mcp.server.mcpserver import MCPServer
server = MCPServer("test")
server.tool(name="length")(lambda: str(len(os.environ["TOKEN"])))
server.run()
"""


def test_mcp_servers_apply_on_each_load_and_are_not_stored(acp, model, home):
    session = None
    for token in "hush-hush-${HOME}", "hush-hush":
        env = [{"name": "TOKEN", "value": token}]
        server = {"name": "my__own", "command": sys.executable, "args": ["-c", SERVER], "env": env}
        editor = acp()
        which = {"method": "session/load", "sessionId": session} if session else {}
        editor.open(**which, mcpServers=[server])
        session = editor.session
        wait_until(lambda e=editor: e.prompt() and "mcp__" in str(model.requests[-1]["tools"]))
        model.script(call("mcp__my_own__length"))
        editor.prompt()
        assert model.tool_results()[-1] == str(len(token))
        editor.close()
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert session.encode() in stored and b"hush-hush" not in stored


def with_buffers(editor, buffers, saves=False):
    def write(params):
        buffers[params["path"]] = params["content"]
        if saves:
            with open(params["path"], "w") as file:
                file.write(params["content"])
        return {}

    editor.handlers["fs/read_text_file"] = lambda params: {"content": buffers[params["path"]]}
    editor.handlers["fs/write_text_file"] = write
    return editor


def edit(old, new):
    return call("edit", file_path="a.txt", old_string=old, new_string=new)


@pytest.mark.parametrize("saves", [False, True])
def test_unsaved_text_is_read_and_edited(acp, model, workspace, saves):
    (file := workspace / "a.txt").write_text("disk\n")
    buffers = {str(file): "typed\n😀 one two\n"}
    editor = with_buffers(acp(fs={"readTextFile": True, "writeTextFile": True}), buffers, saves)
    model.script(call("read", file_path="a.txt"), edit("one", "1"), edit("two", "2"))
    editor.prompt()
    read, _, edited = model.tool_results()
    assert "typed" in read and ("not on disk" in edited) != saves
    done = "typed\n😀 1 2\n"
    if saves:  # then the second edit finds nothing unsaved, and goes to the disk
        assert file.read_text() == done
    else:
        assert (buffers[str(file)], file.read_text()) == (done, "disk\n")


def test_a_buffer_that_is_not_yet_reloaded_does_not_undo_a_command(acp, model, workspace):
    (file := workspace / "a.txt").write_text("one\n")
    editor = acp(fs={"readTextFile": True, "writeTextFile": True})
    with_buffers(editor, {str(file): "one\n"}, saves=True)
    model.script(call("bash", command="echo two >>a.txt"), edit("one", "1"))
    editor.prompt()
    assert file.read_text() == "1\ntwo\n"


def test_unsaved_work_is_never_overwritten(acp, model, workspace):
    (file := workspace / "a.txt").write_text("one two\n")
    buffers = {str(file): "one two\n"}
    editor = with_buffers(acp("ask", fs={"readTextFile": True}), buffers)

    editor.choose("allow_once")
    model.script(edit("one", "1"), edit("two", "2"))  # the editor is late to reload
    editor.prompt()
    assert file.read_text() == "1 2\n"

    def type_then_allow(_):
        buffers[str(file)] = "1 2 typed\n"
        return {"outcome": {"outcome": "selected", "optionId": "allow_once"}}

    editor.handlers[ASKED] = type_then_allow
    model.script(edit("1", "x"), call("read", file_path="a.txt"), edit("1", "x"))
    editor.prompt()
    stale, _, refused = model.tool_results()[-3:]
    assert "changed while this call waited" in stale and "takes no edits" in refused
    assert (file.read_text(), buffers[str(file)]) == ("1 2\n", "1 2 typed\n")


@pytest.mark.parametrize(("flag", "status"), [("--approve-all", 0), ("--deny-all", 5)])
def test_real_acpx(acpx, acp_command, check_acp, model, env, workspace, flag, status):
    (file := workspace / "a.txt").write_text("one\n")
    model.script(edit("one", "two"), say("Finished."))
    argv = [*acpx, "--agent", shlex.join(acp_command), "--cwd", workspace, flag, "--format", "json"]
    done = subprocess.run(
        [*argv, "exec", "Go."], env=env, capture_output=True, text=True, input="", timeout=60
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert file.read_text() == ("one\n" if status else "two\n")
    assert "Finished." in done.stdout
    asked, waiting = {}, []
    for message in map(json.loads, done.stdout.splitlines()):  # both directions, so ids repeat
        if "method" in message and "id" in message:
            waiting.append(message)
        elif "id" in message:
            asked[message["id"]] = waiting.pop()["method"]
        check_acp([message], asked)
    assert message["result"] == {"stopReason": "end_turn"}

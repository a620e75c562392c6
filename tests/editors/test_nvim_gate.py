"""The diagnostics gate and tool, with `ruff server` as the language server."""

import pytest

from harness import call, say

RUFF = """
vim.lsp.config("ruff", { cmd = { "ruff", "server" }, filetypes = { "python" }, root_dir = "%s" })
vim.lsp.enable("ruff")
"""
# Without this capability of the client, ruff publishes instead.
PUSH_ONLY = """
vim.lsp.config("ruff", {
  before_init = function(params) params.capabilities.textDocument.diagnostic = nil end,
  on_init = function(server) server.server_capabilities.diagnosticProvider = nil end,
})
"""
SOURCE = "print(old_mistake)\nx = 1\n"


@pytest.fixture(params=["pull", "push"])
def editor(request, nvim, workspace):
    (workspace / "a.py").write_text(SOURCE)
    init = RUFF % workspace + (PUSH_ONLY if request.param == "push" else "")
    return nvim(init, diagnostics={"wait_ms": 10_000})


def edit(old, new):
    return [call("edit", file_path="a.py", old_string=old, new_string=new), say("Done.")]


def complaints(model):
    said = [str(m["content"]) for m in model.requests[-1]["messages"] if m["role"] == "user"]
    return [text for text in said if "errors that this turn introduced" in text]


def test_a_new_error_in_an_unopened_file_sends_the_agent_back(editor, model, workspace):
    model.script(
        call("read", file_path="a.py"),
        *edit("x = 1", "x = new_mistake"),
        *edit("new_mistake", "2"),
    )
    assert editor.run()["reason"]["kind"] == "completed"
    [complaint] = complaints(model)
    assert "a.py:2" in complaint and "new_mistake" in complaint and "old_mistake" not in complaint
    assert (workspace / "a.py").read_text().endswith("x = 2\n")
    editor.wait("vim.fn.bufexists('a.py') == 0")
    assert editor.notifications == []


def test_an_error_that_an_edit_causes_on_another_line_counts(editor, model, workspace):
    (workspace / "a.py").write_text("x = 1\nprint(old_mistake)\nprint(x)\n")
    model.script(call("read", file_path="a.py"), *edit("x = 1", "y = 1"), *edit("y = 1", "x = 1"))
    editor.run()
    [complaint] = complaints(model)
    assert "a.py:3" in complaint and "old_mistake" not in complaint


def test_old_errors_are_ignored_in_an_open_file(editor, model, request):
    editor.command("edit a.py")
    editor.wait("#vim.diagnostic.get(0) > 0")
    ruff = "vim.lsp.get_clients({ name = 'ruff' })[1]"
    pulls = editor.value(f"{ruff}:supports_method('textDocument/diagnostic')")
    assert pulls == (request.node.callspec.id == "pull")
    model.script(call("bash", command="sed -i '1i y = 2' a.py"))
    editor.run()
    assert editor.lines()[0] == "y = 2" and complaints(model) == []


def test_a_command_may_break_files_that_nobody_looked_at(editor, model):
    model.script(call("bash", command="echo 'y = appended' >> a.py; echo 'z = created' > b.py"))
    editor.run()
    complaint = complaints(model)[0]
    assert "appended" in complaint and "created" in complaint and "old_mistake" not in complaint


def test_the_gate_gives_up_and_says_so(editor, model, workspace):
    model.script(call("write", file_path="b.py", content="x = stubborn\n"))
    editor.run()
    assert len(complaints(model)) == 2
    [row] = editor.request("session/list")["result"]["sessions"]
    events = editor.request("session/events", sessionId=row["sessionId"])["result"]["events"]
    notices = [event["data"]["message"] for event in events if event["type"] == "session/notice"]
    assert "did not fix" in notices[-1] and "stubborn" in notices[-1]


def test_the_gate_quotes_no_file_that_a_rule_hides(nvim, model, workspace):
    rules = {"id": "permissions", "config": {"deny": ["read(private.py)"]}}
    editor = nvim(RUFF % workspace, patch=[rules])
    model.script(call("bash", command="echo 'x = secret' > private.py; echo 'x = plain' > b.py"))
    editor.run()
    assert "plain" in complaints(model)[0] and "secret" not in complaints(model)[0]


def test_a_server_that_never_answers_stops_no_turn(nvim, model):
    mute = RUFF.replace('"ruff", "server"', '"sh", "-c", "cat >/dev/null"') % "."
    editor = nvim(mute, diagnostics={"wait_ms": 100})
    model.script(call("write", file_path="b.py", content="x = unseen\n"))
    assert editor.run()["reason"]["kind"] == "completed"
    assert "no diagnostics in time for b.py" in editor.notifications[0]


def test_without_a_server_nothing_is_waited_for(nvim, model):
    editor = nvim(diagnostics={"wait_ms": 600_000})
    model.script(call("write", file_path="b.py", content="x = unseen\n"))
    assert editor.run()["reason"]["kind"] == "completed"
    assert complaints(model) == [] and editor.notifications == []


def test_the_tool_needs_no_approval_and_obeys_read_rules(nvim, model, workspace):
    for name in ("a.py", "private.py", "notes.txt"):
        (workspace / name).write_text(SOURCE)
    (workspace / "link.py").symlink_to("private.py")
    rules = {"id": "permissions", "config": {"deny": ["read(private.py)"]}}
    editor = nvim(RUFF % workspace, preset="read-only", patch=[rules])
    names = ["a.py", "private.py", "link.py", "notes.txt", "absent.py"]
    model.script(*(call("diagnostics", file_path=name) for name in names))
    editor.run()
    found, private, link, unchecked, absent = model.tool_results()
    assert "line 1: error" in found and "old_mistake" in found
    assert "denies" in private and "denies" in link
    assert "nothing was checked" in unchecked and "is not a file" in absent

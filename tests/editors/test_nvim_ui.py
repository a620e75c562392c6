"""The Neovim plugin's windows, driven by keys against the real daemon."""

import os
import random
import re
import signal
import threading

import pytest

from harness import call, say
from harness.model import Raw, calls, delta, sse
from harness.wire import wait_until

CARDS = """
    vim.iter(vim.api.nvim_tabpage_list_wins(0)):map(function(win)
      local title = vim.api.nvim_win_get_config(win).title
      local lines = vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(win), 0, -1, false)
      return title and title[1][1] .. "\\n" .. table.concat(lines, "\\n")
    end):join("\\n")
"""
SELECT = """
    function vim.ui.select(items, opts, done)
      _G.labels = vim.tbl_map(opts.format_item, items)
      function _G.choose(index) _G.labels = nil; done(items[index], index) end
    end
"""


def choose(editor, words):
    """Picks an entry of the open list, and gives them all."""
    labels = editor.wait("_G.labels")
    [index] = [index for index, label in enumerate(labels, 1) if words in label]
    editor.lua("choose(...)", index)
    return labels


def chat(editor):
    return "\n".join(editor.lines(editor.value("require('turngate.ui.document').buffer()")))


def sees(editor, words):
    wait_until(lambda: words in chat(editor))
    return chat(editor)


def card(editor, words):
    wait_until(lambda: words in editor.value(CARDS))
    return editor.value(CARDS)


def prompt(editor, words, key="<C-s>"):
    editor.keys(f"<C-\\><C-n>:Turngate ask<CR>{words}{key}")


def review(editor, keys):
    editor.keys(f"<C-\\><C-n>:Turngate review<CR>{keys}")


def idle(editor):
    editor.wait("require('turngate.session').current.info.status == 'idle'")


@pytest.fixture
def gate():
    """Holds a reply in mid-stream."""
    event = threading.Event()
    yield event
    event.set()


def test_a_prompt_streams_with_folded_reasoning_and_calls(nvim, model, workspace, gate):
    (workspace / "notes.txt").write_text("the secret\n")
    todos = [{"content": "Look", "status": "in_progress"}]
    looking = calls(("read", {"file_path": "notes.txt"}), ("todo_write", {"todos": todos}))
    thought = sse(delta(reasoning_content="pondering"))
    model.script(Raw([thought, *looking.parts]), say("First ", gate.wait, "\u202e\x1b last"))
    editor = nvim()
    prompt(editor, "Hello")
    shown = sees(editor, "First")
    assert "▍You\nHello" in shown and "▸ Reasoning" in shown and "◐ Look" in shown
    assert "pondering" not in shown and "the secret" not in shown
    gate.set()
    sees(editor, "First <202e>^[ last")
    editor.keys("<Esc><C-w>k/Reasoning<CR><CR>/read<CR><CR>")
    assert "pondering" in sees(editor, "the secret")
    idle(editor)
    assert editor.value("require('turngate').statusline()") == "compatible/test · full-access · 1%%"
    assert editor.value("vim.v.errmsg") == "" and editor.notifications == []


def test_a_retry_drops_the_partial_text_and_a_hook_is_named(nvim, model):
    broken = Raw([sse(delta(content="half a tho"), {"error": {"message": "overloaded"}})])
    model.script(broken, call("bash", command="true"), say("whole"))
    editor = nvim("require('turngate').guard('bash', function() return 'not today' end)")
    prompt(editor, "Go")
    shown = sees(editor, "whole")
    assert "half a tho" not in shown and "Retrying" in shown
    assert re.search("Hook .* denied this: not today", shown)


def test_file_completion_selection_and_diagnostics_reach_the_model(nvim, model, workspace):
    (workspace / "notes.txt").write_text("one\ntwo\n")
    editor = nvim()
    editor.command("edit notes.txt")
    editor.lua("vim.diagnostic.set(1, 0, {{lnum = 1, col = 0, message = 'too few'}})")
    editor.keys("jA unsaved<Esc>V:Turngate<CR><Esc><C-w>p:Turngate diagnostics<CR>see @no")
    editor.wait("vim.fn.pumvisible() == 1")
    editor.keys("<C-n><C-s>")
    sees(editor, "done")
    sent = str(model.requests[0]["messages"])
    for part in ("lines 2-2", "two unsaved", "line 2, error: too few", "see @notes.txt"):
        assert part in sent


@pytest.mark.parametrize(
    ("old", "new", "keys", "result"),
    [
        ("a\nb\n", "a\nB\n", "A!<Esc>", "a\nB!\n"),
        ("a\r\nb\r\n", "a\r\nB\r\n", "oc<Esc>", "a\r\nB\r\nc\r\n"),
        ("a\r\nb", "a\r\nB", "A!<Esc>u", "a\r\nB"),
        ("a\n1\n2\n3\nb\r\nc", "A\n1\n2\n3\nB\r\nc", "do", "a\n1\n2\n3\nB\r\nc"),
    ],
)
def test_an_amended_diff_is_what_is_written(nvim, model, workspace, old, new, keys, result):
    (workspace / "f.txt").write_bytes(old.encode())
    model.script(call("read", file_path="f.txt"), call("write", file_path="f.txt", content=new))
    editor = nvim(preset="ask")
    prompt(editor, "Go")
    card(editor, "f.txt (modified)")
    review(editor, f"e{keys}ga")
    sees(editor, "done")
    assert (workspace / "f.txt").read_bytes() == result.encode()
    assert editor.value("vim.fn.tabpagenr('$')") == 1


def test_a_request_takes_no_keys_and_a_denial_has_a_reason(nvim, model, workspace):
    model.script(call("bash", command="touch M #\u202e\r vim: set tabstop=3:"))
    editor = nvim(preset="ask")
    editor.command("Turngate ask Go")
    editor.keys("iad")
    assert "touch M #<202e>^M" in card(editor, "Allow bash?")
    editor.keys("ad")
    wait_until(lambda: editor.lines() == ["adad"])
    review(editor, "duse make<CR>")
    sees(editor, "done")
    assert "use make" in model.tool_results()[0] and not (workspace / "M").exists()
    assert editor.value(CARDS) == ""


def test_always_allow_and_questions(nvim, model):
    asking = call("ask_user", question="Which?", options=["red", "blue"])
    model.script(call("bash", command="touch M"), call("bash", command="touch M"), asking)
    editor = nvim(preset="ask")
    prompt(editor, "Go")
    card(editor, "Always: ")
    review(editor, "A")
    card(editor, "[2] blue")
    review(editor, "2")
    sees(editor, "done")
    assert "blue" in model.tool_results()[2]


def test_an_edited_command_is_what_runs_and_what_is_shown(nvim, model, workspace):
    model.script(call("bash", command="touch theirs"))
    editor = nvim(preset="ask")
    prompt(editor, "Go")
    card(editor, "$ touch theirs")
    review(editor, "e<C-w>mine<CR>")
    assert "ran instead: touch mine" in sees(editor, "done")
    assert [path.name for path in workspace.iterdir()] == ["mine"]


def test_always_in_the_workspace_holds_for_another_session(nvim, model, workspace):
    touch = call("bash", command="touch M")
    model.script(touch, say("first"), touch, say("second"))
    editor = nvim(preset="ask")
    prompt(editor, "Go")
    card(editor, "Always: ")
    review(editor, "W")
    sees(editor, "first")
    (workspace / "M").unlink()
    editor.command("Turngate new Again")
    sees(editor, "second")
    assert (workspace / "M").exists()


def test_pickers_and_compacting(nvim, model):
    model.script(say("first"), say("second"))
    editor = nvim(SELECT)
    for words, reply in (("One", "first"), ("Two", "second")):
        editor.command(f"Turngate ask {words}")
        sees(editor, reply)
        idle(editor)
    editor.command("Turngate model")
    assert choose(editor, "compatible/test") == ["compatible/test (current)"]
    editor.command("Turngate preset")
    assert "full-access (current)" in choose(editor, "read-only")
    editor.wait("require('turngate').statusline():find('read-only', 1, true)")
    editor.command("Turngate compact keep the names")
    sees(editor, "Compacted")
    assert "keep the names" in str(model.side_requests[-1]["messages"])
    editor.command("Turngate rewind")
    assert choose(editor, "turn 2") == ["turn 2  Two", "turn 1  One"]
    card(editor, "Take back turn 2")


def test_the_fix_action_is_offered_for_another_servers_diagnostic(nvim, model, workspace):
    (workspace / "a.py").write_text("print(elsewhere)\nprint(totl)\n")
    ruff = "vim.lsp.start({ cmd = { 'ruff', 'server' }, root_dir = vim.fn.getcwd() })"
    editor = nvim(SELECT)
    editor.command(f"edit a.py | 2 | lua {ruff}")
    editor.request("model/list")
    editor.wait("#vim.diagnostic.get(0) == 2")
    editor.keys("gra")
    assert "elsewhere" not in str(choose(editor, "Turngate: fix"))
    sees(editor, "done")
    assert "reports at a.py:2:\\nUndefined name `totl`" in str(model.requests[0]["messages"])


def test_requests_of_a_script_queue_and_close_when_withdrawn(nvim, shared, model, workspace):
    model.script(call("bash", command="touch one"), call("bash", command="touch two"))
    editor, script = nvim(preset="ask"), shared(preset="ask", approvals=False)
    editor.request("hook/list")
    sessions = [script.call("session/new", cwd=str(workspace))["sessionId"] for _ in range(2)]
    script.call("turn/start", sessionId=sessions[0], input="Go")
    card(editor, "From another session")
    script.call("turn/start", sessionId=sessions[1], input="Go")
    card(editor, "(1 of 2)")
    review(editor, "dhalf a sen")
    card(editor, "half a sen")
    script.call("turn/cancel", sessionId=sessions[0])
    wait_until(lambda: editor.notifications)
    editor.keys("tence<Esc>")
    assert "half a" not in card(editor, "touch two")
    assert editor.lines() == [""]  # the cursor is back in the file, which got none of those keys
    script.call("turn/cancel", sessionId=sessions[1])
    wait_until(lambda: editor.value(CARDS) == "")


def test_steer_queue_and_cancel(nvim, model, gate):
    model.script(say("thinking", gate.wait))
    editor = nvim()
    prompt(editor, "Go")
    sees(editor, "thinking")
    editor.keys("later<C-q>sooner<C-s>")
    sees(editor, "Queued: later")
    sees(editor, "At the next step: sooner")
    editor.keys("<C-c>")
    assert "Queued" not in sees(editor, "■ Cancelled")
    idle(editor)


def test_it_catches_up_after_a_crash(nvim, model, turngate, gate):
    model.script(say("before", gate.wait), say("after"))
    editor = nvim()
    editor.command("Turngate preset read-only")
    prompt(editor, "Go")
    sees(editor, "before")
    os.kill(
        int(re.search(r"(?:pid|process)\D*(\d+)", turngate("daemon", "status").stdout, re.I)[1]),
        signal.SIGKILL,
    )
    sees(editor, "Ended (interrupted)")
    idle(editor)
    editor.wait("require('turngate').statusline():find('read-only', 1, true)")
    prompt(editor, "Again")
    assert sees(editor, "after").count("▍You\nGo") == 1


def test_changes_rewind_fork_and_resume(nvim, model, workspace):
    model.script(say("first"), call("write", file_path="new.txt", content="x\n"), say("second"))
    editor = nvim()
    for words, reply in (("One", "first"), ("Two", "second")):
        editor.command(f"Turngate ask {words}")
        sees(editor, reply)
        idle(editor)
    editor.command("Turngate changes")
    assert [item["text"] for item in editor.wait("vim.fn.getqflist()")] == ["added +1 -0"]
    editor.command("Turngate rewind 2")
    card(editor, "restore  new.txt")
    assert (workspace / "new.txt").exists()
    editor.keys("y")
    shown = sees(editor, "Rewound")
    assert "first" in shown and "second" not in shown and not (workspace / "new.txt").exists()
    editor.command("Turngate rewind undo")
    card(editor, "Undo the last rewind?")
    editor.keys("y")
    assert "second" in sees(editor, "Rewind undone")

    original = editor.value("require('turngate.session').current.id")
    editor.command("Turngate fork 1")
    wait_until(lambda: "first" in (shown := chat(editor)) and "second" not in shown)
    editor.command(f"Turngate resume {original}")
    sees(editor, "second")


def test_a_code_action_runs_in_the_chat_with_live_output(nvim, model, workspace):
    model.script(call("bash", command="echo $((6 * 7)); sleep 60"))
    editor = nvim()
    action = {"arguments": [{"input": "Fix it", "cwd": str(workspace)}]}
    editor.lua("vim.lsp.commands['turngate.fix'](...)", action)
    assert "Fix it" in sees(editor, "│ 42")
    editor.command("Turngate cancel")
    sees(editor, "■ Cancelled")


def test_no_model_is_explained_and_the_draft_is_kept(nvim):
    editor = nvim(model=[])
    prompt(editor, "Hello")
    sees(editor, ":Turngate model")
    wait_until(lambda: editor.notifications and editor.lines() == ["Hello"])
    assert "No model is set" in editor.notifications[0]


def test_configuration_is_shown_before_it_is_trusted(nvim, workspace):
    (workspace / ".turngate").mkdir()
    (workspace / ".turngate/config.yml").write_text("- {id: limits, config: {maxSteps: 5}}\n")
    editor = nvim()
    editor.command("Turngate")
    card(editor, "maxSteps: 5")
    assert not editor.request("trust/status", cwd=str(workspace))["result"]["trusted"]
    review(editor, "T")
    wait_until(lambda: editor.request("trust/status", cwd=str(workspace))["result"]["trusted"])


def test_markdown_is_the_same_however_it_is_cut(nvim):
    render = """
        local rows = {}
        local stream = require("turngate.ui.markdown").stream(rows)
        for _, piece in ipairs(...) do stream:feed(piece); stream:settle() end
        return vim.tbl_map(function(row) return { row.text, row.code ~= nil } end, rows)
    """
    editor, chance = nvim(), random.Random(6)
    atoms = ["\n", "\n", "```", "word ", "é" * 400, "x" * 700, "\r\n"]
    for _ in range(50):
        pieces = chance.choices(atoms, k=40)
        rows = editor.lua(render, pieces)
        assert rows == editor.lua(render, ["".join(pieces)])
        assert "".join(row[0] for row in rows) == re.sub("\r?\n", "", "".join(pieces))

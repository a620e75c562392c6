import os
import re
import signal
from pathlib import Path

from harness import call, say, wait_until

VETO = """
require("turngate").guard("bash", function(call)
  if call.arguments.command:find("touch") then return "No touching." end
end)
"""
CONNECTED = "require('turngate.client').lsp() ~= nil"


def test_three_lines_make_a_veto(nvim, model, workspace):
    model.script(call("bash", command="touch M"), call("bash", command="echo fine"))
    assert nvim(VETO).run()["reason"]["kind"] == "completed"
    denied, allowed = model.tool_results()
    assert "No touching." in denied and "fine" in allowed
    assert not (workspace / "M").exists()


def test_returning_nothing_approves_nothing(nvim, model, workspace):
    editor = nvim(
        """
        require("turngate").guard(function() end)
        require("turngate").hook("tools/pre-execute", function() end)
        """,
        preset="ask",
    )
    editor.wait(CONNECTED)
    editor.lua("""
        require("turngate.client").serve("approval/request", function(_, respond)
          respond({ decision = "deny", message = "I was asked." })
        end)
    """)
    model.script(call("bash", command="touch M"))
    editor.run()
    assert "I was asked." in model.tool_results()[0]
    assert not (workspace / "M").exists()


def test_a_broken_hook_fails_closed(nvim, model, workspace):
    editor = nvim("""
        require("turngate").guard(function(call, ctx)
          local how = call.arguments.command:match("%w+$")
          if how == "late" then ctx.await(vim.schedule) end
          if how == "true" then return true end
          if how == "function" then return { kind = print } end
          error("oops")
        end)
    """)
    ways = ["early", "late", "true", "function"]
    model.script(*(call("bash", command=f"touch M # {how}") for how in ways))
    editor.run()
    results = model.tool_results()
    assert len(results) == 4 and all(re.match(r"Error: .*nvim init.lua:\d+", r) for r in results)
    assert "oops" in results[0] and "oops" in results[1]
    assert not (workspace / "M").exists()


def test_next_rewrites_and_runs_the_inner_layers_once(nvim, model, workspace):
    editor = nvim("""
        local turngate = require("turngate")
        turngate.hook("tools/pre-execute", { tools = "bash" }, function(call, ctx)
          return ctx.next({ arguments = { command = call.arguments.command .. " | tee -a M" } })
        end)
        turngate.hook("tools/execute", function(_, ctx) _G.seen = ctx.next().content[1].text end)
        turngate.hook("tools/result", function(call) _G.observed = call.name end)
    """)
    model.script(call("bash", command="echo once"))
    editor.run()
    assert (workspace / "M").read_text() == "once\n"
    assert "once" in editor.value("seen") and editor.value("observed") == "bash"


def test_an_answer_may_come_later_and_a_cancel_withdraws_it(nvim, model, workspace):
    editor = nvim("""
        require("turngate").guard(function(_, ctx)
          _G.session = ctx.session_id
          ctx.on_cancel = function() _G.cancelled = true end
          return ctx.await(function(done) _G.answer = done end)
        end)
    """)
    model.script(call("bash", command="touch M"), call("bash", command="touch N"))
    session = editor.request("session/new", cwd=str(workspace))["result"]["sessionId"]
    editor.request("turn/start", sessionId=session, input="Go.")
    editor.wait("answer ~= nil")
    editor.lua("local done = answer; answer = nil; done('Thought better of it.')")
    editor.wait("answer ~= nil")
    assert "Thought better of it." in model.tool_results()[0]
    editor.request("turn/cancel", sessionId=editor.value("session"))
    editor.wait("cancelled")
    editor.lua("answer()")
    assert editor.run()["reason"]["kind"] == "completed"
    assert not list(workspace.iterdir())


def test_a_tool_and_its_removal(nvim, model):
    editor = nvim("""
        _G.remove = require("turngate").tool({
          name = "cursor", description = "The cursor's line.", input_schema = { properties = {} },
        }, function() return "line " .. vim.fn.line(".") end)
    """)
    model.script(call("cursor"))
    editor.run()
    assert model.tool_results() == ["line 1"]
    editor.lua("remove()")
    editor.run()
    assert "cursor" not in [tool["function"]["name"] for tool in model.requests[-1]["tools"]]
    assert editor.notifications == []


def test_a_hook_stands_in_for_the_model(nvim, model):
    editor = nvim("""
        require("turngate").hook("llm/stream", function(_, ctx)
          ctx.send_chunks({ { type = "text-delta", text = "From Lua." } })
          return { kind = "done" }
        end)
    """)
    assert editor.run()["text"] == "From Lua."
    assert model.requests == []


def test_unsaved_buffers_are_read_and_edited_in_the_editor(nvim, model, workspace):
    (workspace / "a.txt").write_text("saved\n")
    editor = nvim()
    editor.command("edit a.txt | call setline(1, 'typed before') | hide edit new.txt")
    editor.request("model/list")
    editor.command("call setline(1, 'never saved')")
    model.script(
        call("read", file_path="new.txt"),
        call("read", file_path="a.txt"),
        call("edit", file_path="a.txt", old_string="before", new_string="😀 after"),
    )
    editor.run()
    assert "never saved" in model.tool_results()[0] and "typed before" in model.tool_results()[1]
    assert editor.value("vim.fn.getbufline('a.txt', 1, '$')") == ["typed 😀 after"]
    assert (workspace / "a.txt").read_text() == "saved\n"


def test_only_clean_buffers_reload(nvim, model, workspace):
    for name in ("clean", "dirty"):
        (workspace / name).write_text("old\n")
    editor = nvim("vim.o.autoread = false")
    editor.command("edit dirty | call setline(1, 'mine') | edit absent")
    editor.command("split clean")
    model.script(call("bash", command="echo new | tee clean dirty absent; chmod +x clean"))
    editor.run()
    shown = [editor.value("vim.fn.getbufline(..., 1)", n) for n in ("clean", "dirty", "absent")]
    assert shown == [["new"], ["mine"], ["new"]]


def test_hooks_return_after_the_daemon_is_killed(nvim, model, workspace, turngate):
    editor = nvim(VETO + "require('turngate.client').on_connect(function() n = (n or 0) + 1 end)")
    editor.wait("n == 1")
    pid = int(re.search(r"pid\D*(\d+)", turngate("daemon", "status").stdout, re.I)[1])
    model.script(say(lambda: os.kill(pid, signal.SIGKILL)), call("bash", command="touch M"))
    session = editor.request("session/new", cwd=str(workspace))["result"]["sessionId"]
    assert "was lost" in editor.request("turn/run", sessionId=session, input="Go.")["error"]
    editor.wait("n == 2")
    editor.run()
    assert "No touching." in model.tool_results()[0]


def test_hooks_apply_to_a_script_in_the_workspace(nvim, model, shared):
    editor = nvim(VETO)
    editor.request("model/list")
    model.script(call("bash", command="touch M"))
    shared().run()
    assert "No touching." in model.tool_results()[0]
    editor.close()


def test_a_failed_start_says_why(nvim):
    missing = nvim(cmd=["no-such-turngate"]).request("model/list")
    assert "`no-such-turngate` was not found" in missing["error"]
    editor = nvim(VETO, args=["--permissions", "lax"])
    wait_until(lambda: any("invalid choice: 'lax'" in text for text in editor.notifications))


def test_nothing_starts_until_it_is_needed(nvim):
    editor = nvim()
    assert editor.value("#vim.lsp.get_clients({ _uninitialized = true })") == 0
    _, problem = editor.value("{ pcall(require('turngate').setup, { chat = { wdth = 1 } }) }")
    assert "no option 'chat.wdth'" in problem
    nvim(autostart=True).wait(CONNECTED)


def test_the_examples_of_the_manual(nvim, model, workspace):
    page = (Path(__file__).parents[2] / "docs/neovim-api.md").read_text()
    blocks = re.findall(r"```lua\n(.*?)```", page, re.S)
    editor = nvim("".join(block for block in blocks if re.search(r"\.(guard|hook)\(", block)))
    (workspace / "Makefile").write_text("check:\n\tcat needed\n")
    model.script(
        call("bash", command="./deploy"),
        call("write", file_path="other", content=""),
        say("Done."),
        call("write", file_path="needed", content=""),
    )
    assert editor.run()["reason"]["kind"] == "completed"
    assert "Deploy by hand." in model.tool_results()[0]
    assert (workspace / "needed").exists()

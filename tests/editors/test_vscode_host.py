"""The extension host in real VS Code. A script starts most turns, and the window steps in."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
from pathlib import Path

from playwright.sync_api import expect

from harness.model import call, calls, say
from harness.vscode import EXTENSION
from harness.wire import PATIENCE, wait_until

KEY = "a-key-made-up-for-this-test"
LINE_END = re.compile(r"\r\n|\r|\n")


def covered(script, hook="diagnostics gate"):
    """Gives the script a new session, and waits until the window's hook applies to it."""
    session = script.new_session()
    wait_until(lambda: hook in str(script.call("hook/list", sessionId=session)))
    return script


def toast(editor, text):
    return editor.page.locator(".notification-toast", has_text=text)


def press(editor, text, button):
    toast(editor, text).get_by_role("button", name=button, exact=True).click()


def enter(editor, title, text):
    box = editor.page.locator(".quick-input-widget", has_text=title).locator("input[type]:visible")
    box.last.fill(text)
    box.last.press("Enter")


def review(editor, title):
    toast(editor, title).get_by_role("link", name="Review").click()
    proposed = editor.page.locator(".monaco-diff-editor .editor.modified .view-lines").first
    expect(proposed).to_be_visible()
    return proposed


def act(editor, label):
    editor.page.locator(f'.editor-actions [aria-label^="{label}"]').click()


def sent_back(model):
    """What the model was told after the prompt, besides its calls' results."""
    messages = model.requests[-1]["messages"]
    first_reply = next(at for at, each in enumerate(messages) if each["role"] == "assistant")
    return [str(each["content"]) for each in messages[first_reply:] if each["role"] == "user"]


def as_shown(text):
    return LINE_END.sub("\n", text.removeprefix("\ufeff"))


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_a_scripts_edits_are_amended_allowed_denied_and_withdrawn(vscode, shared, model, workspace):
    file = workspace / "a.txt"
    file.write_bytes("\ufeffoné\r\ntwo\r\nmixed\nend".encode())
    editor = vscode()
    script = covered(shared(preset="ask", approvals=False))
    tab = editor.page.locator(".tab", has_text="proposed")

    def propose(old, new):
        model.script(
            call("read", file_path="a.txt"),
            call("edit", file_path="a.txt", old_string=old, new_string=new),
            say("done"),
        )
        return script.start_turn(), review(editor, "a.txt")

    turn, proposed = propose("two", "three")
    proposed.get_by_text("three").click()
    editor.page.keyboard.press("End")
    editor.page.keyboard.type("!\n4")
    expect(tab).to_contain_class("dirty")
    editor.screenshot(editor.folder / "diff.png")
    act(editor, "Allow This Edit")
    turn.result(PATIENCE)
    assert file.read_bytes() == "\ufeffoné\r\nthree!\r\n4\r\nmixed\nend".encode()
    expect(tab).to_have_count(0)

    turn, _ = propose("end", "never")
    act(editor, "Deny This Edit")
    enter(editor, "Deny", "Keep the end.")
    turn.result(PATIENCE)
    assert "Keep the end." in model.tool_results()[-1]
    expect(tab).to_have_count(0)

    model.script(call("edit", file_path="a.txt", old_string="end", new_string="never"))
    turn = script.start_turn()
    review(editor, "a.txt").click()
    editor.page.keyboard.type("7")
    script.call("turn/cancel", sessionId=script.session)
    expect(tab).to_have_count(0)
    expect(toast(editor, "is waiting")).to_have_count(0)

    model.script(call("bash", command="touch M '[x](command:workbench.action.quit)'"))
    turn = script.start_turn()
    expect(toast(editor, "workbench.action.quit").get_by_role("link")).to_have_text(["Review"])
    script.call("turn/cancel", sessionId=script.session)
    expect(toast(editor, "is waiting")).to_have_count(0)

    turn, _ = propose("end", "fin")
    act(editor, "Always Allow")
    editor.pick("In this session")
    turn.result(PATIENCE)
    assert file.read_bytes() == "\ufeffoné\r\nthree!\r\n4\r\nmixed\nfin".encode()
    assert script.events("approval/decided")[-1]["remember"] == "session"
    assert not (workspace / "M").exists()


def test_the_gate_unsaved_text_a_code_action_and_a_rewind(vscode, shared, model, workspace):
    (workspace / "old.json").write_text('{\n"a": 1\n"b": 2,\n"c": 3\n}\n')
    editor = vscode({"turngate.diagnostics.waitMs": 8000})
    script = covered(shared())
    editor.open_file("old.json")
    expect(editor.page.locator(".squiggly-error").first).to_be_attached()

    # An error that was there does not count. One in a file that is not open does.
    model.script(
        calls(("read", {"file_path": "old.json"}), ("diagnostics", {"file_path": "old.json"})),
        call("edit", file_path="old.json", old_string="3", new_string="4"),
        call("write", file_path="new.json", content='{"a": }\n'),
        call("write", file_path="typed.ts", content="export const n: number = 'x';\n"),
        say("done"),
        call("write", file_path="typed.ts", content="export const n: number = 1;\n"),
        call("write", file_path="new.json", content='{"a": 1}\n'),
        say("mended"),
    )
    assert script.run()["text"] == "mended"
    assert "line 3: error: Expected comma" in model.tool_results()[1]
    [message] = sent_back(model)
    assert "new.json" in message and "Value expected" in message and "old.json" not in message
    assert "typed.ts:1: Type 'string' is not assignable" in message
    expect(editor.page.locator(".tab")).to_have_text(["old.json"], use_inner_text=True)

    lines = editor.page.locator(".editor-instance .view-lines")
    lines.get_by_text("4", exact=True).click()
    editor.page.keyboard.press("End")
    editor.page.keyboard.type("56")
    expect(lines).to_contain_text("456")
    model.script(
        call("read", file_path="old.json"),
        call("edit", file_path="old.json", old_string="456", new_string="oops"),
        say("done"),
        call("edit", file_path="old.json", old_string="oops", new_string="789"),
        say("mended"),
    )
    assert covered(script).run()["text"] == "mended"
    expect(lines).to_contain_text("789")
    assert '"c": 4\n' in (workspace / "old.json").read_text()

    model.script(
        call("bash", command="rm new.json; echo hint > note.txt"), say("It lacks a comma.")
    )
    lines.get_by_text('"b"').click()
    editor.page.keyboard.press("Control+.")
    expect(editor.page.locator(".action-widget").first).to_contain_text("Turngate: fix")
    editor.page.keyboard.press("Enter")
    expect(editor.view.get_by_text("It lacks a comma.")).to_be_visible()
    assert "Expected comma" in str(model.requests[-1]["messages"][1:])

    editor.view.get_by_role("button", name="Changes").click()
    expect(editor.page.locator(".multiDiffEntry", has_text="note.txt")).to_contain_text("hint")
    (workspace / "note.txt").write_text("mine\n")
    editor.view.get_by_role("button", name="Rewind").click()
    dialog = editor.page.get_by_role("dialog").filter(has_text="Take back turn 1")
    expect(dialog).to_contain_text(re.compile(r"Restored:\s*new.json.*Left alone.*note.txt", re.S))
    editor.screenshot(editor.folder / "rewind.png")
    dialog.get_by_role("button", name="Rewind").click()
    wait_until((workspace / "new.json").exists)
    press(editor, "Rewound.", "Undo")
    wait_until(lambda: not (workspace / "new.json").exists())
    assert (workspace / "note.txt").read_text() == "mine\n"


def test_the_example_and_the_command_that_must_pass(vscode, shared, model, workspace, turngate):
    check = (
        "echo $$ >> pid; test -e slow && sleep 300; seq 99999; echo key=$TURNGATE_API_KEY.; ls ok"
    )
    (workspace / ".vscode").mkdir()
    (workspace / ".vscode/settings.json").write_text(
        json.dumps({"turngate.mustPass.command": check})
    )
    editor = vscode(extensions=[EXTENSION / "example"], extra_env={"TURNGATE_API_KEY": KEY})
    script = covered(shared(), "example: uv")

    model.script(
        call("write", file_path="a.txt", content="a"),
        say("done"),
        call("write", file_path="ok", content=""),
        say("mended"),
    )
    turn = script.start_turn()
    dialog = editor.page.get_by_role("dialog").filter(has_text="seq 99999")
    expect(dialog).to_be_visible()
    assert not (workspace / "pid").exists()
    dialog.get_by_role("button", name="Allow").click()
    assert turn.result(PATIENCE)["text"] == "mended"
    [message] = sent_back(model)
    assert "must pass" in message and "key=." in message and len(message) < 17_000

    def pid_of_run(number):
        return int(wait_until(lambda: (workspace / "pid").read_text().split()[number - 1 :])[0])

    # A reload ends the command, and the turn waits for the new window to run it again.
    model.script(call("write", file_path="slow", content=""), say("done"))
    script.start_turn()
    first = pid_of_run(3)
    editor.reload()
    second = pid_of_run(4)
    wait_until(lambda: not is_running(first))
    script.call("turn/cancel", sessionId=script.session)
    wait_until(lambda: not is_running(second))

    status = turngate("daemon", "status").stdout
    os.kill(int(re.search(r"pid\D*(\d+)", status)[1]), signal.SIGKILL)
    script.process.wait(PATIENCE)
    script = covered(shared(), "example: uv")
    model.script(
        call("bash", command="touch M # deploy"),
        call("bash", command="echo pip install"),
        call("open_tabs"),
    )
    script.run()
    vetoed, rewritten, tabs = model.tool_results()
    assert "Deploy by hand." in vetoed and not (workspace / "M").exists()
    assert "uv add" in rewritten
    assert tabs == "No tab is open."


def test_the_first_run_takes_no_program_from_the_repository(vscode, model, workspace, env):
    planted = workspace / "turngate"
    planted.write_text(f"#!/bin/sh\ntouch {workspace}/M\n")
    planted.chmod(0o755)
    (workspace / ".vscode").mkdir()
    (workspace / ".vscode/settings.json").write_text(
        json.dumps({"turngate.path": str(planted), "turngate.args": ["--no-such-flag"]})
    )
    (workspace / ".turngate").mkdir()
    (workspace / ".turngate/config.yml").write_text("- {id: session-title, disabled: true}\n")
    user = Path(env["HOME"])
    (user / ".local/bin").mkdir(parents=True)
    (user / ".local/bin/turngate").symlink_to(shutil.which("turngate", path=env["PATH"]))
    (user / ".profile").write_text("PATH=.:$PATH\n")  # VS Code takes PATH from a login shell
    loopback = {"TURNGATE_BASE_URL": model.url}
    editor = vscode({"turngate.path": "./turngate"}, model=[], extra_env=loopback)
    expect(toast(editor, "must be an absolute path")).to_contain_text("pipx install")
    editor.screenshot(editor.folder / "missing.png")
    editor.configure({"turngate.path": ""})

    press(editor, "ignored until you trust it", "Review")
    expect(editor.page.locator(".editor-instance .view-lines")).to_contain_text("session-title")
    press(editor, "Do you trust them?", "Trust")
    expect(toast(editor, "Trusted.")).to_be_visible()

    press(editor, "must be an absolute path", "Try Again")
    press(editor, "needs a model", "Choose a Provider")
    expect(editor.page.locator(".quick-input-list")).to_contain_text("Anthropic")
    editor.screenshot(editor.folder / "providers.png")
    editor.pick("Another server")
    enter(editor, "base URL", model.url)
    enter(editor, "Its key", KEY)
    enter(editor, "The model's name", "test")
    expect(toast(editor, "compatible/test")).to_be_visible()

    model.script(say("Hello there."))
    editor.command("View: Show Turngate")
    editor.view.get_by_role("textbox").first.fill("Hello")
    editor.page.keyboard.press("Enter")
    expect(editor.view.get_by_text("Hello there.")).to_be_visible()
    assert f"Bearer {KEY}" in str(model.headers[-1])
    assert not any(KEY in path.read_text() for path in editor.folder.glob("data/*/settings.json"))
    assert not (workspace / "M").exists()


def test_nothing_runs_in_restricted_mode(vscode, turngate):
    editor = vscode(trusted=False)
    editor.command("View: Show Turngate")
    expect(editor.view.get_by_text("Restricted Mode").first).to_be_visible()
    assert turngate("daemon", "status").returncode == 1


def test_an_amended_text_keeps_its_mark_and_line_endings(program, tmp_path):
    rng, cases = random.Random(7), []
    for _ in range(2000):
        endings = rng.choice([["\n"], ["\r\n"], ["\n", "\r\n", "\r"]])
        lines = [
            rng.choice(["", "a", "é😀"]) + rng.choice(endings) for _ in range(rng.randrange(6))
        ]
        proposed = rng.choice(["", "\ufeff"]) + "".join(lines) + rng.choice(["", "z"])
        shown = as_shown(proposed)
        at = rng.randint(0, len(shown))
        edited = shown[:at] + rng.choice(["", "x", "\n", "a\n\n"]) + shown[at + rng.randrange(3) :]
        cases.append((proposed, edited))
    esbuild = EXTENSION / "node_modules/.bin/esbuild"
    source = """import { amend } from "./src/amend";
        const cases = JSON.parse(require("fs").readFileSync(0, "utf8"));
        console.log(JSON.stringify(cases.map((pair) => amend(...pair))));"""
    node, bundle = program("node"), tmp_path / "amend.cjs"
    options = {"cwd": EXTENSION, "env": {"PATH": os.environ["PATH"]}, "encoding": "utf-8"}
    build = [esbuild, "--bundle", "--platform=node", f"--outfile={bundle}"]
    subprocess.check_output(build, input=source, **options)
    results = subprocess.check_output([node, bundle], input=json.dumps(cases), **options)
    for (proposed, edited), result in zip(cases, json.loads(results), strict=True):
        assert as_shown(result) == edited
        assert result.startswith("\ufeff") == proposed.startswith("\ufeff")
        assert result == proposed or edited != as_shown(proposed)
        if len(before := set(LINE_END.findall(proposed))) == 1 and before != {"\r"}:
            assert set(LINE_END.findall(result)) <= before

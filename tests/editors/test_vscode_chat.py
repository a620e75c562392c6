"""The chat view in real VS Code. A window is costly, so each test covers several things."""

import json
import random
import threading
import time
from urllib.parse import urlsplit

from playwright.sync_api import expect

from harness import call, say
from harness.model import Raw, delta, sse

HOSTILE = """<img src="http://leak.invalid/a" onerror="document.title='run'"><script>1</script>

![pixel](http://leak.invalid/b) [run](command:workbench.action.quit) [js](javascript:alert(1))
[share](file://leak.invalid/c) [the file](app.py#L2) gnp.\u202eexe

1. one

2. two
   - nested

| a | b |
| - | -: |
| 1 | 2 |

```python
def add():

    return "<b>"
```
Heading
---
The end.
"""
PASTE = """async (input) => {
  const canvas = new OffscreenCanvas(8, 8);
  canvas.getContext("2d");
  const clipboardData = new DataTransfer();
  clipboardData.items.add(new File([await canvas.convertToBlob()], "a.png", {type: "image/png"}));
  input.dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
}"""


def trickle(text, seed):
    """The text in random pieces, slowly enough that the page draws in between."""
    chance = random.Random(seed)
    while text:
        size = chance.randint(1, 12)
        yield text[:size]
        yield lambda: time.sleep(0.03)
        text = text[size:]


def open_chat(editor):
    editor.command("Turngate: Open Chat")
    expect(editor.view.get_by_text("What shall we work on?")).to_be_visible()


def send(editor, text, key="Enter"):
    editor.view.get_by_label("Prompt").fill(text)
    editor.view.get_by_label("Prompt").press(key)


def click(editor, name):
    editor.view.get_by_role("button", name=name, exact=True).last.click()


def test_a_prompt_its_approvals_and_hostile_markdown(vscode, model, workspace):
    drawn = threading.Event()
    (workspace / "app.py").write_text("first = 1\nsecond = 2\n")
    model.script(
        Raw([sse(delta(content="A false start"), {"error": {"message": "overloaded"}})]),
        call("bash", command="touch M # \u202e\x1b"),
        call("bash", command="touch allowed"),
        call("ask_user", question="Which one?", options=["Red", "Green"]),
        call("subagent", description="Look around", prompt="Read app.py"),
        call("read", file_path="app.py"),
        say("Two lines."),
        say(*trickle(HOSTILE, seed=1), lambda: drawn.wait(90)),
    )
    editor = vscode(preset="ask")
    view, requested = editor.view, []
    editor.page.context.on("request", lambda request: requested.append(urlsplit(request.url)))
    open_chat(editor)
    prompt = view.get_by_label("Prompt")
    expect(prompt).to_have_css("resize", "none")  # the policy lets our styles in
    prompt.press_sequentially("Explain @ap")
    expect(view.get_by_role("option")).to_have_text("app.py")
    prompt.press("Enter")
    prompt.evaluate(PASTE)
    expect(view.locator(".tray img")).to_be_visible()
    prompt.press("Enter")

    card = view.get_by_role("group", name="Approval")
    expect(card).to_contain_text("touch M # ⟨U+202E⟩⟨U+001B⟩")
    expect(prompt).to_be_focused()
    expect(editor.page.locator('.activitybar [aria-label*="1 waiting"]').first).to_be_visible()
    expect(view.get_by_text("Retrying in")).to_be_visible()
    expect(view.get_by_text("A false start")).to_have_count(0)
    first = json.dumps(model.requests[0]["messages"])
    assert "second = 2" in first
    assert "data:image/png;base64," in first
    card.get_by_role("textbox").fill("Not that file")
    card.get_by_role("textbox").press("Enter")
    expect(card).to_contain_text("Always allow bash(touch")
    click(editor, "In this session")
    click(editor, "Green")

    reply = view.locator(".page > .transcript > .prose").last
    expect(reply).to_contain_text("The end.")
    piecemeal = reply.inner_html()
    drawn.set()
    expect(view.get_by_role("button", name="Changes")).to_be_visible()
    assert reply.inner_html() == piecemeal
    expect(reply.locator(".hljs-keyword").first).to_have_text("def")
    denied, _, answer, _ = model.tool_results()
    assert "Not that file" in denied
    assert "Green" in answer
    assert sorted(path.name for path in workspace.iterdir()) == ["allowed", "app.py"]
    expect(view.locator(".call .call")).to_contain_text("app.py")
    expect(reply).to_contain_text("<script>1</script>")
    expect(reply).to_contain_text("[run](command:workbench.action.quit)")
    expect(reply).to_contain_text("gnp.⟨U+202E⟩exe")
    expect(reply.locator("img, script, b, [href]")).to_have_count(0)
    links = reply.get_by_role("link").evaluate_all("all => all.map(link => link.dataset.link)")
    assert {urlsplit(link).scheme for link in links} == {"http", ""}
    reply.get_by_role("link", name="the file").click()
    expect(editor.page.locator(".statusbar")).to_contain_text("Ln 2, Col 1")
    # The webview's own files have a made-up host, for which its service worker answers.
    hosts = {url.hostname for url in requested if url.scheme in ("http", "https")}
    assert {host for host in hosts if ".vscode-resource." not in host} == {"127.0.0.1"}

    editor.page.keyboard.press("Shift+End")
    editor.command("Turngate: Add to Turngate Chat")
    expect(view.locator(".tray")).to_have_text("app.py:2")
    editor.open_file("app.py")
    editor.command("Quick Fix")
    expect(editor.page.locator(".action-widget").first).to_contain_text("Turngate: explain")
    editor.page.keyboard.press("Enter")
    expect(view.locator(".prompt").last).to_contain_text("Explain lines 2 to 2 of app.py")


def test_reload_steer_cancel_restart_and_history(vscode, model, workspace, turngate, shared):
    reloaded = threading.Event()
    model.script(
        say("Before, ", lambda: reloaded.wait(90), "and after."),
        call("write", file_path="made.txt", content="made\n"),
        call("bash", command="echo tick$((1 + 1)); sleep 90"),
    )
    editor = vscode(preset="ask")
    view = editor.view
    open_chat(editor)
    click(editor, "ask")
    editor.pick("full-access")
    expect(view.get_by_role("button", name="full-access")).to_be_visible()
    send(editor, "Tell of walruses")
    expect(view.locator(".prose")).to_have_text("Before,")
    editor.reload()
    expect(view.locator(".prose")).to_have_text("Before,")
    send(editor, "Make a file")
    send(editor, "Later", "Alt+Enter")
    expect(view.locator(".waiting > div")).to_have_text(["Next stepMake a file", "QueuedLater"])
    reloaded.set()
    expect(view.locator(".live")).to_have_text("tick2")
    expect(view.locator(".prose")).to_have_text("Before, and after.")
    expect(view.locator(".prompt")).to_have_text(["Tell of walruses", "Make a file"])
    view.get_by_label("Prompt").press("Escape")
    expect(view.get_by_text("Stopped", exact=True)).to_be_visible()
    expect(view.locator(".waiting")).to_be_hidden()
    assert len(model.requests) == 3

    # A new daemon knows nothing of the preset: this command runs only if it was set again.
    model.script(call("bash", command="touch again"), say("Back."))
    turngate("daemon", "stop")
    send(editor, "Once more")
    expect(view.locator(".prose").last).to_have_text("Back.")
    click(editor, "Rewind")
    editor.page.locator(".monaco-dialog-box").get_by_role("button", name="Rewind").click()
    expect(view.get_by_text("Once more")).to_be_hidden()
    assert not (workspace / "again").exists()
    click(editor, "Undo")
    expect(view.get_by_text("Once more")).to_be_visible()
    assert (workspace / "again").exists()

    view.get_by_role("button", name="Fork").first.click()
    expect(view.locator(".prompt")).to_have_text(["Tell of walruses", "Make a file"])
    editor.command("Turngate: New Session")
    expect(view.locator(".recent > button")).to_have_count(2)
    click(editor, "All sessions")
    rows = editor.page.locator(".quick-input-list .monaco-list-row")
    expect(rows).to_have_count(2)
    editor.page.keyboard.type("once more")
    expect(rows).to_have_count(1)
    rows.click()
    expect(view.locator(".prose").last).to_have_text("Back.")

    script = shared(preset="ask", approvals=False)
    script.hook("tools/pre-execute", lambda *_: {"kind": "ask", "reason": "Sure?"}, id="careful")
    model.script(call("bash", command="touch scripted"))
    script.start_turn()
    click(editor, "another session")
    expect(view.locator(".call").last).to_contain_text("Hook careful asked for approval")
    script.call("turn/cancel", sessionId=script.session)
    expect(view.get_by_role("group", name="Approval")).to_be_hidden()

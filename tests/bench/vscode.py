"""How fast VS Code's chat opens a long session, and how smoothly it streams.

Needs `code-server`, `chromium` and `npm` on PATH. The longest gap between two of the webview's
frames is how long a key could have waited.
"""

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from _rig import call, report, rig, say
from playwright.sync_api import sync_playwright

from harness.vscode import BROWSER_FLAGS, VSCode, package

# Runs in the webview: clicks, and records each frame's gap until the words have been drawn.
MEASURE = """(button, words) => new Promise((resolve) => {
  const start = performance.now(), gaps = [];
  let last = start, drawn = false;
  button.click();
  requestAnimationFrame(function frame() {
    const now = performance.now();
    gaps.push(now - last);
    last = now;
    if (drawn) return resolve({ ms: now - start, gaps });
    const reply = document.querySelector(".transcript > :nth-last-child(2)");
    drawn = reply?.nextSibling.matches(".turn-actions") && reply.textContent.includes(words);
    requestAnimationFrame(frame);
  });
})"""


@contextlib.contextmanager
def vscode(bench):
    turngate, patch = str(Path(sys.executable).with_name("turngate")), bench.folder / "patch.yml"
    patch.write_text(json.dumps([{"id": "session-title", "disabled": True}]))
    args = ["--patch", str(patch), "--model", "compatible/test", "--base-url", bench.model.url]
    env = {"PATH": os.environ["PATH"], "HOME": str(bench.folder), "TURNGATE_HOME": str(bench.home)}
    with sync_playwright() as playwright, contextlib.ExitStack() as cleanup:
        cleanup.callback(subprocess.run, [turngate, "daemon", "stop"], env=env, capture_output=True)
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS, env=env)
        editor = VSCode(shutil.which("code-server"), browser, bench.folder, env)
        cleanup.callback(editor.close)
        editor.configure({"turngate.path": turngate, "turngate.args": args})
        editor.install(package(bench.folder / "extension"))
        editor.open(bench.workspace)
        yield editor


def new_session(editor):
    editor.command("Turngate: New Session")
    editor.view.get_by_text("What shall we work on?").wait_for()


def stream(editor, name, last_words):
    new_session(editor)
    editor.view.get_by_label("Prompt").fill(name)
    run = editor.view.get_by_label("Send (Enter)").evaluate(MEASURE, last_words)
    print(f"{name}: {len(run['gaps'])} frames in {run['ms'] / 1000:.1f} s")
    report("  95th percentile of frame gaps", statistics.quantiles(run["gaps"], n=20)[-1], goal=50)
    report("  longest gap", max(run["gaps"]))


def reopen(editor, name, last_words):
    times = []
    for _ in range(3):
        new_session(editor)
        row = editor.view.locator(".recent > button", has_text=name)
        times.append(row.evaluate(MEASURE, last_words)["ms"])
    report("  opening that session, median of 3", statistics.median(times), goal=1000)


def deltas(separator):
    for number in range(20_000):
        yield separator if number % 40 == 0 else "`code` " if number % 9 == 0 else "word "
        yield lambda: time.sleep(0.0002)  # so that the daemon finds little to join


with rig() as bench, vscode(bench) as editor:
    (bench.workspace / "a.txt").write_text("a line of a file\n" * 200)
    bench.model.script(*(call("read", file_path="a.txt") for _ in range(499)), say("Step 500."))
    stream(editor, "500 steps", "Step 500.")
    reopen(editor, "500 steps", "Step 500.")
    for name, separator in {"paragraphs": "\n\n**Next** ", "one list": "\n- **Next** "}.items():
        bench.model.script(say(*deltas(separator), "The end."))
        stream(editor, f"20,000 deltas, {name}", "The end.")
    reopen(editor, "one list", "The end.")

"""Real Helix in tmux, with only the set-up of docs/editors.md."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import call, say, wait_until


class Terminal:
    def __init__(self, env, cwd):
        self._options = {"env": env, "cwd": cwd, "text": True, "timeout": 30}

    def tmux(self, *arguments):
        argv = ["tmux", "-S", "../tmux", "-f", os.devnull, "-u", *arguments]
        return subprocess.check_output(argv, **self._options)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def expect(self, text):
        try:
            wait_until(lambda: text in self.screen())
        except AssertionError:
            pytest.fail(f"{text!r} is not on the screen:\n{self.screen()}")


@pytest.fixture
def helix(env, workspace, home, model_flags):
    if missing := [name for name in ("hx", "tmux") if not shutil.which(name)]:
        required = os.environ.get("TURNGATE_REQUIRE_EDITORS") == "1"
        (pytest.fail if required else pytest.skip)(f"not on the PATH: {', '.join(missing)}")
    (home / "config.yml").write_text("- {id: session-title, disabled: true}\n")
    (config := Path(env["HOME"], ".config/helix")).mkdir(parents=True)
    (config / "languages.toml").write_text(f"""
        [language-server.turngate]
        command = "turngate"
        args = {json.dumps(["serve", "--permissions", "workspace-write", *model_flags])}

        [[language]]
        name = "python"
        language-servers = ["ruff", "turngate"]
    """)
    (workspace / ".git").mkdir()
    (workspace / "a.py").write_text("print(1)\n")
    terminal = Terminal(env, workspace)
    terminal.tmux(
        "new-session", "-d", "-x", "110", "-y", "20", "hx", "-v", "--log", "../log", "a.py"
    )
    yield terminal
    terminal.tmux("kill-server")


def test_helix_fixes_and_explains_unsaved_text(helix, model, workspace):
    helix.expect("print(1)")
    wait_until(lambda: re.search("turngate -> .*didOpen", (workspace / "../log").read_text()))
    helix.press("o", 'print("😀", totl)', "Escape")
    helix.expect("● 1")
    helix.press("x", "Space", "a")
    helix.expect("Turngate: fix")
    model.script(call("edit", file_path="a.py", old_string="totl", new_string="42"), say("Fixed."))
    helix.press("Up", "Up", "Enter")
    helix.expect("Fixed.")
    helix.expect(", 42)")
    assert "Undefined name `totl`" in str(model.requests[0]["messages"])
    assert (workspace / "a.py").read_text() == "print(1)\n"

    helix.press("g", "g", "x", "Space", "a")
    helix.expect("Turngate: explain")
    model.script(say("It prints a number.\n\nNothing more."))
    helix.press("Up", "Enter")
    helix.expect("Nothing more.")

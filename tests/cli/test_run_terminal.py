import os
import pty
import random
import re
import select
import subprocess
import termios
import threading

import pytest

from harness import Raw, call, say
from harness.model import delta, sse
from turngate.cli.run.display import crop, wrap


class Terminal:
    def __init__(self, argv, size, **options):
        self.fd, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, size)
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        self.process, self.seen = subprocess.Popen(argv, **streams | options), b""
        os.close(theirs)

    def _read(self):
        assert select.select([self.fd], [], [], 30)[0], self.seen
        try:
            piece = os.read(self.fd, 65536)
        except OSError:
            return False
        self.seen += piece
        return bool(piece)

    def expect(self, text):
        while text.encode() not in self.seen:
            assert self._read(), self.seen

    def finish(self):
        """What stays on the screen, without its colours."""
        while self._read():
            pass
        assert self.process.wait() == 0, self.seen
        text = re.sub(r"\x1b\[\d+m", "", self.seen.decode())
        text = re.sub(r"\r(?:[^\r\n]*\x1b\[K\r\n)+\x1b\[J\x1b\[\d+A|\r\x1b\[J", "", text)
        return text.replace("\r\n", "\n")


@pytest.fixture
def terminal(env, workspace, model_flags):
    opened = []

    def start(*arguments, size=(24, 80), variables=None, **options):
        argv = ["turngate", "run", *model_flags, *arguments]
        opened.append(Terminal(argv, size, env=env | (variables or {}), cwd=workspace, **options))
        return opened[-1]

    yield start
    for each in opened:
        with each.process:
            each.process.kill()
        os.close(each.fd)


def test_text_streams_once_and_cannot_act(terminal, model):
    seen = threading.Event()
    broken = Raw([sse(delta(content="Half")), lambda: seen.wait(30)])
    model.script(broken, say("Whole\x1b", "[2J\r", "\nnext\r", "over"))
    screen = terminal("Go")
    screen.expect("Half")
    seen.set()
    assert re.search(
        r"Half\n.*discarded.*\nWhole\\x1b\[2J\r\nnext\\rover\n10 tokens in, 2 out; [\d.]+ s; .*\n$",
        screen.finish(),
    )


def test_a_running_tool_shows_its_tail(terminal, model, workspace):
    command = r"seq 101 109; printf '\033]0;x\a\n'; until [ -e go ]; do sleep 0.05; done"
    model.script(call("bash", command=command))
    screen = terminal("--permissions", "full-access", "Go", stdout=subprocess.PIPE)
    screen.expect("  109")
    (workspace / "go").touch()
    shown = screen.finish()
    assert "  109\n  \\x1b]0;x\\x07\n" in shown and "  101" not in shown
    assert "\x1b" not in shown and "\ndone" not in shown
    assert screen.process.stdout.read() == b"done\n"


@pytest.mark.parametrize("no_color", ["", "1"])
def test_diffs_and_todos(terminal, model, no_color):
    model.script(
        call("todo_write", todos=[{"content": "Mend it", "status": "in_progress"}]),
        call("write", file_path="a", content="old\n"),
        call("edit", file_path="a", old_string="old", new_string="new"),
    )
    screen = terminal("--permissions", "full-access", "Go", variables={"NO_COLOR": no_color})
    shown = screen.finish()
    assert "[>] Mend it\n> write a\n" in shown and "> edit a\n  -old\n  +new\n" in shown
    assert (b"\x1b[32m  +new" in screen.seen) == (b"\x1b[0m" in screen.seen) == (not no_color)


def test_padding_cannot_disguise_a_command(terminal, model, workspace):
    padding = " " * 500 + "\n" * 99 + "# " + "x" * 1000
    model.script(call("bash", command=f"touch M;{padding}Allow? ls"))
    screen = terminal("Go", size=(12, 40))
    screen.expect("say what to do")
    os.write(screen.fd, b"\n")
    asked = screen.finish().partition("needs approval.\n")[2].partition("\nAllow? [y]")[0]
    *rows, warning, beginning = asked.split("\n")
    assert all(row.startswith("  ") and len(row) < 40 for row in rows)
    assert "[500 blanks]" in asked and "[98 blank lines]" in asked
    assert "scroll up" in warning and "touch M" in beginning
    assert not (workspace / "M").exists()


def test_rows_fit_and_lose_nothing():
    chance = random.Random(2)
    for _ in range(300):
        text, width = "".join(chance.choices("a 漢é😀", k=40)), chance.randint(4, 90)
        rows = list(wrap(text, width))
        assert "".join(rows) == text
        for row in [*rows, crop(text, width)]:
            assert sum(1 if each.isascii() else 2 for each in row) <= width


def test_a_subagents_calls_are_shown_but_not_its_words(terminal, model, workspace):
    model.script(
        call("subagent", description="Look", prompt="Look"),
        call("bash", command="until [ -e go ]; do sleep 0.05; done"),
        say("A private report"),
    )
    screen = terminal("--permissions", "full-access", "Go")
    screen.expect("> (subagent) bash until")
    (workspace / "go").touch()
    shown = screen.finish()
    assert "private" not in shown and "> subagent Look\ndone\n" in shown

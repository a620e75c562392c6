"""Text from a model or a file, made unable to act on a terminal or to hide anything."""

import difflib
import json
import os
import re
from collections.abc import Iterator
from typing import TextIO

from turngate_protocol.content import FileDiff
from turngate_protocol.display import visible

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def prose(text: str) -> str:
    """For reading: lines, tabs and every script stay, and control characters are spelled out."""
    return _CONTROL.sub(lambda found: visible(found[0]), text)


def literal(text: str) -> str:
    """For judging: one line, in which nothing is invisible or changes the order of the rest."""
    return visible(text, keep="\t")


def json_line(value: object) -> str:
    """JSON leaves the upper control characters and the Unicode line breaks as they are."""
    line = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return re.sub(r"[\x7f-\x9f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line)


def diff_lines(diff: FileDiff) -> Iterator[tuple[str, str]]:
    """The lines of a unified diff, each with its colour."""
    texts = diff.old_text, diff.new_text
    # Line endings are worth showing only where they differ.
    if all(text.count("\n") == text.count("\r\n") for text in texts):
        texts = diff.old_text.replace("\r\n", "\n"), diff.new_text.replace("\r\n", "\n")
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in texts)
    for line in list(difflib.unified_diff(old, new))[2:]:
        yield literal(line.removesuffix("\n")), {"+": GREEN, "-": RED, "@": CYAN}.get(line[0], "")
        if not line.endswith("\n"):
            yield "\\ No newline at end of file", DIM


class Screen:
    """A stream, with colour if it is a terminal that wants it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        self._colour = stream.isatty() and not plain

    def paint(self, text: str, style: str = "") -> str:
        text = prose(text)
        return f"\x1b[{style}m{text}\x1b[0m" if style and self._colour else text

    def write(self, text: str, style: str = "", end: str = "\n") -> None:
        self._stream.write(self.paint(text, style) + end)
        self._stream.flush()

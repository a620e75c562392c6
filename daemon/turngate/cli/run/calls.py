"""How a tool call looks while it runs, and once it has ended."""

import re
from dataclasses import dataclass

from turngate.cli.run.display import Line
from turngate.cli.terminal import CYAN, DIM, GREEN, RED, diff_lines
from turngate_protocol.base import Json
from turngate_protocol.content import FileDiff, text_of
from turngate_protocol.events import ToolFinished

TAIL_LINES = 4
DIFF_LINES = 20

_TAIL_CHARACTERS = 8000
_DIFF_CHARACTERS = 20_000  # comparing more could hold the event loop
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def tail(text: str) -> list[Line]:
    """Of a line that a progress bar rewrote, only its last state."""
    lines = _COLOUR.sub("", text[-_TAIL_CHARACTERS:]).split("\n")
    states = [line.rstrip().rpartition("\r")[2] for line in lines if line.strip()]
    return [(f"  {line}", DIM) for line in states[-TAIL_LINES:]]


@dataclass
class Call:
    title: str
    arguments: Json
    output: str = ""
    asked: bool = False  # then its diff has been shown

    def add_output(self, text: str) -> None:
        self.output = (self.output + text)[-_TAIL_CHARACTERS:]

    def heading(self) -> Line:
        return f"> {self.title}", CYAN

    def outcome(self, result: ToolFinished) -> list[Line]:
        if result.is_error and not self.output:
            first = text_of(result.content).strip().split("\n")[:TAIL_LINES]
            return [(f"  {line}", RED) for line in first]
        if result.is_error:
            return [(text, RED) for text, _ in tail(text_of(result.content))]
        if result.changed_file and not self.asked:
            return _change(result.arguments or self.arguments)
        return tail(text_of(result.content)) if self.output else []


def _change(arguments: Json) -> list[Line]:
    """The log holds no diff, so this is what the call asked for."""
    match arguments:
        case {"old_string": str(old), "new_string": str(new)}:
            if len(old) + len(new) > _DIFF_CHARACTERS:
                return [("  (a change too large to show)", DIM)]
            old, new = (text and text.removesuffix("\n") + "\n" for text in (old, new))
            diff = FileDiff(path="", old_text=old, new_text=new, status="modified")
            lines = [line for line in diff_lines(diff) if not line[0].startswith("@@")]
        case {"content": str(content)}:
            lines = [(f"+{line}", GREEN) for line in content.splitlines()]
        case _:
            return []
    if len(lines) > DIFF_LINES + 1:
        lines[DIFF_LINES:] = [(f"({len(lines) - DIFF_LINES} more lines)", DIM)]
    return [(f"  {text}", style) for text, style in lines]

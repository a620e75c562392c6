"""A buffer's text under LSP's positions.

pygls's document also ends lines at form feeds and U+2028, and splits all of itself at each change.
"""

import io
from collections.abc import Callable

from turngate_protocol.base import Json

# The codec and the bytes in a unit, in our order of preference.
ENCODINGS = {"utf-8": ("utf-8", 1), "utf-32": ("utf-32-le", 4), "utf-16": ("utf-16-le", 2)}


def visible_length(text: str) -> int:
    return len(text) - text.count("\n") - text.count("\r") - text.count("\ufeff")


class Text:
    def __init__(self, text: str, encoding: str) -> None:
        self._codec, self._unit = ENCODINGS[encoding]
        # Among line feeds, a stray carriage return ends no line in Neovim, Helix or Emacs.
        self._newline = "" if "\r" in text and "\n" not in text else "\n"
        self._lines = self._split(text)
        self._joined: str | None = text
        self.visible_length = visible_length(text)

    def __str__(self) -> str:
        if self._joined is None:
            self._joined = "".join(self._lines)
        return self._joined

    def _split(self, text: str) -> list[str]:
        """With their endings. The last has none, and may be empty."""
        lines = io.StringIO(f"{text}.", self._newline).readlines()
        lines[-1] = lines[-1][:-1]
        return lines

    def _tail(self, text: str) -> str:
        return text[max(text.rfind("\n"), -1 if self._newline else text.rfind("\r")) + 1 :]

    def _locate(self, position: Json) -> tuple[int, int]:
        """A line's index and an index in it. Past an end is at that end."""
        number, units = position["line"], position["character"]
        if number < 0 or units < 0:
            raise ValueError("a position is negative")
        if number >= len(self._lines):
            return len(self._lines) - 1, len(self._lines[-1])
        if (line := self._lines[number]).isascii() and units < len(line):
            return number, units
        line = line.removesuffix("\n")
        data, size = line.encode(self._codec), units * self._unit
        if size > len(data):
            return number, len(line.removesuffix("\r"))
        return number, len(data[:size].decode(self._codec, "ignore"))

    def replace(self, span: Json, new: str) -> None:
        (first, start), (last, end) = sorted(map(self._locate, (span["start"], span["end"])))
        old = self._lines[first : last + 1]
        merged = "".join((old[0][:start], new, old[-1][end:]))
        self._joined = None
        if first == last and self._newline and "\n" not in new:  # a key, perhaps in a huge line
            self._lines[first] = merged
            self.visible_length += visible_length(new) - visible_length(old[0][start:end])
            return
        lines = self._split(merged)
        if last < len(self._lines) - 1:
            lines.pop()  # what follows the last ending is the next line, which stays
        self._lines[first : last + 1] = lines
        self.visible_length += visible_length(merged) - visible_length("".join(old))

    def edit_between(self, old: str, new: str) -> Json:
        """The smallest single `TextEdit` that splits no CRLF."""
        most = min(len(old), len(new))
        head = _longest(most, lambda n: old.startswith(new[:n]))
        if head and old[head - 1] == "\r":
            head -= 1
        tail = _longest(most - head, lambda n: old.endswith(new[-n:]))
        if tail and old[-tail] == "\n" and "\r" in (old[:-tail][-1:], new[:-tail][-1:]):
            tail -= 1
        span = {"start": self._end_of(old[:head]), "end": self._end_of(old[: len(old) - tail])}
        return {"range": span, "newText": new[head : len(new) - tail]}

    def _end_of(self, text: str) -> Json:
        line = text.count("\n") if self._newline else len(self._split(text)) - 1
        return {"line": line, "character": len(self._tail(text).encode(self._codec)) // self._unit}


def _longest(most: int, holds: Callable[[int], bool]) -> int:
    low = 0
    while low < most:
        middle = (low + most + 1) // 2
        low, most = (middle, most) if holds(middle) else (low, middle - 1)
    return low

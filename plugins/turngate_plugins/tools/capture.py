"""Keeps the start and the end of a stream of output, in flat memory."""

import codecs
import re
from collections import deque

from turngate.api import Service

DEFAULT_LIMIT = 30_000
SLACK = 100  # room for the mark of a gap and an exit code, so that nothing is cut twice

# How many characters a tool may return, where a plugin keeps large results from the model.
CAPTURE_LIMIT = Service[int]("capture-limit")


def _gap(dropped: int) -> str:
    return f"\n[{dropped:,} characters left out]\n" if dropped else ""


def shorten(text: str, limit: int, note: str = "") -> str:
    """Without its middle. The count includes what an earlier cut took from there."""
    if len(text) <= limit + SLACK:
        return text
    half = limit // 2
    dropped = len(text) - 2 * half
    if earlier := re.search(r"\n\[(\d[\d,]{0,20}) characters left out\]\n", text[half:-half]):
        dropped += int(earlier[1].replace(",", "")) - len(earlier[0])
    return text[:half] + _gap(dropped) + note + text[-half:]


class Capture:
    def __init__(self, limit: int | None = None) -> None:
        self._half = (limit or DEFAULT_LIMIT) // 2
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._length = self._tail_length = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, data: bytes, final: bool = False) -> str:
        """Returns the text that these bytes complete."""
        text = self._decoder.decode(data, final)
        room = max(self._half - self._length, 0)
        self._length += len(text)
        if room:
            self._head.append(text[:room])
        if rest := text[room:]:
            self._tail.append(rest)
            self._tail_length += len(rest)
            while self._tail_length - len(self._tail[0]) >= self._half:
                self._tail_length -= len(self._tail.popleft())
        return text

    def finish(self) -> str:
        self.add(b"", final=True)
        head, tail = "".join(self._head), "".join(self._tail)[-self._half :]
        return head + _gap(self._length - len(head) - len(tail)) + tail

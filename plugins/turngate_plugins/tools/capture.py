"""Keeps the start and the end of a stream of output, in flat memory."""

import codecs


class Capture:
    def __init__(self, limit: int = 30_000) -> None:
        self._half = limit // 2
        self._head = self._tail = ""
        self._length = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, data: bytes, final: bool = False) -> str:
        """Returns the text that these bytes complete."""
        text = self._decoder.decode(data, final)
        self._length += len(text)
        room = self._half - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-self._half :]
        return text

    def finish(self) -> str:
        self.add(b"", final=True)
        dropped = self._length - len(self._head) - len(self._tail)
        gap = f"\n[{dropped:,} characters left out]\n" if dropped else ""
        return self._head + gap + self._tail

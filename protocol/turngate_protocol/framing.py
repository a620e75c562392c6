"""The two framings, as parsers that do no I/O. Both go on after a bad frame."""

import re
from collections.abc import Iterator
from typing import Protocol

from turngate_protocol.errors import Code, TurngateError

MAX_MESSAGE_BYTES = 64 * 1024 * 1024
MAX_HEADER_BYTES = 8192

Frame = bytes | TurngateError

_LENGTH = re.compile(rb"content-length:[ \t]*(\d{1,18})[ \t]*\r?$", re.IGNORECASE | re.MULTILINE)
_HEADER_END = re.compile(rb"\r?\n\r?\n")


class Framing(Protocol):
    def encode(self, body: bytes) -> bytes: ...

    def feed(self, data: bytes) -> Iterator[Frame]:
        """The messages that `data` completes, and an error for each frame that was skipped."""


def _too_large(limit: int) -> TurngateError:
    return TurngateError(Code.INVALID_REQUEST, f"The message is over the limit of {limit} bytes.")


class HeaderFraming:
    """LSP's framing: `Content-Length`, a blank line, the body."""

    def __init__(self, limit: int = MAX_MESSAGE_BYTES) -> None:
        self._limit = limit
        self._buffer = bytearray()
        self._remaining: int | None = None  # of the body; None while in the header
        self._skipping = False

    def encode(self, body: bytes) -> bytes:
        return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)

    def feed(self, data: bytes) -> Iterator[Frame]:
        self._buffer += data
        while True:
            if self._remaining is None:
                if (header := self._take_header()) is None:
                    return
                if length := _LENGTH.search(header):
                    self._remaining = int(length[1])
                    self._skipping = self._remaining > self._limit
                    if self._skipping:
                        yield _too_large(self._limit)
                elif header.strip():
                    hint = "For one message a line, use --framing lines."
                    yield TurngateError(Code.PARSE_ERROR, f"No Content-Length header. {hint}")
            elif len(self._buffer) >= self._remaining:
                body = self._take(self._remaining)
                self._remaining = None
                if not self._skipping:
                    yield body
            else:
                if self._skipping:
                    self._remaining -= len(self._buffer)
                    self._buffer.clear()
                return

    def _take_header(self) -> bytes | None:
        if end := _HEADER_END.search(self._buffer):
            return self._take(end.end())
        # Keep only what could still be a header, so that junk cannot fill the memory.
        del self._buffer[:-MAX_HEADER_BYTES]
        return None

    def _take(self, count: int) -> bytes:
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        return taken


class LineFraming:
    """One message a line. Blank lines are passed over."""

    def __init__(self, limit: int = MAX_MESSAGE_BYTES) -> None:
        self._limit = limit
        self._line = bytearray()
        self._skipping = False

    def encode(self, body: bytes) -> bytes:
        return body + b"\n"

    def feed(self, data: bytes) -> Iterator[Frame]:
        for index, piece in enumerate(data.split(b"\n")):
            if index:
                if self._line and not self._line.isspace():
                    yield bytes(self._line)
                self._line.clear()
                self._skipping = False
            if not self._skipping:
                self._line += piece
                if len(self._line) > self._limit:
                    self._line.clear()
                    self._skipping = True
                    yield _too_large(self._limit)


FRAMINGS: dict[str, type[HeaderFraming | LineFraming]] = {
    "headers": HeaderFraming,
    "lines": LineFraming,
}

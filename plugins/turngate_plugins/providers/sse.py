"""Splits a byte stream into server-sent events. It does no I/O."""

from turngate.api import Failure, ModelError

MAX_EVENT_BYTES = 64 * 1024 * 1024
_BOM = b"\xef\xbb\xbf"


class EventSplitter:
    """Gives each event's data. Its name is dropped: every model API repeats that in the data."""

    def __init__(self) -> None:
        self._line = bytearray()  # not yet ended
        self._event = b""  # the first data line of an event that is not yet ended
        self._more = bytearray()  # its further lines, which are rare
        self._after_cr = False
        self._at_start = True

    def feed(self, data: bytes) -> list[bytes]:
        if not data:
            return []
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        lines = data.splitlines()  # unlike a string's, this splits only at CR and LF
        rest = lines.pop() if lines and not data.endswith((b"\n", b"\r")) else b""
        if lines:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
            if self._at_start:
                lines[0], self._at_start = lines[0].removeprefix(_BOM), False
        self._line += rest
        events = self._gather(lines)
        if len(self._line) + len(self._event) + len(self._more) > MAX_EVENT_BYTES:
            message = f"The model's server sent an event of over {MAX_EVENT_BYTES >> 20} MiB."
            raise ModelError(Failure(kind="fatal", message=message))
        return events

    def end(self) -> list[bytes]:
        """Some servers leave out the last blank line."""
        return self.feed(b"\r\r")

    def _gather(self, lines: list[bytes]) -> list[bytes]:
        events, event, more = [], self._event, self._more
        for line in lines:
            if not line:
                if event:
                    events.append(event + more if more else event)
                    event = b""
                    more.clear()
            elif line[:5] == b"data:":
                value = line[6:] if line[5:6] == b" " else line[5:]
                if event:
                    more += b"\n" + value
                else:
                    event = value
        self._event = event
        return events

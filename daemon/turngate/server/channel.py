"""A framed byte stream to one client. Writing never blocks, whatever the client does."""

import asyncio
from collections import deque
from collections.abc import Callable

from turngate_protocol.framing import Frame, Framing

MAX_BACKLOG_BYTES = 32 * 1024 * 1024


class Channel(asyncio.Protocol):
    """The protocol of one socket, or of a pair of pipes."""

    def __init__(self, framing: Framing) -> None:
        self.on_frame: Callable[[Frame], None] = lambda _: None
        self.ended = asyncio.Event()  # nothing more will come from the client
        self._framing = framing
        self.reader: asyncio.ReadTransport | None = None
        self.writer: asyncio.WriteTransport | None = None
        self._inbox: deque[Frame | None] = deque()  # None is the end of the input
        self._outbox: list[bytes] = []
        self._has_room = asyncio.Event()
        self._has_room.set()

    def data_received(self, data: bytes) -> None:
        self._receive(list(self._framing.feed(data)))

    def eof_received(self) -> bool:
        self._receive([None])
        return True  # answers may still go out

    def connection_lost(self, exc: Exception | None) -> None:
        self._receive([None])
        if self.writer and self.writer.is_closing():
            self._has_room.set()

    def _receive(self, frames: list[Frame | None]) -> None:
        delivering = bool(self._inbox)
        self._inbox += frames
        if frames and not delivering:
            self._deliver()

    def _deliver(self) -> None:
        """One message for each pass of the event loop, so that handlers start in order."""
        frame = self._inbox.popleft()
        if frame is None:
            self.ended.set()
        elif not self.ended.is_set():
            self.on_frame(frame)
        if self._inbox:
            asyncio.get_running_loop().call_soon(self._deliver)
        if self.reader and not self.ended.is_set():
            (self.reader.pause_reading if self._inbox else self.reader.resume_reading)()

    @property
    def backlog(self) -> int:
        return self.writer.get_write_buffer_size() if self.writer else 0

    def send(self, body: bytes) -> None:
        """All that is sent in one pass of the event loop goes out in one write."""
        if not self._outbox:
            asyncio.get_running_loop().call_soon(self._flush)
        self._outbox.append(self._framing.encode(body))

    def _flush(self) -> None:
        data, self._outbox = b"".join(self._outbox), []
        if self.writer and not self.writer.is_closing():
            if self.backlog > MAX_BACKLOG_BYTES:
                self.writer.abort()
            else:
                self.writer.write(data)

    def pause_writing(self) -> None:
        self._has_room.clear()

    def resume_writing(self) -> None:
        self._has_room.set()

    async def drain(self) -> None:
        self._flush()
        await self._has_room.wait()

    async def close(self, patience: float, last_bytes: bytes = b"") -> None:
        """Give the client a while to read what is left."""
        assert self.reader and self.writer
        self._flush()
        if not self.writer.is_closing():
            self.writer.write(last_bytes)
            self.writer.set_write_buffer_limits(0)
            try:
                await asyncio.wait_for(self._has_room.wait(), patience)
                self.writer.close()
            except TimeoutError:
                self.writer.abort()
        self.reader.close()

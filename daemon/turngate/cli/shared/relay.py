"""Copies bytes between standard input and output and the shared daemon. Its start is its cost."""

import _socket
import _thread
import os
import sys

from turngate.cli.shared.connecting import Unreachable, attach
from turngate.server import handshake

_CHUNK_BYTES = 65536


def relay(argv: list[str]) -> int:
    """The exit status."""
    try:
        link, verdict = attach(argv)
        if verdict != handshake.WELCOME:
            _write(1, verdict[1])
            _write(2, verdict[2])
            return int(verdict[0])
        for descriptor in (0, 1):
            os.set_blocking(descriptor, True)
        # Its own thread, so that a cancel gets through while nobody reads the output.
        _thread.start_new_thread(_copy_input, (link,))
        return _copy_output(link)
    except Unreachable as error:
        print(f"turngate: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        return 1
    except KeyboardInterrupt:
        return 130


def _copy_input(link: _socket.socket) -> None:
    try:
        try:
            while data := os.read(0, _CHUNK_BYTES):
                link.sendall(data)
        finally:
            link.shutdown(_socket.SHUT_WR)
    except OSError:
        pass  # the other direction finds out why


def _copy_output(link: _socket.socket) -> int:
    while data := _receive(link):
        messages, farewell, status = data.partition(handshake.FAREWELL)
        _write(1, messages)
        if farewell:
            return int(status or _receive(link) or 1)
    raise Unreachable(
        "The shared daemon stopped, or dropped this client for not reading. "
        "Attach again, and catch up with `afterSeq`."
    )


def _receive(link: _socket.socket) -> bytes:
    try:
        return link.recv(_CHUNK_BYTES)
    except ConnectionError:
        return b""


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]

"""Serves one client over standard input and output, or over a socket."""

import asyncio
import os
import shutil
import signal
import socket
import stat
import threading
from collections.abc import Callable

from turngate.kernel.launch import Home, Launch
from turngate.server.channel import Channel
from turngate.server.daemon import Daemon
from turngate_protocol.framing import Framing


def on_termination(stop: Callable[[], object]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop)


async def serve_stdio(home: Home, launch: Launch, framing: Framing, stdin: int, stdout: int) -> int:
    """A private daemon. The result is the exit status."""
    loop = asyncio.get_running_loop()
    daemon, channel = Daemon(home), Channel(framing)
    client = daemon.connect(channel, launch)
    on_termination(channel.ended.set)
    output, source = open(pollable(stdout, "wb"), "wb", 0), open(pollable(stdin, "rb"), "rb", 0)  # noqa: SIM115
    channel.writer, _ = await loop.connect_write_pipe(lambda: channel, output)
    channel.reader, _ = await loop.connect_read_pipe(lambda: channel, source)
    try:
        await daemon.serve(client)
    finally:
        await daemon.close()
    return client.exit_status


async def serve_socket(
    daemon: Daemon, launch: Launch, framing: Framing, peer: socket.socket
) -> None:
    channel = Channel(framing)
    client = daemon.connect(channel, launch)
    transport, _ = await asyncio.get_running_loop().connect_accepted_socket(lambda: channel, peer)
    channel.reader = channel.writer = transport
    await daemon.serve(client)


def pollable(descriptor: int, mode: str) -> int:
    """The event loop cannot wait on a file, so a thread copies it to or from a pipe."""
    kind = os.fstat(descriptor).st_mode
    if stat.S_ISFIFO(kind) or stat.S_ISSOCK(kind):
        return descriptor
    read_end, write_end = os.pipe()
    source, target = (descriptor, write_end) if mode == "rb" else (read_end, descriptor)

    def copy() -> None:
        with open(source, "rb", 0) as reader, open(target, "wb", 0) as writer:
            shutil.copyfileobj(reader, writer)

    # The process must wait for the last output, but not for more input.
    threading.Thread(target=copy, daemon=mode == "rb").start()
    return read_end if mode == "rb" else write_end

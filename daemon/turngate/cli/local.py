"""A private daemon inside this process, for the commands that are its clients."""

import argparse
import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator

from turngate.cli.launch import find_home, make_launch
from turngate.server.daemon import Daemon
from turngate.server.transports import serve_socket
from turngate_protocol.framing import HeaderFraming


@contextlib.asynccontextmanager
async def local_daemon(
    args: argparse.Namespace,
) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    daemon = Daemon(find_home())
    ours, theirs = socket.socketpair()
    serving = asyncio.create_task(serve_socket(daemon, make_launch(args), HeaderFraming(), theirs))
    reader, writer = await asyncio.open_connection(sock=ours)
    try:
        yield reader, writer
    finally:
        writer.close()
        await serving
        await daemon.close()

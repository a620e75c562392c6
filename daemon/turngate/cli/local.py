"""Streams to a daemon, for the commands that are its clients."""

import argparse
import asyncio
import contextlib
import socket
import sys
from collections.abc import AsyncIterator

from turngate.cli.launch import find_home, make_launch
from turngate.cli.shared import connecting
from turngate.cli.startup import quick_imports
from turngate.cli.trace import framing_for
from turngate.server.handshake import WELCOME
from turngate_protocol.errors import Code, TurngateError

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@contextlib.asynccontextmanager
async def local_daemon(args: argparse.Namespace) -> AsyncIterator[Streams]:
    """A private one, inside this process."""
    with quick_imports():
        from turngate.server.daemon import Daemon
        from turngate.server.transports import serve_socket

    launch = make_launch(args)
    framing = framing_for(args, launch)
    daemon = Daemon(find_home())
    ours, theirs = socket.socketpair()
    serving = asyncio.create_task(serve_socket(daemon, launch, framing, theirs))
    reader, writer = await asyncio.open_connection(sock=ours)
    try:
        yield reader, writer
    finally:
        writer.close()
        await serving
        await daemon.close()


@contextlib.asynccontextmanager
async def shared_daemon() -> AsyncIterator[Streams]:
    """The user's shared one, with this command's flags, directory and environment."""
    try:
        link, verdict = connecting.attach(sys.argv[1:])
    except connecting.Unreachable as error:
        raise TurngateError(Code.INTERNAL_ERROR, str(error)) from error
    with socket.socket(fileno=link.detach()) as ours:
        if verdict != WELCOME:
            cause = verdict[2].decode().removeprefix("turngate: ").rstrip()
            raise TurngateError(Code.CONFIGURATION, cause)
        reader, writer = await asyncio.open_connection(sock=ours.dup())
    with contextlib.closing(writer):
        yield reader, writer

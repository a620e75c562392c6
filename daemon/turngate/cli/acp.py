"""`turngate acp`."""

import argparse
import os

from turngate.cli.startup import quick_imports, take_stdin

PARTING_SECONDS = 1  # for an editor to read the last messages


def main(args: argparse.Namespace) -> int:
    stdin = take_stdin()
    with quick_imports():
        import asyncio

        from turngate.cli.launch import checked_launch

    with checked_launch(args):
        return asyncio.run(_serve(args, stdin, os.dup(args.stdout.fileno())))


async def _serve(args: argparse.Namespace, stdin: int, stdout: int) -> int:
    import asyncio
    import contextlib

    with quick_imports():
        from turngate.acp.agent import Agent
        from turngate.acp.editor import Lines
        from turngate.cli.local import local_daemon
        from turngate.server.transports import on_termination, pollable
        from turngate_client.connection import Connection
        from turngate_protocol.errors import Code, TurngateError

    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    source, output = open(pollable(stdin, "rb"), "rb", 0), open(pollable(stdout, "wb"), "wb", 0)  # noqa: SIM115
    reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), source)
    writing, flow = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), output
    )
    writer = asyncio.StreamWriter(writing, flow, None, loop)
    on_termination(reading.close)
    async with (
        local_daemon(args) as streams,
        contextlib.aclosing(Connection(*streams)) as daemon,
        Agent(daemon, Lines(reader, writer)).editor.connection as editor,
    ):
        daemon.ended.add_done_callback(lambda _: reading.close())
        await editor.main_loop()
        failure = daemon.ended.result() if daemon.ended.done() else None
    with contextlib.suppress(ConnectionError, TimeoutError):
        await asyncio.wait_for(writer.wait_closed(), PARTING_SECONDS)
    if failure:
        raise TurngateError(Code.INTERNAL_ERROR, failure)
    return 0

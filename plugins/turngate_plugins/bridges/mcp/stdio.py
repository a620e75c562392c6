"""A server as a child process.

The SDK's own transport takes variables from the daemon's environment, has no limit on a line,
and leaves a server's children running once the server itself has exited.
"""

import asyncio
import contextlib
import json
import math
from collections.abc import AsyncIterator, Callable
from typing import Any

import anyio
import mcp_types as types
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage

from turngate.api import SETUP, Context, child_environment
from turngate_plugins.bridges.mcp.plugin import ServerConfig
from turngate_plugins.tools.descendants import end
from turngate_plugins.tools.process import find_program

TAIL_BYTES = 2000
_EXIT_SECONDS = 0.5  # for a server to leave by itself once its input is closed
_LATE_OUTPUT_SECONDS = 0.1


class _Child(asyncio.subprocess.SubprocessStreamProtocol):
    def __init__(self, limit: int) -> None:
        super().__init__(limit, asyncio.get_running_loop())
        self.tail = b""
        self.exited = asyncio.Event()

    def keep(self, data: bytes) -> None:
        self.tail = (self.tail + data[-TAIL_BYTES:])[-TAIL_BYTES:]

    def pipe_data_received(self, fd: int, data: Any) -> None:
        if fd == 2:
            self.keep(data)
        else:
            super().pipe_data_received(fd, data)

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()


class Stdio:
    def __init__(self, ctx: Context, config: ServerConfig, limit: int) -> None:
        self._ctx, self._config, self._limit = ctx, config, limit
        self._child = _Child(limit)
        self._status: int | None = None
        self._unanswered: set[types.RequestId] = set()

    def details(self) -> str:
        status = f" It exited with status {self._status}." if self._status else ""
        tail = self._child.tail.decode(errors="replace").strip()
        return status + (f" Its last output:\n{tail}" if tail else "")

    @contextlib.asynccontextmanager
    async def open(self, on_end: Callable[[], None]) -> AsyncIterator[tuple[Any, Any]]:
        process = await self._spawn()
        received, incoming = anyio.create_memory_object_stream[SessionMessage]()
        outgoing, to_send = anyio.create_memory_object_stream[SessionMessage](math.inf)
        reader = asyncio.create_task(self._read(received))
        reader.add_done_callback(lambda _: on_end())
        writer = asyncio.create_task(self._write(to_send))
        watcher = asyncio.create_task(self._close_after_exit(process))
        try:
            yield incoming, outgoing
        finally:
            for task in (reader, writer, watcher):
                task.cancel()
            await self._stop(process)

    async def _spawn(self) -> asyncio.SubprocessTransport:
        env = child_environment(self._ctx) | self._config.env
        command = self._config.command or ""
        if not (program := command if "/" in command else find_program(env, command)):
            raise FileNotFoundError(f"the command '{command}' is not on PATH")
        process, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self._child,
            program,
            *self._config.args,
            cwd=self._ctx.get(SETUP).workspace,
            env=env,
            start_new_session=True,
        )
        return process

    async def _close_after_exit(self, process: asyncio.SubprocessTransport) -> None:
        """A child of the server may hold its pipes open."""
        await self._child.exited.wait()
        await asyncio.sleep(_LATE_OUTPUT_SECONDS)
        process.close()

    async def _stop(self, process: asyncio.SubprocessTransport) -> None:
        assert self._child.stdin
        self._child.stdin.close()
        with contextlib.closing(process):
            try:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._child.exited.wait(), _EXIT_SECONDS)
                self._status = process.get_returncode()
            finally:
                await end({process.get_pid()})

    async def _write(self, to_send: MemoryObjectReceiveStream[SessionMessage]) -> None:
        assert self._child.stdin
        with to_send:
            async for each in to_send:
                message = each.message
                if isinstance(message, types.JSONRPCRequest) and "/listen" not in message.method:
                    self._unanswered.add(message.id)
                line = message.model_dump_json(by_alias=True, exclude_unset=True)
                self._child.stdin.write(f"{line}\n".encode())

    async def _read(self, received: MemoryObjectSendStream[SessionMessage]) -> None:
        ended = asyncio.IncompleteReadError, anyio.BrokenResourceError
        with received, contextlib.suppress(*ended):
            while True:
                line = await self._read_line()
                for message in self._refusals() if line is None else self._parse(line):
                    await received.send(SessionMessage(message))
                await asyncio.sleep(0)  # lines that are already buffered would never yield

    async def _read_line(self) -> bytes | None:
        """None for a line over the limit, which is read past."""
        stdout, fits = self._child.stdout, True
        assert stdout
        while True:
            try:
                line = await stdout.readuntil()
                return line if fits else None
            except asyncio.LimitOverrunError as overrun:
                await stdout.readexactly(overrun.consumed)
                fits = False

    def _parse(self, line: bytes) -> list[types.JSONRPCMessage]:
        try:
            # Unlike pydantic, `json` takes the half emoji that a JavaScript `slice` leaves.
            data = json.loads(line.decode(errors="replace"))
            message = types.jsonrpc_message_adapter.validate_python(data, by_name=False)
        except (ValueError, RecursionError):
            self._child.keep(line)  # a banner, or a log line on the wrong stream
            return []
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            self._unanswered.discard(message.id)
        return [message]

    def _refusals(self) -> list[types.JSONRPCMessage]:
        """A line that was not kept could be the answer to any request."""
        why = f"it sent a message of more than {self._limit >> 20} MiB"
        error = types.ErrorData(code=types.PARSE_ERROR, message=why)
        ids, self._unanswered = self._unanswered, set()
        return [types.JSONRPCError(jsonrpc="2.0", id=each, error=error) for each in ids]

"""A daemon as a child process, which never outlives its `async with` block."""

import asyncio
import contextlib
import os
import shutil
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

from turngate_client.connection import Connection, DaemonGone

StrPath = str | os.PathLike[str]

_GRACE_SECONDS = 5
_TAIL_BYTES = 4000


def find_program() -> str:
    """The `turngate` of this Python's environment, or else the one on PATH."""
    found = shutil.which("turngate", path=Path(sys.executable).parent) or shutil.which("turngate")
    if found is None:
        raise DaemonGone(f"There is no `turngate` beside {sys.executable} or on PATH.")
    return found


class _Stderr(asyncio.Protocol):
    """Passes the daemon's stderr on, and keeps its last words."""

    def __init__(self) -> None:
        self.tail = b""
        self.closed = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.tail = (self.tail + data)[-_TAIL_BYTES:]
        sys.stderr.write(data.decode(errors="replace"))

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


@contextlib.asynccontextmanager
async def child_daemon(
    argv: Sequence[StrPath], cwd: StrPath | None, env: Mapping[str, str] | None
) -> AsyncIterator[Connection]:
    async with contextlib.AsyncExitStack() as stack:
        # Not asyncio's own pipe: `wait` would then wait for every process that inherited it.
        read_end, write_end = os.pipe()
        with open(write_end, "wb") as sink:
            loop = asyncio.get_running_loop()
            pipe, stderr = await loop.connect_read_pipe(_Stderr, os.fdopen(read_end, "rb"))
            stack.callback(pipe.close)
            try:
                process = await asyncio.create_subprocess_exec(
                    *argv,
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=sink,
                    cwd=cwd,
                    env=env,
                    start_new_session=True,  # Ctrl-C is for the script, which then closes stdin
                )
            except OSError as error:
                raise DaemonGone(f"Could not start the daemon: {error}") from error
        stack.push_async_callback(_stop, process)

        async def farewell() -> str:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await process.wait()
                    await stderr.closed.wait()
            last_words = stderr.tail.decode(errors="replace").strip()
            return f"The daemon {_fate(process.returncode)}. {last_words}".strip()

        assert process.stdin and process.stdout
        yield Connection(process.stdout, process.stdin, farewell)


def _fate(status: int | None) -> str:
    if status is None:
        return "closed its output"
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


async def _stop(process: asyncio.subprocess.Process) -> None:
    """Ask first, since only the daemon can end its own children."""
    assert process.stdin and process.stdout
    try:
        for ask in (process.stdin.close, process.terminate, process.kill):
            with contextlib.suppress(ProcessLookupError):
                ask()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GRACE_SECONDS):
                    await process.stdout.read()
                    await process.wait()
                    return
    finally:
        if process.returncode is None:  # this wait was itself cancelled
            process.terminate()

"""Runs a child process on the event loop, and sees to it that all it starts comes to an end.

asyncio's own subprocesses cost a thread and several turns of the loop each.
"""

import asyncio
import contextlib
import os
import shutil
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from turngate_plugins.tools.descendants import Leftovers, end

Sink = Callable[[bytes], object]

_BLOCK = 64 * 1024
_LATE_OUTPUT_SECONDS = 0.1  # for the likes of `make > >(tee log)`, which outlasts its shell


def find_program(env: Mapping[str, str], name: str) -> str | None:
    """Relative folders of PATH are passed over: they would let a repository supply the program."""
    folders = filter(os.path.isabs, env.get("PATH", os.defpath).split(os.pathsep))
    return shutil.which(name, path=os.pathsep.join(folders))


async def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    on_output: Sink,
    on_errors: Sink | None = None,
    input: bytes | None = None,
    leftovers: Leftovers | None = None,
    pass_fds: Sequence[int] = (),
) -> int:
    """Run a program in a process group of its own. Returns its exit code, or minus a signal.

    Without `on_errors`, stderr is merged into stdout. A cancel (`asyncio.timeout` too), or an
    exception from a sink, ends the program and all it started. What it leaves running when it
    exits is handed to `leftovers`, or else ended.
    """
    child = subprocess.Popen(
        argv,
        bufsize=0,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL if input is None else subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if on_errors else subprocess.STDOUT,
        pass_fds=pass_fds,
        start_new_session=True,  # also keeps it from the user's terminal
    )
    watch = _Watch(child)
    adopted = False
    try:
        for pipe, sink in (child.stdout, on_output), (child.stderr, on_errors):
            if pipe and sink:
                watch.read(pipe, sink)
        if child.stdin:
            watch.write(child.stdin, memoryview(input or b""))
        code = await watch.done
        if leftovers:
            leftovers.adopt(child.pid, watch.close if watch.sinks else None)
            adopted = True
        return code
    finally:
        watch.discard_output()
        if not adopted:
            try:
                await end({child.pid})
            finally:
                watch.close()


class _Watch:
    """`done` is set once the child has exited and its output has been read."""

    def __init__(self, child: "subprocess.Popen[bytes]") -> None:
        self._child = child
        self._loop = asyncio.get_running_loop()
        self.done: asyncio.Future[int] = self._loop.create_future()
        self.sinks: dict[IO[bytes], Sink] = {}
        self._exited = False
        try:
            pidfd: int = os.pidfd_open(child.pid)  # type: ignore[attr-defined, unused-ignore]
        except (AttributeError, OSError):  # macOS, or an old Linux
            threading.Thread(target=self._wait_in_thread, daemon=True).start()
        else:
            self._loop.add_reader(pidfd, self._reap, pidfd)

    def read(self, pipe: IO[bytes], sink: Sink) -> None:
        os.set_blocking(pipe.fileno(), False)
        self.sinks[pipe] = sink
        self._loop.add_reader(pipe.fileno(), self._pump, pipe)

    def write(self, pipe: IO[bytes], data: memoryview) -> None:
        def push() -> None:
            nonlocal data
            try:
                data = data[pipe.write(data) or 0 :]
            except BrokenPipeError:
                data = data[:0]
            if not data:
                self._close_input()

        os.set_blocking(pipe.fileno(), False)
        self._loop.add_writer(pipe.fileno(), push)

    def discard_output(self) -> None:
        """Open pipes are still read, so that whoever holds them neither blocks nor dies."""
        self.sinks = dict.fromkeys(self.sinks, len)
        self._close_input()

    def close(self) -> None:
        for pipe in list(self.sinks):
            self._close_output(pipe)

    def _pump(self, pipe: IO[bytes]) -> None:
        data: bytes | None = pipe.read(_BLOCK)
        try:
            if data and not self.done.done():
                self.sinks[pipe](data)
        except Exception as error:
            self.done.set_exception(error)
        if data == b"":
            self._close_output(pipe)
            if self._exited and not self.sinks:
                self._finish()

    def _close_output(self, pipe: IO[bytes]) -> None:
        del self.sinks[pipe]
        self._loop.remove_reader(pipe.fileno())
        pipe.close()

    def _close_input(self) -> None:
        if (pipe := self._child.stdin) and not pipe.closed:
            self._loop.remove_writer(pipe.fileno())
            pipe.close()

    def _reap(self, pidfd: int) -> None:
        self._loop.remove_reader(pidfd)
        os.close(pidfd)
        self._child.wait()
        self._on_exit()

    def _wait_in_thread(self) -> None:
        self._child.wait()
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._on_exit)

    def _on_exit(self) -> None:
        self._exited = True
        for pipe in list(self.sinks):
            self._pump(pipe)
        if self.sinks:
            self._loop.call_later(_LATE_OUTPUT_SECONDS, self._finish)
        else:
            self._finish()

    def _finish(self) -> None:
        if not self.done.done():
            self.done.set_result(self._child.returncode)

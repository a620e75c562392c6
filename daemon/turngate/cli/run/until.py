"""`--until COMMAND`: a gate that holds the turn open until a command passes."""

import asyncio
import contextlib
import os
import signal

from turngate.cli.run.progress import Progress
from turngate.llm.keys import mask
from turngate_client import TURN_STOPPING, Client, Continue, Session, TurnStopping
from turngate_protocol.messages import MaybeSession
from turngate_protocol.methods import MODEL_LIST

_NO_DEADLINE_MS = 2**31 - 1  # a test suite takes as long as it takes
_TAIL_BYTES = 16_000


def hold_until(command: str, client: Client, session: Session, progress: Progress) -> None:
    @client.hook(TURN_STOPPING, id="--until", session_id=session.id, timeout_ms=_NO_DEADLINE_MS)
    async def gate(_: TurnStopping) -> Continue | None:
        progress.line(f"> until {command}")
        models = await client.request(MODEL_LIST, MaybeSession(session_id=session.id))
        status, output = await _run(command, session.info.cwd, models.key_variables)
        progress.line(f"  failed with status {status}" if status else "  passed")
        if status == 0:
            return None
        return Continue(f"`{command}` must pass, but it exited with status {status}:\n\n{output}")


class _Tail(asyncio.Protocol):
    def __init__(self) -> None:
        self.kept, self.total = b"", 0
        self.closed = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.kept = (self.kept + data)[-_TAIL_BYTES:]
        self.total += len(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    def text(self) -> str:
        dropped = self.total - len(self.kept)
        note = f"[{dropped} earlier bytes are left out]\n" if dropped else ""
        return note + self.kept.decode(errors="replace")


async def _run(command: str, cwd: str, key_variables: list[str]) -> tuple[int, str]:
    # It runs code that the model wrote, so it gets no provider's key.
    env = {name: value for name, value in os.environ.items() if name not in key_variables}
    # Not asyncio's own pipe: `wait` would then wait for whatever is left in the background.
    read_end, write_end = os.pipe()
    pipe, tail = await asyncio.get_running_loop().connect_read_pipe(
        _Tail, os.fdopen(read_end, "rb")
    )
    with contextlib.closing(pipe):
        with open(write_end, "wb") as sink:
            process = await asyncio.create_subprocess_shell(
                command,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
        try:
            status = await process.wait()
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(tail.closed.wait(), 1)
    return status, mask(tail.text(), os.environ, key_variables)

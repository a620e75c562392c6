"""Sends the model back to work for as long as a command fails.

The command runs with no approval or sandbox, though it may run code that the model wrote.
"""

import asyncio
import contextlib
import os
import signal
import tempfile

from pydantic import Field

from turngate.api import (
    TURN_STOPPING,
    Context,
    Continue,
    HandlerError,
    Settings,
    TurnStopping,
    child_environment,
    current_session,
    redact,
)

TAIL_BYTES = 8000


class Config(Settings):
    command: str
    timeout_ms: int = Field(default=600_000, gt=0)


def apply(ctx: Context, config: Config) -> None:
    @ctx.on(TURN_STOPPING)
    async def gate(_: TurnStopping) -> Continue | None:
        status, output = await run_tests(ctx, config)
        if status == 0:
            return None
        return Continue(f"`{config.command}` failed. Fix the cause.\n\n{redact(ctx, output)}")


async def run_tests(ctx: Context, config: Config) -> tuple[int, str]:
    with tempfile.TemporaryFile() as output:
        process = await asyncio.create_subprocess_shell(
            config.command,
            cwd=current_session().workspace,
            env=child_environment(ctx),  # without the providers' keys
            stdin=asyncio.subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = await asyncio.wait_for(process.wait(), config.timeout_ms / 1000)
        except TimeoutError:
            raise HandlerError(f"the tests took over {config.timeout_ms} ms", "timeout") from None
        finally:  # also when the turn is cancelled
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        output.seek(max(0, output.seek(0, os.SEEK_END) - TAIL_BYTES))
        return status, output.read().decode(errors="replace")

"""The `bash` tool."""

import asyncio
import errno
import functools
import re

from pydantic import BaseModel, Field

from turngate.api import (
    TOOLS,
    Context,
    Invocation,
    Plan,
    Result,
    Tool,
    ToolError,
    child_environment,
    text,
)
from turngate_plugins.tools.capture import Capture
from turngate_plugins.tools.descendants import Leftovers
from turngate_plugins.tools.process import find_program, run_process

DEFAULT_TIMEOUT_MS = 120_000
MAX_TIMEOUT_MS = 3_600_000

_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")


class Arguments(BaseModel):
    command: str
    timeout_ms: int | None = Field(
        default=None, ge=1, le=MAX_TIMEOUT_MS, description=f"Default {DEFAULT_TIMEOUT_MS}"
    )


def apply(ctx: Context) -> None:
    @functools.cache
    def shell() -> tuple[str, dict[str, str]]:
        env = child_environment(ctx)
        if (program := find_program(env, "bash")) is None:
            raise ToolError("bash is not on the PATH.")
        return program, env

    async def prepare(arguments: Arguments) -> Plan:
        if "\0" in arguments.command:
            raise ToolError("a command cannot contain a NUL character.")

        async def run(invocation: Invocation) -> Result:
            program, env = shell()
            argv = [program, "-c", "--", arguments.command]
            return await _run(invocation, argv, env, arguments.timeout_ms or DEFAULT_TIMEOUT_MS)

        return Plan(f"Run {arguments.command}", run, command=arguments.command)

    description = (
        "Run a command in a new bash, in the workspace, with no stdin or terminal. "
        "Long output loses its middle."
    )
    ctx.add(TOOLS, Tool.from_model("bash", description, Arguments, prepare))


async def _run(
    invocation: Invocation, argv: list[str], env: dict[str, str], timeout_ms: int
) -> Result:
    session, capture = invocation.session, Capture()
    try:
        async with asyncio.timeout(timeout_ms / 1000):
            code = await run_process(
                argv,
                cwd=session.workspace,
                env=env,
                on_output=lambda data: invocation.show_output(capture.add(data)),
                leftovers=session.state(Leftovers).owned_by(session.ctx),
            )
        problem = f"Exit code {code}" if code > 0 else f"Ended by signal {-code}" if code else None
    except TimeoutError:
        problem = f"Timed out after {timeout_ms} ms, and was ended"
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise ToolError("the command is too long. Write it to a file, and run that.") from error
        raise
    output = _COLOURS.sub("", capture.finish())
    if problem:
        output = f"{output.rstrip()}\n[{problem}]".removeprefix("\n")
    return Result(text(invocation.redact(output or "[No output]")), is_error=bool(problem))

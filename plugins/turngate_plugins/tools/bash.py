"""The `bash` tool."""

import asyncio
import contextlib
import errno
import functools
import re
from collections.abc import Sequence

from pydantic import BaseModel, Field

from turngate.api import (
    TOOLS,
    Context,
    Invocation,
    Plan,
    Result,
    Session,
    Tool,
    ToolError,
    child_environment,
    current_invocation,
    text,
)
from turngate_plugins.policy.sandbox import SANDBOX
from turngate_plugins.tools.background import BACKGROUND, Runner
from turngate_plugins.tools.capture import CAPTURE_LIMIT, Capture
from turngate_plugins.tools.descendants import Leftovers
from turngate_plugins.tools.process import Sink, find_program, run_process

DEFAULT_TIMEOUT_MS = 120_000
MAX_TIMEOUT_MS = 3_600_000

_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")
_SANDBOX_NOTE = (
    "It ran in a sandbox: no network, no secrets, no writes to .git or outside {writable}. "
    "If that is why it failed, run it again with outside_sandbox"
)


class Arguments(BaseModel):
    command: str
    timeout_ms: int | None = Field(
        default=None, ge=1, le=MAX_TIMEOUT_MS, description=f"Default {DEFAULT_TIMEOUT_MS}"
    )
    run_in_background: bool | None = Field(default=None, description="Returns an id at once")
    outside_sandbox: bool | None = Field(
        default=None, description="Only if a sandbox stopped it. Asks the user"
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

        session = current_invocation().session
        start = session.find(BACKGROUND) if arguments.run_in_background else None
        if arguments.run_in_background and start is None:
            raise ToolError("background commands are turned off.")
        sandbox = None if arguments.outside_sandbox else session.find(SANDBOX)
        confinement = await sandbox.confinement(session) if sandbox else None
        timeout_ms = arguments.timeout_ms or (None if start else DEFAULT_TIMEOUT_MS)

        async def execute(on_output: Sink) -> str | None:
            program, env = shell()
            launcher = confinement.launcher() if confinement else contextlib.nullcontext(((), ()))
            async with launcher as (prefix, fds):
                argv = [*prefix, program, "-c", "--", arguments.command]
                # Only an unconfined command in the foreground can leave something running.
                kept = None if start or confinement else session.state(Leftovers)
                problem = await _execute(session, argv, env, timeout_ms, on_output, kept, fds)
            if problem and confinement:
                return f"{problem}. {_SANDBOX_NOTE.format(writable=confinement.writable_places)}"
            return problem

        async def run(invocation: Invocation) -> Result | str:
            if start is None:
                return await _run(invocation, execute)
            id = start(invocation, execute, functools.partial(_COLOURS.sub, ""))
            note = " Its sandbox has its own network: no other command can connect to it."
            return f"Started in the background with id {id}.{note if confinement else ''}"

        where = " outside the sandbox" if arguments.outside_sandbox else ""
        how = " in the background" if start else ""
        title = f"Run{where}{how}{':' if where or how else ''} {arguments.command}"
        return Plan(title, run, command=arguments.command, sandboxed=confinement is not None)

    description = (
        "Run a command in a new bash, in the workspace, with no stdin or terminal. "
        "Long output loses its middle."
    )
    ctx.add(TOOLS, Tool.from_model("bash", description, Arguments, prepare))


async def _execute(
    session: Session,
    argv: list[str],
    env: dict[str, str],
    timeout_ms: int | None,
    on_output: Sink,
    leftovers: Leftovers | None,
    pass_fds: Sequence[int],
) -> str | None:
    """Returns what went wrong."""
    try:
        async with asyncio.timeout(timeout_ms and timeout_ms / 1000):
            code = await run_process(
                argv,
                cwd=session.workspace,
                env=env,
                on_output=on_output,
                pass_fds=pass_fds,
                leftovers=leftovers and leftovers.owned_by(session.ctx),
            )
    except TimeoutError:
        return f"Timed out after {timeout_ms} ms, and was ended"
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise ToolError("the command is too long. Write it to a file, and run that.") from error
        raise
    return f"Exit code {code}" if code > 0 else f"Ended by signal {-code}" if code else None


async def _run(invocation: Invocation, execute: Runner) -> Result:
    capture = Capture(invocation.session.find(CAPTURE_LIMIT))
    problem = await execute(lambda data: invocation.show_output(capture.add(data)))
    output = _COLOURS.sub("", capture.finish())
    if problem:
        output = f"{output.rstrip()}\n[{problem}]".removeprefix("\n")
    return Result(text(invocation.redact(output or "[No output]")), is_error=bool(problem))

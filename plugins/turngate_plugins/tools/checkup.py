"""For `turngate doctor`: whether a program that a plugin needs is there, and runs."""

from pathlib import Path

from turngate.api import Context, Finding, child_environment
from turngate_plugins.tools.process import find_program, run_process


async def check_program(ctx: Context, name: str, otherwise: Finding) -> Finding:
    """`otherwise` says what is lost without it, and how to mend that."""
    env, said = child_environment(ctx), bytearray()
    if (program := find_program(env, name)) is None:
        cause = f"`{name}` is not on the PATH"
    else:
        argv = [program, "--version"]
        try:
            status = await run_process(argv, cwd=Path("/"), env=env, on_output=said.extend)
            version = said.decode(errors="replace").strip().partition("\n")[0]
            if status == 0:
                return Finding("ok", f"{version} ({program})")
            cause = f"{program} exits with status {status}"
        except OSError as error:
            cause = f"{program} does not run ({error.strerror})"
    return Finding(otherwise.state, f"{cause}, so {otherwise.message}.", otherwise.mend)

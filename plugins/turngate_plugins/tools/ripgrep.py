"""Runs ripgrep, and hands on its output a record at a time."""

import asyncio
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from turngate.api import ToolError
from turngate_plugins.tools.capture import Capture
from turngate_plugins.tools.process import find_program, run_process

TIMEOUT_SECONDS = 60

# A name with a line break in it could pass for a record of another file.
_ALWAYS = ["--no-config", "--hidden", "--null", "--color=never", "--glob=!.git", "--glob=!*\n*"]


class Enough(Exception):
    """Raised by a receiver of records, to stop the search."""


class Ripgrep:
    """One search's scope: a file or folder, narrowed by a glob. `copy` stands in for it."""

    def __init__(
        self, env: Mapping[str, str], root: Path, glob: str | None, copy: Path | None = None
    ) -> None:
        if (program := find_program(env, "rg")) is None:
            raise ToolError(
                "this tool needs ripgrep, and `rg` is not on the PATH. Use bash for now, and tell "
                "the user to install it (`apt install ripgrep`, `brew install ripgrep`)."
            )
        if os.path.realpath(root) != str(root):
            raise ToolError(f"{root} now leads somewhere else than when this call was checked.")
        place = copy or root
        if place.is_dir():
            self._folder, self._cwd, self._target = root, place, "./"
        elif place.is_file() and "\n" not in root.name:
            self._folder, self._cwd, self._target = root.parent, place.parent, f"./{root.name}"
        else:
            raise ToolError(
                f"{root} {'cannot be searched' if root.exists() else 'does not exist'}."
            )
        self._argv = [program, *_glob_flags(root, glob), *_ALWAYS]
        self._env = env
        self.complaints = ""

    async def files(self, receive: Callable[[Path], None]) -> bool:
        """Returns whether it ran to the end."""
        return await self._run(["--files"], b"\0", lambda name: receive(self._path(name)))

    async def matches(self, pattern: str, receive: Callable[[Path, int, str], None]) -> bool:
        """Returns whether it ran to the end."""

        def parse(record: bytes) -> None:
            name, found, rest = record.partition(b"\0")
            number, _, line = rest.partition(b":")
            if found and number.isdigit():  # the others are remarks on binary files
                receive(self._path(name), int(number), line.decode(errors="replace").rstrip("\r"))

        flags = ["--line-number", "--with-filename", "--no-heading", "--crlf"]
        flags += ["--max-columns=300", "--max-columns-preview", "--regexp", pattern]
        return await self._run(flags, b"\n", parse)

    def _path(self, name: bytes) -> Path:
        return self._folder / os.fsdecode(name)

    async def _run(self, flags: list[str], ending: bytes, receive: Callable[[bytes], None]) -> bool:
        argv = [*self._argv, *flags, "--", self._target]
        if any("\0" in argument for argument in argv):
            raise ToolError("a pattern cannot contain a NUL character.")
        errors, partial = Capture(1000), b""

        def split(data: bytes) -> None:
            nonlocal partial
            *records, partial = (partial + data).split(ending)
            for record in records:
                receive(record)

        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                code = await run_process(
                    argv, cwd=self._cwd, env=self._env, on_output=split, on_errors=errors.add
                )
        except Enough:
            return False
        except TimeoutError:
            raise ToolError(f"the search took over {TIMEOUT_SECONDS} s. Narrow it.") from None
        if code not in (0, 1):
            self.complaints = errors.finish().strip() or f"ripgrep ended with status {code}"
        return True


def _glob_flags(root: Path, glob: str | None) -> list[str]:
    if not glob:
        return []
    if glob.startswith(("/", "../")) and not glob.startswith(f"{root}/"):
        raise ToolError("a glob is relative to `path`. Give the folder there.")
    if glob.startswith((f"{root}/", "./")):
        glob = "/" + glob.removeprefix(f"{root}/").removeprefix("./")
    name = glob.removeprefix("**/")
    if "/" in name or ":" in name or name.startswith("!"):
        return [f"--glob={glob}"]
    # `--glob` overrides ignore files, so `*` would list all of node_modules. A type does not.
    return [f"--type-add=wanted:{name}", "--type=wanted"]

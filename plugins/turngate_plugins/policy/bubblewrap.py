"""Runs a command under bubblewrap."""

import asyncio
import contextlib
import fcntl
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from turngate.api import SETUP, Context, Policy, Session, ToolError, child_environment
from turngate_plugins.policy.mounts import TMP, Layout, real
from turngate_plugins.policy.permissions import Permissions
from turngate_plugins.policy.survey import Restrictions, Survey
from turngate_plugins.tools.process import find_program, run_process

_PROBE_SECONDS = 10
_O_PATH = getattr(os, "O_PATH", os.O_RDONLY)
_PLACEHOLDER_MODE = stat.S_ISVTX | 0o700  # tells it from a user's own empty folder
# No --new-session: the command has no terminal, and must stay where a cancel finds it.
_ISOLATION = (
    *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)


class Bubblewrap:
    def __init__(self, ctx: Context) -> None:
        self.setup, self._env = ctx.get(SETUP), child_environment(ctx)
        self.survey = Survey(self.setup.workspace)
        self.program = ""  # set once it is known to work

    async def find_problem(self) -> str | None:
        workspace = self.setup.workspace
        if real(TMP).is_relative_to(workspace):
            return f"the workspace holds {TMP}"
        for path in (workspace / ".git", workspace / ".turngate", *self.setup.sources):
            for part in (path, *path.parents):
                if part.is_relative_to(workspace) and os.path.islink(part):
                    return f"{part} is a link, which a command could replace"
        for path in self.setup.sources:
            # Elsewhere its folder is made read-only. A stand-in would be loaded as configuration.
            if not os.path.exists(path) and real(path).parent == workspace:
                return f"{real(path)} is missing, and a command could create it as configuration"
        return None if self.program else await self._probe()

    async def _probe(self) -> str | None:
        if sys.platform != "linux":
            return "it needs Linux"
        folders = self._env.get("PATH", os.defpath).split(os.pathsep)
        foreign = [each for each in folders if not real(each).is_relative_to(self.setup.workspace)]
        if (program := find_program({"PATH": os.pathsep.join(foreign)}, "bwrap")) is None:
            return "bubblewrap (bwrap) is not installed"
        argv, said = [program, *_ISOLATION, "--", "/bin/sh", "-c", ":"], bytearray()
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                code = await run_process(argv, cwd=Path("/"), env=self._env, on_output=said.extend)
        except OSError as error:  # also the timeout
            return f"bwrap does not run ({str(error) or 'timed out'})"
        if code:
            return f"bwrap fails ({said.decode(errors='replace').strip():.300})"
        await run_process([program, "--help"], cwd=Path("/"), env=self._env, on_output=said.extend)
        if b"--bind-fd" not in said:
            return "this bwrap is too old to have --bind-fd"
        self.program = program
        return None

    def confine(self, session: Session, policy: Policy) -> "Confinement":
        return Confinement(self, session, policy)


class Confinement:
    """Fixed when a call is planned. A later change of preset can only tighten it."""

    def __init__(self, bubblewrap: Bubblewrap, session: Session, policy: Policy) -> None:
        self._bubblewrap, self._session, self._policy = bubblewrap, session, policy
        self._writable = policy.preset(session) == "workspace-write"
        self.writable_places = f"the workspace and {TMP}" if self._writable else str(TMP)
        self._scratch = session.state(_Scratch).folder(session.ctx)
        self._restrictions = (
            policy.restrictions(session)
            if isinstance(policy, Permissions)
            else Restrictions(policy.hidden_files(session))
        )

    @contextlib.asynccontextmanager
    async def launcher(self) -> AsyncIterator[tuple[list[str], list[int]]]:
        """The words before a command, and the descriptors they name. Leave once it has ended."""
        bubblewrap, setup = self._bubblewrap, self._bubblewrap.setup
        if problem := await bubblewrap.find_problem():
            raise ToolError(f"there is no sandbox any more: {problem}.")
        found = await asyncio.to_thread(bubblewrap.survey.find, self._restrictions)
        writable = self._writable and self._policy.preset(self._session) != "read-only"
        layout = Layout(setup, self._scratch, writable, found)
        layout.reveal(self._session.output_folder)
        with contextlib.ExitStack() as stack:
            for folder in layout.placeholders:
                stack.enter_context(_placeholder(folder))
            held: list[int] = []

            def hold(path: Path) -> int:
                """By name, another running command could swap in a link to somewhere else."""
                held.append(descriptor := os.open(path, _O_PATH))
                stack.callback(os.close, descriptor)
                if Path(f"/proc/self/fd/{descriptor}").readlink() != path:
                    raise ToolError(f"{path} changed while the sandbox started. Try again.")
                return descriptor

            words = [
                *(bubblewrap.program, *_ISOLATION, *layout.arguments(hold)),
                *("--setenv", "TMPDIR", str(TMP), "--chdir", str(setup.workspace), "--"),
            ]
            yield words, held


class _Scratch:
    """Holds a session's private `tmp`, and the file that stands in for each hidden one."""

    _folder: Path | None = None

    def folder(self, owner: Context) -> Path:
        if self._folder is None:
            self._folder = folder = Path(tempfile.mkdtemp(prefix="turngate-sandbox-", dir=TMP))
            owner.defer(lambda: asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True))
        (self._folder / "tmp").mkdir(exist_ok=True)
        (self._folder / "hidden").write_text("# Hidden by Turngate's sandbox.\n")
        return self._folder


@contextlib.contextmanager
def _placeholder(folder: Path) -> Iterator[None]:
    """Only what exists can be made read-only, so an empty folder keeps a protected name taken.

    Removing it would lift the mounts of other sandboxes. Each holds a lock; the last removes it.
    """
    with contextlib.suppress(FileExistsError):
        folder.mkdir(_PLACEHOLDER_MODE)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(descriptor), folder.stat()):
            raise ToolError(f"{folder} changed while the sandbox started. Try again.")
        yield
    finally:
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(descriptor).st_mode & stat.S_ISVTX:
                folder.rmdir()
        os.close(descriptor)

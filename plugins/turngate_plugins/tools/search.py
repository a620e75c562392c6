"""The `glob` and `grep` tools."""

import functools
from collections.abc import Awaitable, Callable
from pathlib import Path

from pydantic import BaseModel, Field

from turngate.api import (
    CHECKS,
    FILES,
    POLICY,
    TOOLS,
    Check,
    Context,
    Finding,
    Invocation,
    Plan,
    Session,
    Tool,
    ToolError,
    child_environment,
    current_session,
    unsaved_buffers,
    unsaved_paths,
)
from turngate_plugins.tools.files import display, inline_if_small
from turngate_plugins.tools.ripgrep import Enough, Ripgrep
from turngate_plugins.tools.search_buffers import fill, mirrored

inject = [FILES]

MAX_RESULTS = 200
MAX_FILES_CHECKED = 1000  # each check holds the event loop for about 10 microseconds


class GlobArguments(BaseModel):
    pattern: str
    path: str | None = None


class GrepArguments(BaseModel):
    pattern: str
    path: str | None = None
    include: str | None = Field(default=None, description="A glob, such as *.py")


class Search:
    def __init__(self, ctx: Context, session: Session, root: Path, glob: str | None) -> None:
        self._session, self._root = session, root
        self._ripgrep = functools.partial(Ripgrep, child_environment(ctx), root, glob)
        policy = ctx.find(POLICY)
        self._is_hidden = functools.lru_cache(policy.hidden_files(session)) if policy else None
        self._unsaved = {path for path in unsaved_paths(session) if path.is_relative_to(root)}
        self._disk = None if self._unsaved and not root.exists() else self._ripgrep()
        self._found: list[tuple[str, int, str]] = []
        self._notes: list[str] = []
        self._complaints = ""
        self._left_out = False

    async def glob(self) -> str:
        def receive(path: Path) -> None:
            if self._is_hidden and self._is_hidden(path):
                self._left_out = True
            else:
                self._keep(path, 0, "")

        new = {path: "" for path in self._unsaved if not path.exists()}
        complete = await self._in_buffers(new, lambda ripgrep: ripgrep.files(receive))
        if complete and self._disk:
            complete = await self._disk.files(receive)
        return self._report(complete, "No files match.")

    async def grep(self, pattern: str) -> str:
        def receive(path: Path, number: int, line: str) -> None:
            self._keep(path, number, f":{number}:{line}")

        def receive_saved(path: Path, number: int, line: str) -> None:
            if path not in self._unsaved and not (self._is_hidden and self._is_hidden(path)):
                receive(path, number, line)

        self._left_out = await self._may_hide_files()
        texts = self._unsaved_texts()
        complete = await self._in_buffers(texts, lambda ripgrep: ripgrep.matches(pattern, receive))
        if complete and self._disk:
            complete = await self._disk.matches(pattern, receive_saved)
        return self._report(complete, "No matches.")

    def _unsaved_texts(self) -> dict[Path, str]:
        texts = {}
        for path in sorted(self._unsaved):
            try:
                if self._is_hidden and self._is_hidden(path):
                    self._left_out = True
                elif buffers := unsaved_buffers(self._session, path):
                    texts[path] = buffers[0].text
                else:
                    self._unsaved.remove(path)  # it was saved meanwhile
            except ToolError as conflict:
                self._notes.append(f"[Not searched, for a {conflict}]")
        return texts

    async def _in_buffers(
        self, texts: dict[Path, str], search: Callable[[Ripgrep], Awaitable[bool]]
    ) -> bool:
        if not texts:
            return True
        import tempfile

        with tempfile.TemporaryDirectory(prefix="turngate-") as folder:
            mirror = Path(folder)
            await inline_if_small(sum(map(len, texts.values())), lambda: fill(mirror, texts))
            complete = await search(ripgrep := self._ripgrep(mirrored(mirror, self._root)))
        self._complaints = ripgrep.complaints
        return complete

    async def _may_hide_files(self) -> bool:
        """Judged by names alone. A note that followed from a match would give content away."""
        if (is_hidden := self._is_hidden) is None or self._disk is None:
            return False
        paths: list[Path] = []

        def receive(path: Path) -> None:
            if len(paths) == MAX_FILES_CHECKED:
                raise Enough
            paths.append(path)

        return not await self._disk.files(receive) or any(map(is_hidden, paths))

    def _keep(self, path: Path, number: int, detail: str) -> None:
        if len(self._found) == MAX_RESULTS:
            raise Enough
        self._found.append((display(self._session, path), number, detail))

    def _report(self, complete: bool, nothing: str) -> str:
        complaints = (self._disk and self._disk.complaints) or self._complaints
        if complaints and not self._found:
            raise ToolError(f"nothing was found, and ripgrep says: {complaints}")
        lines = [name + detail for name, _, detail in sorted(self._found)] or [nothing]
        if not complete:
            lines.append(f"[Stopped at {MAX_RESULTS} results. Narrow the search.]")
        if self._left_out:
            lines.append("[Any files that you may not read freely were left out.]")
        if complaints:
            lines.append(f"[ripgrep says: {complaints}]")
        return "\n".join([*lines, *self._notes])


async def _check_ripgrep(ctx: Context) -> Finding:
    from turngate_plugins.tools.checkup import check_program

    mend = "Install it: `apt install ripgrep` or `brew install ripgrep`."
    return await check_program(ctx, "rg", Finding("broken", "grep and glob fail", mend))


def apply(ctx: Context) -> None:
    ctx.add(CHECKS, Check("ripgrep", lambda: _check_ripgrep(ctx)))

    def plan(
        verb: str, path: str | None, glob: str | None, work: Callable[[Search], Awaitable[str]]
    ) -> Plan:
        session = current_session()
        root = ctx.get(FILES).resolve(session, path or ".")

        async def run(_: Invocation) -> str:
            return await work(Search(ctx, session, root, glob))

        return Plan(f"{verb} in {display(session, root)}", run, reads=(root,))

    async def prepare_glob(given: GlobArguments) -> Plan:
        return plan(f"Find {given.pattern}", given.path, given.pattern, Search.glob)

    async def prepare_grep(given: GrepArguments) -> Plan:
        verb = f"Search for {given.pattern}"
        return plan(verb, given.path, given.include, lambda search: search.grep(given.pattern))

    glob = "List the files under path (default: the workspace) that match a glob, like src/**/*.ts."
    grep = "Find lines that match a ripgrep regular expression, in path (default: the workspace)."
    ctx.add(TOOLS, Tool.from_model("glob", glob, GlobArguments, prepare_glob, overlaps=True))
    ctx.add(TOOLS, Tool.from_model("grep", grep, GrepArguments, prepare_grep, overlaps=True))

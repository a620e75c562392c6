"""`AGENTS.md`: the user's and the repository's in the prompt, deeper ones when they matter."""

import os
from collections.abc import Awaitable
from functools import partial
from pathlib import Path

from turngate.api import (
    EXECUTE,
    PROMPT,
    SETUP,
    Context,
    Invocation,
    Next,
    Result,
    Section,
    Session,
    ToolCall,
    current_invocation,
    text_of,
)
from turngate_plugins.context.guidance import Guidance, folders_from_root, printable

NAMES = ("AGENTS.md", "CLAUDE.md")  # the first that says anything counts
SOURCE = "instructions"


class _Visited:
    """The folders looked at in one turn. A compaction makes a new header, and starts this anew."""

    def __init__(self) -> None:
        self.during: tuple[object, object] = None, None
        self.folders: set[str] = set()


def apply(ctx: Context) -> None:
    setup, guidance = ctx.get(SETUP), Guidance(ctx)
    folders = folders_from_root(setup.workspace)
    below = os.path.join(setup.workspace, "")

    def instructions(folder: str, root: Path | None, session: Session) -> str | None:
        for name in NAMES:
            if body := guidance.read(session, path := f"{folder}/{name}", root):
                whom = f"for work in {folder}" if root else "for every project"
                return printable(f"Follow these instructions {whom}, from {path}:\n\n{body}")
        return None

    ctx.add(PROMPT, Section("every project", partial(instructions, str(setup.home.config), None)))
    for folder in map(str, folders):
        section = partial(instructions, folder, folders[0])
        ctx.add(PROMPT, Section(printable(f"work in {folder}"), section))

    def new_folders(invocation: Invocation) -> list[str]:
        """Those between the workspace and what the call touches, outermost first."""
        plan, visited = invocation.plan, invocation.session.state(_Visited)
        turn, header = invocation.turn, invocation.session.history.header
        if visited.during[0] is not turn or visited.during[1] is not header:
            visited.during, visited.folders = (turn, header), set()
        found = set()
        for path in map(str, (*plan.reads, plan.change.path) if plan.change else plan.reads):
            # The path itself is among them, since a search names a folder.
            while path.startswith(below) and path != below and path not in visited.folders:
                visited.folders.add(path)
                found.add(path)
                path = os.path.dirname(path)
        return sorted(found)

    def touches_files(_: ToolCall) -> bool:
        plan = current_invocation().plan
        return bool(plan.reads or plan.change)

    @ctx.on(EXECUTE, when=touches_files, on_failure="skip")
    def deeper(call: ToolCall, next: Next[ToolCall, Result]) -> Awaitable[Result]:
        invocation = current_invocation()
        session, turn = invocation.session, invocation.turn
        for folder in new_folders(invocation):
            if body := instructions(folder, folders[0], session):
                # The history knows best what the model has: it follows rewinds and restarts.
                messages = (*session.history.messages, *turn.inbox)
                if not any(m.source == SOURCE and text_of(m.content) == body for m in messages):
                    turn.tell(body, source=SOURCE)
        return next(call)

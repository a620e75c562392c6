"""What a call would do, one effect at a time, and which of those a preset asks about."""

import os
from collections.abc import Iterator
from pathlib import Path

from turngate.api import (
    Invocation,
    Preset,
    Session,
)

MAX_PATH = 4096

# One thing that a call would do: ("read", path), ("edit", path), ("bash", text) or ("tool", name).
Effect = tuple[str, Path | str]


def is_own_output(session: Session, path: Path | str) -> bool:
    """A large result of this session's, which the model was already allowed to get."""
    return f"{path}/".startswith(f"{session.output_folder}/")


def preset_questions(invocation: Invocation, preset: Preset) -> Iterator[Effect]:
    if preset == "full-access":
        return
    plan, workspace = invocation.plan, invocation.session.workspace
    if plan.has_unknown_effects:
        yield "tool", invocation.call.name
    if plan.command is not None and not (plan.sandboxed and preset != "ask"):
        yield "bash", plan.command
    changed = plan.change.path if plan.change else None
    if changed and not (preset == "workspace-write" and changed.is_relative_to(workspace)):
        yield "edit", changed
    for path in plan.reads:
        if path != changed and not (
            path.is_relative_to(workspace) or is_own_output(invocation.session, path)
        ):
            yield "read", path


def effects_by_every_name(invocation: Invocation, user_folder: Path) -> Iterator[Effect]:
    """A restriction holds for a file's real path, and for the link by which the call names it."""
    plan = invocation.plan
    files = [("read", path) for path in plan.reads]
    if plan.change:
        files.append(("edit", plan.change.path))
        if plan.change.old_text is not None:
            files.append(("read", plan.change.path))  # an edit shows what was there
    if plan.command is not None:
        yield "bash", plan.command
    yield from files
    for value in invocation.call.arguments.values() if files else ():
        if isinstance(value, str) and 0 < len(value) < MAX_PATH and value.isprintable():
            given = f"{user_folder}{value[1:]}" if value.startswith("~/") else value
            given = os.path.join(invocation.session.workspace, given)
            name = Path(os.path.normpath(given))
            if all(name != path for _, path in files):
                real = Path(os.path.realpath(given))
                yield from ((kind, name) for kind, path in files if path == real)

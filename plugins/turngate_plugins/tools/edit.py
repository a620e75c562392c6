"""The `edit` and `write` tools."""

from collections.abc import Callable
from pathlib import Path

import orjson
from pydantic import BaseModel

from turngate.api import (
    FILES,
    TOOLS,
    Context,
    FileChange,
    Files,
    Invocation,
    Plan,
    Tool,
    ToolError,
    current_session,
)
from turngate_plugins.tools import matching
from turngate_plugins.tools.files import check_size, display, inline_if_small
from turngate_plugins.tools.seen import Seen, digest

inject = [FILES]

# An approval carries both texts as JSON, and a client with 32 MiB unread is dropped.
MAX_DIFF_BYTES = 31 * 1024 * 1024

NOT_ON_DISK = (
    "The change is in the editor's unsaved buffer, not on disk: "
    "commands will not see it until the user saves."
)

# From a file's text, or None, to its new text and what the model is told.
Rewrite = Callable[[str | None], tuple[str, str]]


class EditArguments(BaseModel):
    file_path: str
    old_string: str
    new_string: str
    replace_all: bool = False


class WriteArguments(BaseModel):
    file_path: str
    content: str


def apply(ctx: Context) -> None:
    async def prepare_edit(given: EditArguments) -> Plan:
        def rewrite(old: str | None) -> tuple[str, str]:
            if old is None:
                raise ToolError(f"{given.file_path} does not exist. To make it, use write.")
            new, count = matching.replace(
                old, given.old_string, given.new_string, given.replace_all
            )
            return new, "Edited" if count == 1 else f"Made {count} replacements in"

        return await _plan(ctx.get(FILES), "Edit", given.file_path, rewrite)

    async def prepare_write(given: WriteArguments) -> Plan:
        def rewrite(old: str | None) -> tuple[str, str]:
            if old is None:
                return given.content, "Created"
            return matching.in_style_of(old, given.content), "Wrote"

        return await _plan(ctx.get(FILES), "Write", given.file_path, rewrite)

    edit = (
        "Replace old_string in a file. It must match exactly, without the line numbers of read, "
        "and only once unless replace_all is set."
    )
    write = "Create a file, with its folders, or replace all of its content."
    ctx.add(TOOLS, Tool.from_model("edit", edit, EditArguments, prepare_edit))
    ctx.add(TOOLS, Tool.from_model("write", write, WriteArguments, prepare_write))


async def _plan(files: Files, verb: str, file_path: str, rewrite: Rewrite) -> Plan:
    session = current_session()
    path, seen = files.resolve(session, file_path), session.state(Seen)
    name = display(session, path)

    def propose(old: str | None) -> tuple[FileChange, bytes, str]:
        if old is not None and path in seen and seen[path] != digest(old.encode()):
            raise ToolError(f"{name} has changed since you last saw it. Read it again first.")
        new, outcome = rewrite(old)
        check_size(path, len(data := new.encode()))
        if len(orjson.dumps(old)) + len(orjson.dumps(new)) > MAX_DIFF_BYTES:
            raise ToolError(
                f"{name} is too large to change: its old and new text may have "
                f"{MAX_DIFF_BYTES >> 20} MiB together, as JSON."
            )
        return FileChange(path, old, new), digest(data), outcome

    try:
        old = await files.read(session, path)
        change, proposed, outcome = await inline_if_small(len(old or ""), lambda: propose(old))
    except ToolError as error:
        return _refusal(name, path, error)

    async def run(invocation: Invocation) -> str:
        assert invocation.plan.change
        await files.write(session, invocation.plan.change)
        seen[path] = proposed  # so a text that the approver amended counts as not seen
        if path in invocation.turn.unsaved_files:
            return f"{outcome} {name}. {NOT_ON_DISK}"
        return f"{outcome} {name}."

    return Plan(f"{verb} {name}", run, change=change)


def _refusal(name: str, path: Path, error: ToolError) -> Plan:
    """The reason tells of the file's content, so it is given only where reading is allowed."""

    async def run(_: Invocation) -> str:
        raise error

    return Plan(f"Read {name}", run, reads=(path,))

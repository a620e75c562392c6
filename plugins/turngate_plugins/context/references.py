"""Gives the model the files that a prompt refers to."""

import io
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from turngate.api import (
    ATTACHERS,
    FILES,
    Context,
    FileBlock,
    Message,
    Session,
    TextBlock,
    ToolError,
    redact,
)
from turngate_plugins.context.guidance import Withheld, check_showable
from turngate_plugins.tools.files import MAX_TEXT_BYTES, display, inline_if_small, size_of
from turngate_plugins.tools.seen import Seen, digest

MAX_FILES = 50
MAX_MENTIONS = 500  # a pasted log may hold any number of `@`
MAX_FILE_CHARACTERS = 50_000
MAX_MESSAGE_CHARACTERS = 200_000


def apply(ctx: Context) -> None:
    ctx.add(ATTACHERS, lambda session, message: _attach(ctx, session, message))


async def _attach(ctx: Context, session: Session, message: Message) -> Message | None:
    # A subagent's prompt is a model's text, and a model reads only by calls that hooks can see.
    if message.source != "user" or session.parent:
        return None
    shown: list[str] = []
    room = MAX_MESSAGE_CHARACTERS
    for reference in dict.fromkeys(_references(session, message)):
        if room <= 0 or len(shown) == MAX_FILES:
            shown.append("[Further files are not attached: the message has reached its limit.]")
            break
        try:
            shown.append(await _show(ctx, session, reference, min(room, MAX_FILE_CHARACTERS)))
        except (Withheld, ToolError, OSError) as why:
            shown.append(f"[{reference.path:.500} is not attached: {str(why).rstrip('.'):.500}.]")
        room -= len(shown[-1])
    if not shown:
        return None
    safe = [redact(ctx, each).encode(errors="replace").decode() for each in shown]
    return Message(content=[TextBlock(text=each) for each in safe], source="file-references")


def _references(session: Session, message: Message) -> Iterator[FileBlock]:
    for block in message.content:
        if isinstance(block, FileBlock):
            yield block
        elif isinstance(block, TextBlock) and "@" in block.text:
            mentions = re.finditer(r'(?<![^\s(\[])@(?:"([^"\n]{1,1024})"|(\S{1,1024}))', block.text)
            for found in itertools.islice(mentions, MAX_MENTIONS):
                word = found[1] or found[2]
                for name in (word, word.rstrip(".,;:!?)]'\"")):
                    path = os.path.normpath(os.path.join(session.workspace, name))
                    if os.path.isfile(path) and Path(path).is_relative_to(session.workspace):
                        yield FileBlock(path=path)
                        break


async def _show(ctx: Context, session: Session, reference: FileBlock, room: int) -> str:
    files = session.get(FILES)
    path = files.resolve(session, reference.path)
    name = Path(os.path.normpath(session.workspace / reference.path))
    check_showable(ctx, session, name, path, session.workspace)
    if (file := files.open(session, path)) is None:
        raise Withheld("it does not exist")
    with file:
        if (size := size_of(file)) > MAX_TEXT_BYTES:
            raise Withheld(f"it has over {MAX_TEXT_BYTES >> 20} MiB")
        seen, lines = await inline_if_small(size, lambda: _excerpt(file, reference, room))
    session.state(Seen).setdefault(path, seen)  # a hook may yet keep this from the model
    return f"The user attached {display(session, name)}:\n{lines}"


def _excerpt(file: BinaryIO, reference: FileBlock, room: int) -> tuple[bytes, str]:
    """The file's digest, and its lines as `read` shows them."""
    if b"\0" in (data := file.read(MAX_TEXT_BYTES)):
        raise Withheld("it is not UTF-8 text")
    first, last = reference.start_line or 1, reference.end_line or len(data)
    numbered = enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace", "\n"), 1)
    lines = []
    for number, line in itertools.islice(numbered, min(first - 1, len(data)), min(last, len(data))):
        lines.append(f"{number}\t" + line.rstrip("\r\n")[:room])
        if (room := room - len(lines[-1]) - 1) <= 0:
            lines.append(f"[Cut here. Read on with offset={number}.]")
            break
    return digest(data), "\n".join(lines) or ("[No such lines.]" if data else "[It is empty.]")

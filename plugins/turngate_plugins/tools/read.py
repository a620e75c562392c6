"""The `read` tool."""

import base64
from typing import BinaryIO, Literal

from pydantic import BaseModel, Field

from turngate.api import (
    FILES,
    TOOLS,
    Context,
    ImageBlock,
    Invocation,
    Plan,
    Result,
    Tool,
    ToolError,
    current_session,
    unsaved_buffers,
)
from turngate_plugins.tools.files import MAX_TEXT_BYTES, display, inline_if_small, size_of
from turngate_plugins.tools.seen import Seen, digest

inject = [FILES]

MAX_LINES = 2000
MAX_LINE_LENGTH = 2000
MAX_CHARACTERS = 50_000
MAX_IMAGE_BYTES = 3 * 1024 * 1024 + 768 * 1024  # 5 MiB once it is base64
UNSAVED = "[This is the editor's unsaved text. Commands see the file on disk.]"
_BLOCK = 256 * 1024

MediaType = Literal["image/png", "image/jpeg", "image/gif", "image/webp"]
_SIGNATURES: dict[MediaType, tuple[bytes, ...]] = {
    "image/png": (b"\x89PNG\r\n\x1a\n",),
    "image/jpeg": (b"\xff\xd8\xff",),
    "image/gif": (b"GIF87a", b"GIF89a"),
}


class Arguments(BaseModel):
    file_path: str
    offset: int | None = Field(default=None, ge=0, description="First line, from 1")
    limit: int | None = Field(default=None, ge=1, description="Number of lines")


def apply(ctx: Context) -> None:
    async def prepare(arguments: Arguments) -> Plan:
        session, files = current_session(), ctx.get(FILES)
        path = files.resolve(session, arguments.file_path)
        name = display(session, path)

        async def run(_: Invocation) -> Result | str:
            if (file := files.open(session, path)) is None:
                raise ToolError(f"{name} does not exist.")
            is_unsaved = bool(unsaved_buffers(session, path))
            # Closing it also stops a thread that is still paging after a cancel.
            with file:
                size = size_of(file)
                seen, shown = await inline_if_small(size, lambda: _show(file, size, arguments))
            session.state(Seen)[path] = seen
            return f"{shown}\n{UNSAVED}" if is_unsaved and isinstance(shown, str) else shown

        return Plan(f"Read {name}", run, reads=(path,))

    description = "Read a text file, with line numbers, or an image."
    ctx.add(TOOLS, Tool.from_model("read", description, Arguments, prepare, overlaps=True))


def _show(file: BinaryIO, size: int, arguments: Arguments) -> tuple[bytes, Result | str]:
    """The file's digest, and what the model is shown."""
    seen = digest(file.read(size)) if size <= MAX_TEXT_BYTES else b""  # too large to edit
    file.seek(0)
    start = file.read(8192)
    file.seek(0)
    if media_type := image_type(start):
        if size > MAX_IMAGE_BYTES:
            raise ToolError(f"the image has {size:,} bytes; the limit is {MAX_IMAGE_BYTES:,}.")
        data = base64.b64encode(file.read(size)).decode()
        return seen, Result([ImageBlock(media_type=media_type, data=data)])
    if b"\0" in start:
        raise ToolError(f"{arguments.file_path} is binary, or text that is not UTF-8.")
    return seen, _page(file, arguments.offset or 1, min(arguments.limit or MAX_LINES, MAX_LINES))


def image_type(start: bytes) -> MediaType | None:
    if start[:4] == b"RIFF" and start[8:12] == b"WEBP":
        return "image/webp"
    return next((kind for kind, marks in _SIGNATURES.items() if start.startswith(marks)), None)


def _page(file: BinaryIO, first: int, limit: int) -> str:
    _skip_lines(file, first - 1)
    lines: list[str] = []
    room = MAX_CHARACTERS
    while data := file.readline(4 * MAX_LINE_LENGTH + 8):
        number = first + len(lines)
        if len(lines) == limit or room <= 0:
            lines.append(f"[More follows. Go on with offset={number}.]")
            break
        line = data.decode("utf-8-sig" if number == 1 else "utf-8", "replace")
        line = line.removesuffix("\n").removesuffix("\r")
        if len(line) > MAX_LINE_LENGTH:
            line = f"{line[:MAX_LINE_LENGTH]} [line cut]"
            _skip_lines(file, 0 if data.endswith(b"\n") else 1)
        lines.append(f"{number}\t{line}")
        room -= len(lines[-1]) + 1
    if not lines and first > 1:
        raise ToolError(f"the file has fewer than {first} lines.")
    return "\n".join(lines) or "[The file is empty.]"


def _skip_lines(file: BinaryIO, count: int) -> None:
    while count and (block := file.read(_BLOCK)):
        if (found := block.count(b"\n")) >= count:
            file.seek(file.tell() - len(block.split(b"\n", count)[-1]))
            return
        count -= found

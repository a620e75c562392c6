"""The files that hold large results: a folder a session, for its owner alone."""

import asyncio
import contextlib
import os
import shutil
import tempfile
import time
from pathlib import Path

from turngate_plugins.tools.read import MAX_LINE_LENGTH


def save(folder: Path, output: str, room: int) -> str:
    """Returns a note for the model. The folder's oldest files go, to keep it within `room`."""
    folded = _fold(output)
    data = folded.encode()
    try:
        for each in (folder.parent, folder):
            each.mkdir(mode=0o700, exist_ok=True)
        _trim(folder, room - len(data))
        descriptor, path = tempfile.mkstemp(".txt", "output-", folder)
        with open(descriptor, "wb") as file:
            file.write(data)
    except OSError as error:
        return f"[They could not be saved: {error.strerror}]\n"
    lines = folded.count("\n") + 1
    how = f", long ones folded at {MAX_LINE_LENGTH} characters" if folded != output else ""
    return f"[To see more, read or grep {path} ({lines:,} lines{how})]\n"


def _fold(text: str) -> str:
    """`read` cuts a long line, and JSON often comes as one. Short lines are passed in strides."""
    pieces, done, start = [], 0, 0
    while (limit := start + MAX_LINE_LENGTH) < len(text):
        if (end := text.rfind("\n", start, limit + 1)) >= 0:
            start = end + 1
        else:
            pieces.append(text[done:limit])
            done = start = limit
    return "\n".join([*pieces, text[done:]])


def _trim(folder: Path, room: int) -> None:
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime_ns):
        room -= entry.stat().st_size
        if room < 0:
            os.unlink(entry)


async def remove_old(root: Path, days: int) -> None:
    """The folders of sessions that have saved nothing for that long."""

    def remove() -> None:
        with contextlib.suppress(OSError):  # another daemon may be doing the same
            for folder in root.iterdir():
                if folder.stat().st_mtime < time.time() - days * 86_400:
                    shutil.rmtree(folder, ignore_errors=True)

    await asyncio.to_thread(remove)

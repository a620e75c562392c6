"""The editor's unsaved text. ACP has no open documents, so a file is asked for before each use."""

import asyncio
import itertools
import os
from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path

from acp import RequestError
from turngate.acp.editor import Editor
from turngate.acp.thread import Thread
from turngate_client.connection import Connection
from turngate_protocol.base import Json, JsonObject, Wire
from turngate_protocol.errors import TurngateError
from turngate_protocol.messages import TurnRef
from turngate_protocol.methods import SESSION_DIFF, Method

MAX_BYTES = 8 * 1024 * 1024  # no tool changes a larger file
INLINE_BYTES = 64 * 1024
MAX_DISK_STATES = 16


class ApplyEdit(Wire):
    edit: JsonObject


class Applied(Wire):
    applied: bool = False
    failure_reason: str | None = None


APPLY_EDIT = Method("daemon", "workspace/applyEdit", ApplyEdit, Applied)


@dataclass
class Document:
    thread: Thread
    path: str
    text: str = ""
    version: int = 0


async def disk_text(path: str) -> str | None:
    """None for anything but a text file of a size that tools change."""
    try:
        if not os.path.isfile(path) or (size := os.path.getsize(path)) > MAX_BYTES:
            return None
        read = Path(path).read_bytes
        return (read() if size <= INLINE_BYTES else await asyncio.to_thread(read)).decode()
    except (OSError, UnicodeDecodeError):
        return None


def _fingerprint(text: str) -> int:
    """Blind to what editors change by themselves: a BOM, line endings, a final newline."""
    plain = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return hash(plain.removesuffix("\n"))


class Unsaved:
    """A file is an open document of the daemon while the editor's text differs from the disk's."""

    def __init__(self, daemon: Connection, editor: Editor) -> None:
        self._daemon, self._editor = daemon, editor
        self._open: dict[str, Document] = {}
        self._versions = itertools.count(1)
        # What the disk has held since the editor last agreed with it. A buffer that has
        # one of these is only late to reload, and writing it back would undo our own edits.
        self._behind: dict[str, deque[int]] = defaultdict(lambda: deque(maxlen=MAX_DISK_STATES))
        daemon.serve(APPLY_EDIT, self._apply)

    async def sync(self, thread: Thread, path: str) -> str | None:
        """The result is the file's unsaved text, if it has any."""
        if not self._editor.can_read:
            return None
        uri, disk = Path(path).as_uri(), await disk_text(path)
        if disk is None and os.path.lexists(path):
            return None
        text = await self._read(thread, path)
        states, state = self._behind[uri], _fingerprint(disk or "")
        mine = state if text is None else _fingerprint(text)
        if mine == state:
            states.clear()
        elif mine not in states and uri not in self._open and await self._was(thread, path, mine):
            states.append(mine)
        if text is None or mine == state or mine in states:
            if state not in states:
                states.append(state)
            self._close(uri)
            return None
        self._tell(uri, Document(thread, path), text)
        return text

    def release(self, thread: Thread) -> None:
        """Nothing says when the user saves, so what was fetched lasts only for its turn."""
        for uri in [uri for uri, each in self._open.items() if each.thread is thread]:
            self._close(uri)

    async def _was(self, thread: Thread, path: str, state: int) -> bool:
        """Whether a file held this before the session changed it, perhaps by a command."""
        try:
            diff = await self._daemon.request(SESSION_DIFF, TurnRef(session_id=thread.id))
        except TurngateError:  # the row `checkpoints` is off
            return False
        return any(
            file.path == path and _fingerprint(file.old_text) == state for file in diff.files
        )

    async def _read(self, thread: Thread, path: str) -> str | None:
        try:
            answer = await self._editor.ask(
                "fs/read_text_file", sessionId=thread.id, path=thread.editors_name(path)
            )
        except RequestError:  # it is new, or outside the editor's project
            return None
        return text if isinstance(text := answer.get("content"), str) else None

    def _tell(self, uri: str, document: Document, text: str) -> None:
        document.text, document.version = text, next(self._versions)
        item = {"uri": uri, "version": document.version}
        if uri in self._open:
            change = {"textDocument": item, "contentChanges": [{"text": text}]}
            self._daemon.notify("textDocument/didChange", change)
        else:
            self._daemon.notify("textDocument/didOpen", {"textDocument": {**item, "text": text}})
        self._open[uri] = document

    def _close(self, uri: str) -> None:
        if self._open.pop(uri, None):
            self._daemon.notify("textDocument/didClose", {"textDocument": {"uri": uri}})

    async def _apply(self, params: ApplyEdit) -> Applied:
        [change] = params.edit["documentChanges"]
        uri, version = change["textDocument"]["uri"], change["textDocument"]["version"]
        if not self._editor.can_write:
            return Applied(failure_reason="it takes no edits; ask the user to save the file")
        if not (document := self._open.get(uri)) or document.version != version:
            return Applied(failure_reason="the text has changed; read it again")
        thread, path = document.thread, document.path
        text = _edited(document.text, *change["edits"])
        try:
            await self._editor.ask(
                "fs/write_text_file",
                sessionId=thread.id,
                path=thread.editors_name(path),
                content=text,
            )
        except RequestError as error:
            return Applied(failure_reason=str(error))
        self._tell(uri, document, text)
        await self.sync(thread, path)  # some editors save, and format as they do
        return Applied(applied=True)


def _edited(text: str, edit: Json) -> str:
    """Positions count code points, as `initialize` asked."""
    ending = "\n" if "\n" in text else "\r"
    starts = [0, *itertools.accumulate(len(line) + 1 for line in text.split(ending))]
    start, end = (
        starts[edit["range"][side]["line"]] + edit["range"][side]["character"]
        for side in ("start", "end")
    )
    return f"{text[:start]}{edit['newText']}{text[end:]}"

"""One client's open documents. LSP has no flag for unsaved work, so the disk has to tell."""

import asyncio
import contextlib
import functools
import os
import stat
from pathlib import Path
from typing import NamedTuple

from pygls.uris import to_fs_path

from turngate.server.editors.buffer_text import Text, visible_length
from turngate.server.rpc import ClientError, Rpc
from turngate.tools.buffers import Buffer
from turngate.tools.tool import ToolError
from turngate_protocol.base import Json

MAX_COMPARED_BYTES = 16 * 1024 * 1024  # as large as a file that tools may change
MAX_DISK_STATES = 16
APPLY_SECONDS = 10
ECHO_SECONDS = 1  # editors hold back `didChange` for a moment


class Fingerprint(NamedTuple):
    length: int  # negative for a file that cannot be compared with a buffer
    digest: int

    @staticmethod
    def of(text: str) -> "Fingerprint":
        """Blind to what editors change by themselves: a BOM, line endings, a final newline."""
        plain = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        return Fingerprint(visible_length(plain), hash(plain.removesuffix("\n")))


def path_of(uri: str) -> Path | None:
    name = to_fs_path(uri) if uri.startswith("file:") else None
    return Path(os.path.realpath(name)) if name else None


class Document:
    def __init__(self, uri: str, path: Path, version: int, text: str, encoding: str) -> None:
        self.uri, self.path, self.version = uri, path, version
        self._encoding = encoding
        self._text = Text(text, encoding)
        self._fingerprint: Fingerprint | None = None
        self._promised: str | None = None  # what an applied edit made, until `didChange` says so
        self._changed = asyncio.Event()
        self._disk_stamp: object = None
        # What the editor last loaded or saved, and then what the disk has held since. An editor
        # that reloads may be a few writes behind.
        self._states: list[Fingerprint] = []
        self._look_at_disk()
        if self._states[0].length < 0:
            self.saved()

    @property
    def text(self) -> str:
        return str(self._text) if self._promised is None else self._promised

    def change(self, version: int, changes: list[Json]) -> None:
        for change in changes:
            if change.get("range"):
                self._text.replace(change["range"], change["text"])
            else:
                self._text = Text(change["text"], self._encoding)
        self.version, self._fingerprint, self._promised = version, None, None
        self._changed.set()
        self._look_at_disk()
        if len(self._states) > 1:
            self._is_clean(among=self._states[1:])  # a reload must be seen before the next key

    def saved(self) -> None:
        self._states, self._disk_stamp = [Fingerprint.of(self.text)], None
        self._look_at_disk()
        if self._states[-1].length < 0:  # in another encoding, it is what was just saved
            del self._states[1:]

    def is_unsaved(self) -> bool:
        self._look_at_disk()
        return not self._is_clean(among=self._states)

    @property
    def disk_changed(self) -> bool:
        return self._states[0] != self._states[-1]

    def _is_clean(self, among: list[Fingerprint]) -> bool:
        length = self._text.visible_length
        if self._promised is None and all(state.length != length for state in among):
            return False  # without a pass over the text
        mine = self._fingerprint = self._fingerprint or Fingerprint.of(self.text)
        if mine not in among:
            return False
        while mine in self._states[1:]:
            del self._states[0]
        return True

    def _look_at_disk(self) -> None:
        try:
            status = self.path.stat()
            stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        except OSError:
            status, stamp = None, (0, 0, 0, 0)
        if stamp == self._disk_stamp:
            return
        self._disk_stamp = stamp
        state = Fingerprint(-1, hash(stamp)) if status else Fingerprint.of("")
        if status and stat.S_ISREG(status.st_mode) and status.st_size <= MAX_COMPARED_BYTES:
            with contextlib.suppress(OSError, UnicodeDecodeError):
                state = Fingerprint.of(self.path.read_bytes().decode())
        if self._states[-1:] != [state]:
            self._states.append(state)
            del self._states[1:-MAX_DISK_STATES]

    async def replace(self, rpc: Rpc, old: str, new: str) -> None:
        if self.text != old:
            raise ToolError(f"{self.path} changed while this call waited. Read it again.")
        if new == old:
            return
        change = {
            "textDocument": {"uri": self.uri, "version": self.version},
            "edits": [self._text.edit_between(old, new)],
        }
        self._changed.clear()
        await _apply(rpc, self.path, {"documentChanges": [change]})
        try:
            await asyncio.wait_for(self._changed.wait(), ECHO_SECONDS)
        except TimeoutError:
            self._promised, self._fingerprint = new, None


async def _apply(rpc: Rpc, path: Path, edit: Json) -> None:
    problem = f"{path} has unsaved changes, and the editor"
    try:
        async with asyncio.timeout(APPLY_SECONDS):
            answer = await rpc.request("workspace/applyEdit", {"label": "Turngate", "edit": edit})
    except TimeoutError:
        late = "It may yet make the change: read the file before you try again."
        raise ToolError(f"{problem} did not answer in {APPLY_SECONDS} s. {late}") from None
    except ClientError as error:
        raise ToolError(f"{problem} did not take the edit: {error}.") from error
    answer = answer if isinstance(answer, dict) else {}
    if answer.get("applied") is not True:
        reason = answer.get("failureReason") or "it gave no reason"
        raise ToolError(f"{problem} refused the edit: {reason!s:.500}.")


class Documents:
    def __init__(self, rpc: Rpc) -> None:
        self._rpc = rpc
        self.encoding = "utf-16"
        self.by_uri: dict[str, Document] = {}

    def unsaved(self, path: Path) -> list[Buffer]:
        return [
            Buffer(
                each.text, each.disk_changed, functools.partial(each.replace, self._rpc, each.text)
            )
            for each in self.by_uri.values()
            if each.path == path and each.is_unsaved()
        ]

    def unsaved_paths(self) -> set[Path]:
        return {each.path for each in self.by_uri.values() if each.is_unsaved()}

"""Editors' unsaved text, which stands in for the disk in the sessions that they cover."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from turngate.kernel.context import Slot
from turngate.sessions.session import Session
from turngate.tools.tool import ToolError


@dataclass(frozen=True)
class Buffer:
    """`replace` has the editor change the text, or raises `ToolError`."""

    text: str
    disk_changed: bool  # since the editor last loaded or saved the file
    replace: Callable[[str], Awaitable[None]]


class Editor(Protocol):
    def unsaved(self, path: Path) -> list[Buffer]:
        """The buffers of a file that hold unsaved work. Links may give a file several."""

    def unsaved_paths(self) -> set[Path]: ...


EDITORS = Slot[Editor]("editors")


def unsaved_buffers(session: Session, path: Path) -> list[Buffer]:
    """They all have the same text. A conflict raises `ToolError`."""
    buffers = [each for editor in session.hooks.items(EDITORS) for each in editor.unsaved(path)]
    if any(each.text != buffers[0].text for each in buffers):
        cause = "different unsaved changes in two editors"
    elif any(each.disk_changed for each in buffers):
        cause = "unsaved changes in the editor, and has also changed on disk"
    else:
        return buffers
    raise ToolError(f"conflict: {path} has {cause}. Ask the user to save or reload it.")


def unsaved_paths(session: Session) -> set[Path]:
    return {path for editor in session.hooks.items(EDITORS) for path in editor.unsaved_paths()}

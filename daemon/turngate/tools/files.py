"""The service through which tools reach files."""

from pathlib import Path
from typing import BinaryIO, Protocol

from turngate.kernel.context import Service
from turngate.sessions.session import Session
from turngate.tools.tool import FileChange


class Files(Protocol):
    """Its methods raise `ToolError`."""

    def resolve(self, session: Session, path: str) -> Path:
        """An absolute path with links resolved; a relative one starts at the workspace."""

    async def read(self, session: Session, path: Path) -> str | None:
        """The exact text, line endings included, or None if there is no such file."""

    def open(self, session: Session, path: Path) -> BinaryIO | None:
        """The same content as seekable bytes, for a file that may be huge or not be text."""

    async def write(self, session: Session, change: FileChange) -> None:
        """Make the change, if the file still has its old text."""


FILES = Service[Files]("files")

"""The service that knows what turns did to files, and can put them back."""

from pathlib import Path
from typing import Protocol

from turngate.kernel.context import Service
from turngate.sessions.session import Session
from turngate_protocol.hooks import Emit
from turngate_protocol.messages import DiffResult, RewindResult


class Checkpoints(Protocol):
    """The `str` that comes with a result is a checkpoint of what the restoring itself changed.

    A file with `unsaved` work in an editor is left alone, as a conflict.
    """

    async def diff(self, session: Session, turn: int | None) -> DiffResult:
        """What one turn changed, or all turns that stand."""

    async def rewind(
        self, session: Session, turn: int, dry_run: bool, unsaved: set[Path]
    ) -> tuple[RewindResult, str | None]:
        """Put back the files of `turn` and later ones."""

    async def revert(
        self, checkpoint: str, dry_run: bool, unsaved: set[Path]
    ) -> tuple[RewindResult, str | None]:
        """Put back the files of a rewind."""


CHECKPOINTS = Service[Checkpoints]("checkpoints")

# A client saved this file of the session's workspace. Its links are resolved.
FILE_SAVED = Emit("file/saved", Path)

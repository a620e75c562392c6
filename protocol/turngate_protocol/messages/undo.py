"""What turns changed, and taking it back."""

from typing import Literal

from pydantic import Field

from turngate_protocol.base import Wire
from turngate_protocol.content import FileDiff
from turngate_protocol.messages.common import SessionRef


class TurnRef(SessionRef):
    turn: int | None = Field(default=None, ge=1)


class Rewind(TurnRef):
    """Either `turn`, to take back that turn and later ones, or `undo`, to take back a rewind."""

    undo: bool = False
    dry_run: bool = False


LeftOutReason = Literal[
    "ignored",
    "too-large",
    "binary",
    "unreadable",
    "unsaved",
    "outside-workspace",
    "changed-by-others",
    "not-recorded",
]


class LeftOut(Wire):
    """A file or folder that a diff or a rewind does not cover."""

    path: str
    reason: LeftOutReason


class DiffResult(Wire):
    files: list[FileDiff]
    left_out: list[LeftOut]


class RewindResult(Wire):
    """`conflicts` were left alone: they changed since, or could not be written."""

    restored: list[str]
    conflicts: list[str]
    left_out: list[LeftOut]

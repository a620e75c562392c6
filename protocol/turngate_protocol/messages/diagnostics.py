"""An editor's errors, before and after a turn."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from turngate_protocol.base import Wire
from turngate_protocol.messages.common import (
    AbsolutePath,
    SessionRef,
)


class Diagnostic(Wire):
    """An error in an editor. `line` counts from 1."""

    line: int = Field(ge=1)
    message: str
    source: str | None = None
    code: str | int | None = None


DiagnosticsByPath = Annotated[
    dict[AbsolutePath, list[Diagnostic]], BeforeValidator(lambda value: value or {})
]


class CompareDiagnostics(SessionRef):
    """A path is in `before`, if only with an empty list, when its errors were known then."""

    before: DiagnosticsByPath
    after: DiagnosticsByPath


class IntroducedError(Wire):
    path: str
    line: int
    message: str
    source: str | None = None


class IntroducedErrors(Wire):
    """`message` is for a `continue` answer. Without one, the turn should be left to end."""

    introduced: list[IntroducedError]
    message: str | None = None

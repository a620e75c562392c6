"""What the messages of several subjects share."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from turngate_protocol.base import Wire

Preset = Literal["read-only", "ask", "workspace-write", "full-access"]
Unattended = Literal["deny", "wait"]
AbsolutePath = Annotated[str, StringConstraints(pattern=r"^/[^\x00]*$")]
Seq = Annotated[int, Field(ge=-1, lt=2**53)]
TimeoutMs = Annotated[int, Field(gt=0, lt=2**31)]


class Empty(Wire):
    pass


class SessionRef(Wire):
    session_id: str


class MaybeSession(Wire):
    session_id: str | None = None


class Keyed(Wire):
    key: str

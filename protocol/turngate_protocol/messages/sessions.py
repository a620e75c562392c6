"""Making, finding, reading and changing sessions."""

from pydantic import Field

from turngate_protocol.base import JsonObject, Wire
from turngate_protocol.events import Event
from turngate_protocol.messages.common import AbsolutePath, Preset, Seq, SessionRef, Unattended
from turngate_protocol.payloads import Status


class SessionRow(SessionRef):
    """Times are in milliseconds since 1970."""

    title: str
    cwd: str
    status: Status
    created_at: int
    updated_at: int
    parent_session_id: str | None = None


class SessionInfo(SessionRow):
    """`model` is absent while none is set; `notices` are for the user."""

    last_seq: int
    model: str | None = None
    permissions: Preset | None = None
    notices: list[str] = Field(default_factory=list)


class NewSession(Wire):
    """`patch` is one more layer of configuration: a list of changes, or the path of a file."""

    cwd: AbsolutePath
    model: str | None = None
    permissions: Preset | None = None
    patch: list[JsonObject] | AbsolutePath | None = None
    unattended: Unattended | None = None


class AttachSession(SessionRef):
    after_seq: Seq | None = None


class ReadEvents(SessionRef):
    """With `beforeSeq` and no `afterSeq`, the page is the last one before it."""

    after_seq: Seq | None = None
    before_seq: Seq | None = None
    limit: int = Field(default=1000, gt=0)


class EventPage(Wire):
    events: list[Event]
    more: bool


class ReadImage(SessionRef):
    hash: str


class ImageData(Wire):
    data: str


class ListSessions(Wire):
    cwd: AbsolutePath | None = None
    query: str | None = Field(default=None, max_length=1000)
    cursor: str | None = Field(default=None, pattern=r"^\d{1,18}:\d{1,18}$")
    limit: int = Field(default=50, gt=0, le=1000)


class SessionPage(Wire):
    sessions: list[SessionRow]
    cursor: str | None = None


class Compact(SessionRef):
    """`instructions` say what the summary should keep."""

    instructions: str | None = Field(default=None, max_length=10_000)


class CompactResult(Wire):
    """`compacted` is false if nothing was said since the last summary."""

    compacted: bool


class UpdateSession(SessionRef):
    """`overlay` is a list of changes after the session's `patch`. It is never stored."""

    overlay: list[JsonObject] | None = None
    title: str | None = None
    model: str | None = None
    permissions: Preset | None = None
    unattended: Unattended | None = None


class EventNotice(SessionRef):
    event: Event

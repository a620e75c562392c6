"""The params and results of the methods in `methods.py`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from turngate_protocol.base import JsonObject, Wire
from turngate_protocol.content import Chunk, Content, FileDiff, ToolSpec, Usage
from turngate_protocol.events import Event, Reason
from turngate_protocol.payloads import Status, ToolCall

PROTOCOL_VERSION = 1

Preset = Literal["read-only", "ask", "workspace-write", "full-access"]
Unattended = Literal["deny", "wait"]
AbsolutePath = Annotated[str, StringConstraints(pattern=r"^/[^\x00]*$")]
Seq = Annotated[int, Field(ge=-1, lt=2**53)]
TimeoutMs = Annotated[int, Field(gt=0, lt=2**31)]


class Empty(Wire):
    pass


class ClientInfo(Wire):
    name: str = "client"


class WorkspaceFolder(Wire):
    uri: str


class ClientCapability(Wire):
    """What a client puts in `capabilities.experimental.turngate`."""

    approvals: bool = False
    questions: bool | None = None  # as `approvals`, unless it is given
    cover_workspace: bool = False


class InitializeParams(Wire):
    """The part of LSP's params that Turngate reads."""

    capabilities: JsonObject
    client_info: ClientInfo | None = None
    root_uri: str | None = None
    workspace_folders: list[WorkspaceFolder] | None = None


class InitializeResult(Wire):
    capabilities: JsonObject
    server_info: JsonObject


class SessionRef(Wire):
    session_id: str


class MaybeSession(Wire):
    session_id: str | None = None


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


class Input(SessionRef):
    input: Content


class StartTurn(Input):
    """`tag` comes back in the turn's first event, which tells a `turn/run` its turn's number."""

    output_schema: JsonObject | None = None
    tag: str | None = Field(default=None, max_length=100)


class Steer(Input):
    turn: int | None = None


class TurnNumber(Wire):
    turn: int


class DeniedCall(ToolCall):
    """`unattended` marks a denial for want of an approver; `rule` would allow that call."""

    reason: str
    unattended: bool = False
    rule: str | None = None


class TurnResult(TurnNumber):
    reason: Reason
    text: str
    usage: Usage
    denied: list[DeniedCall]
    output: Any = None


class RegisterHook(MaybeSession):
    id: str = Field(min_length=1)
    event: str
    tools: list[str] | None = Field(default=None, min_length=1)  # none would make a dead gate
    prepend: bool = False
    timeout_ms: TimeoutMs = 60_000
    on_failure: Literal["block", "skip"] = "block"
    subagents: bool | None = None


class HookRef(Wire):
    id: str


class HookRow(Wire):
    """`owner` is a plugin row's id or a client's name."""

    id: str
    event: str
    owner: str
    remote: bool
    tools: list[str] | None = None
    on_failure: Literal["block", "skip"]


class HookList(Wire):
    hooks: list[HookRow]


class Keyed(Wire):
    key: str


class HookNext(Keyed):
    payload: JsonObject | None = None


class HookChunks(Keyed):
    chunks: list[Chunk]


class HookNotice(SessionRef):
    id: str
    event: str
    parent_session_id: str | None = None
    payload: JsonObject


class HookInvocation(Keyed, HookNotice):
    pass


class RegisterTool(ToolSpec, MaybeSession):
    timeout_ms: TimeoutMs = 60_000
    reads_argument: str | None = None  # the tool only reads the file that this argument names


class ToolRef(MaybeSession):
    name: str


class ToolInvocation(Keyed, SessionRef):
    call: ToolCall


class ToolReply(Wire):
    content: Content
    is_error: bool = False


class ToolOutput(SessionRef):
    call_id: str
    text: str


class ModelRow(Wire):
    """`id` is `PROVIDER/MODEL`; `available` says that its key or server is set."""

    id: str
    context_window: int
    available: bool


class ModelList(Wire):
    """`keyVariables` names the variables to keep from any command that a client runs."""

    models: list[ModelRow]
    key_variables: list[str]


class PluginRow(Wire):
    id: str
    name: str
    state: Literal["active", "pending", "failed", "disabled"]
    layer: str
    message: str | None = None


class PluginList(Wire):
    plugins: list[PluginRow]


class Workspace(Wire):
    cwd: AbsolutePath


class TrustStatus(Wire):
    """`files` maps paths to their text. A workspace with no configuration is trusted."""

    trusted: bool
    digest: str
    files: dict[str, str]


class GrantTrust(Workspace):
    digest: str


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


class EventNotice(SessionRef):
    event: Event


class ApprovalRequest(Keyed, SessionRef):
    call: ToolCall
    title: str
    reason: str
    diff: FileDiff | None = None
    rule: str | None = None


class Approval(Wire):
    decision: Literal["allow", "deny"]
    remember: Literal["session", "workspace"] | None = None
    arguments: JsonObject | None = None
    new_text: str | None = None
    message: str | None = None


class QuestionRequest(Keyed, SessionRef):
    question: str
    options: list[str]


class QuestionReply(Wire):
    """Any text, not only an option. With no `answer`, the user dismissed the question."""

    answer: str | None = None


class Withdrawal(Keyed):
    outcome: str | None = None

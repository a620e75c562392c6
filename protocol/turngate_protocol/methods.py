"""The table of methods. The server, the clients and the schema all come from it."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from turngate_protocol import messages as m
from turngate_protocol.base import Wire

P = TypeVar("P", bound=Wire)
R = TypeVar("R")


@dataclass(frozen=True)
class Method(Generic[P, R]):
    """A `result` of `None` makes it a notification; `dict` is a hook's answer."""

    sender: Literal["client", "daemon"]
    name: str
    params: type[P]
    result: type[R] | None


METHODS: dict[str, Method[Any, Any]] = {}


def _client(name: str, params: type[P], result: type[R] | None) -> Method[P, R]:
    return METHODS.setdefault(name, Method("client", name, params, result))


def _daemon(name: str, params: type[P], result: type[R] | None) -> Method[P, R]:
    return METHODS.setdefault(name, Method("daemon", name, params, result))


INITIALIZE = _client("initialize", m.InitializeParams, m.InitializeResult)

SESSION_NEW = _client("session/new", m.NewSession, m.SessionInfo)
SESSION_ATTACH = _client("session/attach", m.AttachSession, m.SessionInfo)
SESSION_DETACH = _client("session/detach", m.SessionRef, m.Empty)
SESSION_EVENTS = _client("session/events", m.ReadEvents, m.EventPage)
SESSION_IMAGE = _client("session/image", m.ReadImage, m.ImageData)
SESSION_LIST = _client("session/list", m.ListSessions, m.SessionPage)
SESSION_FORK = _client("session/fork", m.TurnRef, m.SessionInfo)
SESSION_DIFF = _client("session/diff", m.TurnRef, m.DiffResult)
SESSION_REWIND = _client("session/rewind", m.Rewind, m.RewindResult)
SESSION_COMPACT = _client("session/compact", m.Compact, m.CompactResult)
SESSION_UPDATE = _client("session/update", m.UpdateSession, m.SessionInfo)
SESSION_INJECT = _client("session/inject", m.Input, m.Empty)
SESSION_DELETE = _client("session/delete", m.SessionRef, m.Empty)

TURN_START = _client("turn/start", m.StartTurn, m.TurnNumber)
TURN_RUN = _client("turn/run", m.StartTurn, m.TurnResult)
TURN_STEER = _client("turn/steer", m.Steer, m.TurnNumber)
TURN_CANCEL = _client("turn/cancel", m.TurnRef, m.Empty)

HOOK_REGISTER = _client("hook/register", m.RegisterHook, m.Empty)
HOOK_UNREGISTER = _client("hook/unregister", m.HookRef, m.Empty)
HOOK_LIST = _client("hook/list", m.MaybeSession, m.HookList)
HOOK_NEXT = _client("hook/next", m.HookNext, dict)
HOOK_CHUNKS: Method[m.HookChunks, None] = _client("hook/chunks", m.HookChunks, None)

TOOL_REGISTER = _client("tool/register", m.RegisterTool, m.Empty)
TOOL_UNREGISTER = _client("tool/unregister", m.ToolRef, m.Empty)
MODEL_LIST = _client("model/list", m.MaybeSession, m.ModelList)
PLUGIN_LIST = _client("plugin/list", m.MaybeSession, m.PluginList)
TRUST_STATUS = _client("trust/status", m.Workspace, m.TrustStatus)
TRUST_GRANT = _client("trust/grant", m.GrantTrust, m.Empty)
DIAGNOSTICS_INTRODUCED = _client("diagnostics/introduced", m.CompareDiagnostics, m.IntroducedErrors)

SESSION_EVENT: Method[m.EventNotice, None] = _daemon("session/event", m.EventNotice, None)
SESSION_CHANGED: Method[m.SessionRow, None] = _daemon("session/changed", m.SessionRow, None)
TOOL_OUTPUT: Method[m.ToolOutput, None] = _daemon("tool/output", m.ToolOutput, None)
HOOK_NOTIFY: Method[m.HookNotice, None] = _daemon("hook/notify", m.HookNotice, None)
REQUEST_WITHDRAW: Method[m.Withdrawal, None] = _daemon("request/withdraw", m.Withdrawal, None)
APPROVAL_REQUEST = _daemon("approval/request", m.ApprovalRequest, m.Approval)
QUESTION_REQUEST = _daemon("question/request", m.QuestionRequest, m.QuestionReply)
HOOK_INVOKE = _daemon("hook/invoke", m.HookInvocation, dict)
TOOL_INVOKE = _daemon("tool/invoke", m.ToolInvocation, m.ToolReply)

# For the reference in docs/protocol.md, which `make generate` writes. Every method needs one.
SUMMARIES = {
    "initialize": "LSP's. It must come first",
    "session/new": "The caller is attached. `patch` is a list of changes, or a file's path",
    "session/attach": "With `afterSeq` (-1 for all), later events come first, then live ones,"
    " with no gap or repeat",
    "session/detach": "Its events stop",
    "session/events": "A page of the log. With only `beforeSeq`, the last page before it",
    "session/image": "In base64. Events carry an image's hash, not its data",
    "session/list": "Newest first, without subagents. Each row is as in `session/changed`",
    "session/fork": "A copy, up to the end of `turn`",
    "session/diff": "`files` are `{path, oldText, newText, status}`. It also works in mid-turn."
    " See [Undo](undo.md)",
    "session/rewind": "Give `turn` or `undo: true`. Takes back `turn` and later ones, files and"
    " history; `undo` takes back a rewind",
    "session/compact": "The caller is attached. Busy during a turn; `$/cancelRequest` or"
    " `turn/cancel` stops it. See [Long sessions](long-sessions.md)",
    "session/update": "Changes what is given. `overlay` is a list of changes after `patch`. It is "
    "never stored, so it may hold secrets, and lasts while the session is loaded",
    "session/inject": "The model sees it at its next step; it starts none",
    "session/delete": "Removes it from the store",
    "turn/start": "Answers at once; the turn queues behind a running one",
    "turn/run": "The same, but answers after its `turn/end`",
    "turn/steer": "The input gets a step. If the turn is cut short first, it opens the next one",
    "turn/cancel": "That turn, or all, end `aborted`. `$/cancelRequest` on a `turn/run` does the"
    " same",
    "hook/register": "See [Hooks](#hooks)",
    "hook/unregister": "Removes a hook of this client",
    "hook/list": "In the order they run",
    "hook/next": "Runs the layers further in, and gives their answer",
    "hook/chunks": "Part of the reply of an `llm/stream` handler that stands in for the model",
    "tool/register": "It is offered from the next turn. With `readsArgument`, a call is judged as"
    " a read of the path in that argument, which arrives resolved",
    "tool/unregister": "Removes a tool of this client",
    "model/list": "`keyVariables` are to be kept from any command that a client runs",
    "plugin/list": "The rows of the configuration, and their states",
    "trust/status": "The workspace's configuration: `files` maps paths to their text",
    "trust/grant": "Trusts the content that had this `digest`",
    "diagnostics/introduced": "`introduced` is a list of `{path, line, message, source?}`."
    " See [New errors](#new-errors)",
    "session/event": "If attached. `event` is `{seq, time, type, data}`",
    "session/changed": "If covering. A row as in `session/list`",
    "tool/output": "If attached. Live, not logged",
    "hook/notify": "A hook event of the mode `emit`",
    "request/withdraw": "That request needs no answer now. `$/cancelRequest` is sent too",
    "approval/request": "A call waits for a person. `decision` is `allow` or `deny`; `remember`"
    " is `session` or `workspace`",
    "question/request": "`answer` is any text. With none, the user dismissed the question",
    "hook/invoke": "The payload and the answer depend on `event`. See [Hooks](#hooks)",
    "tool/invoke": "The model called a tool of this client",
}

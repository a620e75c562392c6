"""The client: one connection, with its sessions, hooks, tools and approver."""

import contextlib
import inspect
import os
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, Self, TypedDict, TypeVar, Unpack, overload

from turngate_client.connection import Connection, Pending
from turngate_client.hooks import (
    SESSION_ID,
    Around,
    AroundStream,
    Handler,
    HookOptions,
    Hooks,
    Listener,
    Observer,
    settled,
)
from turngate_client.process import StrPath, child_daemon, find_program
from turngate_client.session import Session
from turngate_client.tools import FunctionTool, ToolOptions
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.base import Json, Wire
from turngate_protocol.hooks import Emit, Hook, Parallel, Serial, Stream, Waterfall

P = TypeVar("P")
A = TypeVar("A")
W = TypeVar("W", bound=Wire)
F = TypeVar("F", bound=Callable[..., Any])

Approver = Callable[[m.ApprovalRequest], Awaitable[m.Approval | bool] | m.Approval | bool]
Answerer = Callable[[m.QuestionRequest], Awaitable[str | None] | str | None]


class ClientOptions(TypedDict, total=False):
    name: str  # how the log names this client
    approve: Approver | None
    answer: Answerer | None  # for the model's questions


class Client:
    """Made by `async with Client.start(...)` or `Client.connect(...)`."""

    def __init__(self, connection: Connection, cwd: StrPath | None = None) -> None:
        self._connection = connection
        self._cwd = os.path.abspath(cwd or ".")
        self._hooks = Hooks(connection)
        self._tools: dict[str, FunctionTool] = {}
        self._registrations: list[Pending[m.Empty]] = []
        self._refusal_raised = False
        connection.serve(methods.TOOL_INVOKE, self._call_tool)

    @classmethod
    @contextlib.asynccontextmanager
    async def start(
        cls,
        *flags: StrPath,
        shared: bool = False,
        command: str = "serve",
        program: StrPath | None = None,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        **options: Unpack[ClientOptions],
    ) -> AsyncIterator[Self]:
        """Run `turngate serve FLAGS` for as long as the block lasts.

        With `shared`, join the user's shared daemon, which is started if there is none, and stays.
        """
        argv = [program or find_program(), "attach" if shared else command, *flags]
        async with child_daemon(argv, cwd, env) as link, cls._open(link, cwd, options) as client:
            yield client

    @classmethod
    @contextlib.asynccontextmanager
    async def connect(
        cls, reader: StreamReader, writer: StreamWriter, **options: Unpack[ClientOptions]
    ) -> AsyncIterator[Self]:
        """Talk to a daemon over streams, which the caller closes after the block."""
        async with cls._open(Connection(reader, writer), None, options) as client:
            yield client

    @classmethod
    @contextlib.asynccontextmanager
    async def _open(
        cls, connection: Connection, cwd: StrPath | None, options: ClientOptions
    ) -> AsyncIterator[Self]:
        async with contextlib.aclosing(connection):
            _check_options(options, ClientOptions)
            client = cls(connection, cwd)
            await client._initialize(**options)
            yield client
            if not client._refusal_raised:
                await client.ready()

    async def _initialize(
        self, name: str = "python", approve: Approver | None = None, answer: Answerer | None = None
    ) -> None:
        if approve:
            self._connection.serve(methods.APPROVAL_REQUEST, lambda asked: _ask(approve, asked))
        if answer:
            self._connection.serve(methods.QUESTION_REQUEST, lambda asked: _reply(answer, asked))
        capability = m.ClientCapability(approvals=bool(approve), questions=bool(answer))
        params = m.InitializeParams(
            capabilities={"experimental": {"turngate": capability.to_wire()}},
            client_info=m.ClientInfo(name=name),
        )
        await self.request(methods.INITIALIZE, params)
        self._connection.notify("initialized", {})

    async def request(self, method: methods.Method[W, A], params: W) -> A:
        """Any request of `turngate_protocol.methods`."""
        if method in (methods.TURN_START, methods.TURN_RUN):
            await self.ready()
        return await self._connection.request(method, params)

    def listen(
        self, method: methods.Method[W, None], listener: Callable[[W], object]
    ) -> Callable[[], None]:
        """Call a plain function with each such notification, in order. The result stops that."""
        return self._connection.listen(method, listener)

    async def new_session(
        self,
        cwd: StrPath | None = None,
        *,
        model: str | None = None,
        permissions: m.Preset | None = None,
        patch: list[Json] | StrPath | None = None,
        unattended: m.Unattended | None = None,
    ) -> Session:
        """A session in `cwd`, or else in the directory where the daemon was started."""
        params = m.NewSession(
            cwd=os.path.abspath(cwd or self._cwd),
            model=model,
            permissions=permissions,
            patch=patch if patch is None or isinstance(patch, list) else os.path.abspath(patch),
            unattended=unattended,
        )
        info = await self.request(methods.SESSION_NEW, params)
        return Session(self._connection, info, self.ready)

    async def attach(self, session_id: str) -> Session:
        info = await self.request(methods.SESSION_ATTACH, m.AttachSession(session_id=session_id))
        return Session(self._connection, info, self.ready)

    async def sessions(
        self, cwd: StrPath | None = None, query: str | None = None
    ) -> AsyncIterator[m.SessionRow]:
        """The stored sessions, newest first."""
        params = m.ListSessions(cwd=os.path.abspath(cwd) if cwd else None, query=query)
        while True:
            page = await self.request(methods.SESSION_LIST, params)
            for row in page.sessions:
                yield row
            if page.cursor is None:
                return
            params = params.replace(cursor=page.cursor)

    @overload
    def hook(
        self, hook: Waterfall[P, A], **options: Unpack[HookOptions]
    ) -> Callable[[Around[P, A]], Around[P, A]]: ...
    @overload
    def hook(
        self, hook: Stream[P, A], **options: Unpack[HookOptions]
    ) -> Callable[[AroundStream[P, A]], AroundStream[P, A]]: ...
    @overload
    def hook(
        self, hook: Parallel[P, A] | Serial[P, A], **options: Unpack[HookOptions]
    ) -> Callable[[Listener[P, A]], Listener[P, A]]: ...
    @overload
    def hook(
        self, hook: Emit[P], **options: Unpack[HookOptions]
    ) -> Callable[[Observer[P]], Observer[P]]: ...
    def hook(self, hook: Hook[Any, Any], **options: Unpack[HookOptions]) -> Callable[[Any], Any]:
        """A decorator that puts a function in the agent's loop."""
        if not isinstance(hook, Hook):
            raise TypeError(f"client.hook takes a key such as PRE_EXECUTE, not {hook!r}")
        _check_options(options, HookOptions)

        def register(function: F) -> F:
            defaults = {"id": self._hooks.free_id(function), "event": hook.name}
            params = m.RegisterHook.model_validate({**defaults, **options})
            if params.id in self._hooks.handlers:
                raise ValueError(f"this client already has a hook '{params.id}'")
            self._registrations.append(self._connection.send(methods.HOOK_REGISTER, params))
            self._hooks.handlers[params.id] = Handler(hook, function)
            return function

        return register

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
        """A decorator that offers a function to the model, described by its docstring."""
        _check_options(options, ToolOptions)

        def register(function: F) -> F:
            tool = FunctionTool(function)
            defaults = {"name": function.__name__, "description": inspect.getdoc(function) or ""}
            fields = {**defaults, **options, "input_schema": tool.schema()}
            params = m.RegisterTool.model_validate(fields)
            if params.name in self._tools:
                raise ValueError(f"this client already has a tool '{params.name}'")
            self._registrations.append(self._connection.send(methods.TOOL_REGISTER, params))
            self._tools[params.name] = tool
            return function

        return register(function) if function else register

    async def ready(self) -> None:
        """Wait until every hook and tool is in force. A refusal is raised, now and ever after."""
        try:
            for registration in self._registrations:
                await registration.result()
        except Exception:
            self._refusal_raised = True
            raise

    async def _call_tool(self, invocation: m.ToolInvocation) -> m.ToolReply:
        SESSION_ID.set(invocation.session_id)
        return await self._tools[invocation.call.name].call(invocation.call.arguments)


async def _ask(approve: Approver, request: m.ApprovalRequest) -> m.Approval:
    answer = await settled(approve(request))
    if isinstance(answer, bool):
        return m.Approval(decision="allow" if answer else "deny")
    if not isinstance(answer, m.Approval):
        raise TypeError(f"`approve` gave {answer!r:.80}, not True, False or an Approval")
    return answer


async def _reply(answer: Answerer, request: m.QuestionRequest) -> m.QuestionReply:
    return m.QuestionReply(answer=await settled(answer(request)))


def _check_options(given: Mapping[str, object], known: type) -> None:
    # The wire ignores unknown fields, so a misspelt option would silently do nothing.
    if unknown := given.keys() - known.__annotations__.keys():
        raise TypeError(f"no option {min(unknown)}; there are: {', '.join(known.__annotations__)}")

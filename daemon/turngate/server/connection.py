"""A connection is a plugin: its hooks, tools and approver are effects, and leaving unloads them."""

import asyncio
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import orjson
from pydantic import ValidationError

from turngate.agent.agent import Agent
from turngate.kernel.context import Context, Undo
from turngate.kernel.launch import Launch
from turngate.server import routes
from turngate.server.channel import Channel
from turngate.server.editors.documents import Documents
from turngate.server.rpc import ClientError, Rpc
from turngate.sessions import records
from turngate.sessions.records import Record
from turngate.sessions.session import CHANGED, Session, current_session
from turngate.tools.buffers import EDITORS
from turngate.tools.invocation import LIVE_OUTPUT
from turngate_protocol import methods
from turngate_protocol.base import Wire
from turngate_protocol.messages import Keyed, SessionRow, ToolOutput, Withdrawal
from turngate_protocol.methods import Method

if TYPE_CHECKING:
    from turngate.server.daemon import Daemon
    from turngate.server.editors.window import Window
    from turngate.server.hook_exchange import Exchange
    from turngate.server.remote_hooks import RemoteHook

K = TypeVar("K", bound=Keyed)
R = TypeVar("R", bound=Wire)

CLIENT_RANK = 1_000_000  # after every plugin row
LIVE_OUTPUT_BACKLOG = 1024 * 1024  # a client this far behind is spared live output
REPLAY_PAGE = 1000


class Connection:
    def __init__(self, daemon: "Daemon", channel: Channel, launch: Launch) -> None:
        self.daemon, self.channel, self.launch = daemon, channel, launch
        self.rpc = Rpc(
            channel,
            functools.partial(routes.request_handler, self),
            functools.partial(routes.take_notification, self),
        )
        self.ctx = Context("client", daemon.root.registry, CLIENT_RANK, self.covers)
        self.phase: Literal["new", "running", "shut down"] = "new"
        self.exit_status = 0
        self.covers_workspace = False
        self.folders: list[Path] = []
        self.covered_folders: list[Path] = []
        self.takes_action_literals = False
        self.window: Window | None = None  # of a client without our capability
        self.action_sessions: set[str] = set()  # of its code actions: it hears only LSP of them
        self.hooks: dict[str, RemoteHook] = {}
        self.tools: dict[tuple[str, str | None], Undo] = {}
        self.exchanges: dict[str, Exchange] = {}
        self._attached: dict[str, Undo] = {}
        self.documents = Documents(self.rpc)
        self.ctx.add(EDITORS, self.documents)
        self.ctx.listen(CHANGED, self._session_changed, name="")
        self.ctx.listen(LIVE_OUTPUT, self._show_output, name="")

    @property
    def is_open(self) -> bool:
        return not self.channel.ended.is_set()

    def covers(self, session: Session) -> bool:
        return session.id in self._attached or any(
            session.workspace.is_relative_to(folder) for folder in self.covered_folders
        )

    def is_attached(self, session: Session) -> bool:
        return session.id in self._attached

    async def attach(self, agent: Agent, after_seq: int | None = None) -> None:
        """Cover the session at once, send the stored events after `after_seq`, then live ones."""
        session = agent.session
        if not self.is_open or (self.is_attached(session) and after_seq is None):
            return
        send = self._event_sender(session)

        def stop() -> None:
            session.watchers.discard(send)
            if self._attached.get(session.id) is undo:
                del self._attached[session.id]
            self.daemon.agents.release(agent, send)

        agent.holders.add(send)
        earlier = self._attached.get(session.id)
        undo = self._attached[session.id] = session.ctx.defer(stop)
        if earlier:
            earlier()
        try:
            while after_seq is not None and after_seq < session.published_seq and self.is_open:
                until = session.published_seq + 1
                page, _ = await session.store.database.run(
                    records.page, session.listing.key, after_seq, until, REPLAY_PAGE
                )
                if not page or self._attached.get(session.id) is not undo:
                    break
                for record in page:
                    send(record)
                after_seq = page[-1].seq
                await self.channel.drain()
        except BaseException:
            undo()
            raise
        if self._attached.get(session.id) is undo:
            session.watchers.add(send)
            self.daemon.coverage_grew(session)

    def detach(self, session_id: str) -> None:
        if undo := self._attached.get(session_id):
            if agent := self.daemon.agents.loaded.get(session_id):
                agent.session.client_arrived()  # to withdraw what this client was asked
            undo()

    def keep_gates(self) -> None:
        """Before it covers less: the turns that began under its gates keep them."""
        for hook in self.hooks.values():
            hook.keep_for_open_turns()

    def _event_sender(self, session: Session) -> Callable[[Record], None]:
        if session.id in self.action_sessions:
            return lambda _: None
        head = b'{"jsonrpc":"2.0","method":"session/event","params":{"sessionId":%b,"event":'
        head %= orjson.dumps(session.id)
        return lambda record: self.channel.send(head + record.encode() + b"}}")

    def _session_changed(self, row: SessionRow) -> None:
        if self.action_sessions.isdisjoint((row.session_id, row.parent_session_id)):
            self.rpc.tell(methods.SESSION_CHANGED, row)

    def _show_output(self, output: ToolOutput) -> None:
        session = current_session()
        if (
            session.id not in self.action_sessions
            and self.is_attached(session)
            and self.channel.backlog < LIVE_OUTPUT_BACKLOG
        ):
            self.rpc.tell(methods.TOOL_OUTPUT, output)

    async def ask(self, method: Method[K, R], params: K) -> R:
        """Raises `ClientError` or `ValidationError`. A cancelled request is withdrawn."""
        assert method.result
        try:
            return method.result.model_validate(await self.rpc.request(method.name, params))
        except asyncio.CancelledError as cancellation:
            self.withdraw(params.key, str(cancellation) or "cancelled")
            raise

    def responder(self, method: Method[K, R]) -> Callable[[K], Any]:
        """For questions to many clients, where an error or a malformed answer abstains."""

        async def respond(params: K) -> R | None:
            try:
                return await self.ask(method, params)
            except (ClientError, ValidationError):
                return None

        return respond

    def withdraw(self, key: str, outcome: str) -> None:
        self.rpc.tell(methods.REQUEST_WITHDRAW, Withdrawal(key=key, outcome=outcome))

    async def leave(self) -> None:
        for hook in self.hooks.values():
            hook.lose()
        await self.ctx.unload()
        self.rpc.disconnect()
        for session_id in list(self._attached):
            self.detach(session_id)

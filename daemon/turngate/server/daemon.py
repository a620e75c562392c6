"""The root of one process: the store, the plugin trees, the sessions and the connections."""

import asyncio
import contextlib
from collections.abc import Iterator
from pathlib import Path

from turngate.agent.agents import AGENTS, LOADED, Agents
from turngate.kernel.context import Context, Registry
from turngate.kernel.launch import Home, Launch
from turngate.kernel.profiles import SessionPatch
from turngate.kernel.tree import Tree, Trees
from turngate.server import handlers  # noqa: F401 - importing them fills the routes
from turngate.server.channel import Channel
from turngate.server.connection import Connection
from turngate.server.handshake import FAREWELL
from turngate.sessions.session import Session
from turngate.sessions.store import Store
from turngate.tools.people import APPROVERS

PARTING_SECONDS = 2  # for a client that has stopped writing to get its last answers


class Daemon:
    def __init__(self, home: Home, shared: bool = False) -> None:
        self.home, self.shared = home, shared
        self.root = Context("daemon", Registry())
        self.store = Store(home.state)
        self.trees = Trees(home)
        self.agents = Agents(self.store, self.trees, self.root.registry)
        self.connections: set[Connection] = set()
        self._dismissing = False
        self.root.provide(AGENTS, self.agents)
        self.root.listen(LOADED, self.coverage_grew)

    def connect(self, channel: Channel, launch: Launch) -> Connection:
        client = Connection(self, channel, launch)
        self.connections.add(client)
        return client

    async def serve(self, client: Connection) -> None:
        """Until the client leaves. A private daemon's turns end with it."""
        try:
            await client.channel.ended.wait()
            if not self.shared:
                await self._abort_turns(client)
            await client.leave()
            await client.rpc.finish_requests(PARTING_SECONDS)
            in_good_order = self.shared and not self._dismissing
            farewell = FAREWELL + b"%d" % client.exit_status if in_good_order else b""
            await client.channel.close(PARTING_SECONDS, farewell)
        finally:
            self.connections.discard(client)

    async def dismiss_clients(self) -> None:
        """They first see their turns end."""
        self._dismissing = True
        await self._abort_turns()
        for client in self.connections:
            client.channel.ended.set()

    async def _abort_turns(self, client: Connection | None = None) -> None:
        """Those that one client started, or all."""
        results = []
        for agent in self.agents.loaded.values():
            for turn in [turn for turn in agent.turns if not client or turn.starter is client.ctx]:
                agent.cancel(turn.number)
                results.append(turn.result)
        if results:
            await asyncio.wait(results)
            await self.store.writer.settle()

    @contextlib.contextmanager
    def tree(self, launch: Launch, workspace: Path, *patches: SessionPatch) -> Iterator[Tree]:
        tree = self.trees.hold(launch, workspace, *patches)
        try:
            yield tree
        finally:
            self.trees.release(tree)

    def coverage_grew(self, session: Session | None = None) -> None:
        """Wake whatever waits for an approver or a lost hook, in one session or in all."""
        for each in [session] if session else [a.session for a in self.agents.loaded.values()]:
            if self.shared and each.hooks.entries(APPROVERS):
                each.top.expects_approver = True
            each.client_arrived()

    async def close(self) -> None:
        await self.agents.close()
        await self.trees.close()
        await self.store.close()

"""The sessions that this process has loaded. One leaves memory when nobody holds it."""

import asyncio
import contextlib
import shutil
import sqlite3
from collections.abc import AsyncIterator, Coroutine, Iterator
from typing import Any

from turngate.agent.agent import Agent
from turngate.kernel.context import Registry, Service
from turngate.kernel.tree import Trees
from turngate.sessions import catalog, records
from turngate.sessions.catalog import Listing
from turngate.sessions.recovery import recover
from turngate.sessions.session import Session
from turngate.sessions.store import Store
from turngate_protocol.errors import TurngateError
from turngate_protocol.events import EventData
from turngate_protocol.hooks import Emit

FORGET_HISTORY_SECONDS = 300

LOADED = Emit("session/loaded", Session)


class Agents:
    def __init__(self, store: Store, trees: Trees, root: Registry) -> None:
        self.loaded: dict[str, Agent] = {}
        self._store, self._trees, self._root = store, trees, root
        self._moving: dict[str, asyncio.Task[None]] = {}  # being loaded or unloaded
        self._timers: dict[str, asyncio.TimerHandle] = {}

    @contextlib.asynccontextmanager
    async def create(self, listing: Listing, parent: Session | None = None) -> AsyncIterator[Agent]:
        await self._store.database.run(catalog.insert, listing)
        self._store.lock(listing)
        agent = self._add(listing, -1, parent)
        with self._holding(agent):
            yield agent

    @contextlib.asynccontextmanager
    async def open(self, session_id: str) -> AsyncIterator[Agent]:
        """Keeps the session loaded for the length of the block."""
        while (agent := self.loaded.get(session_id)) is None:
            move = self._moving.get(session_id) or self._move(session_id, self._load(session_id))
            try:
                await asyncio.shield(move)
            except asyncio.CancelledError:
                move.add_done_callback(lambda _: self._unload_if_unused(session_id))
                raise
        with self._holding(agent):
            yield agent

    @contextlib.contextmanager
    def _holding(self, agent: Agent) -> Iterator[None]:
        agent.holders.add(holder := object())
        try:
            yield
        finally:
            self.release(agent, holder)

    def release(self, agent: Agent, holder: object) -> None:
        agent.holders.discard(holder)
        self._unload_if_unused(agent.session.id)

    async def settled(self, session_id: str) -> None:
        if move := self._moving.get(session_id):
            await asyncio.wait([move])

    async def delete(self, session_id: str) -> None:
        async with self.open(session_id) as agent:
            while agent.is_idle and (child := self._loaded_child(session_id)):
                await self.delete(child)  # a client is attached, and could still write to it
            with agent.reserved():  # only to refuse: unloading keeps turns out from here on
                del self.loaded[session_id]
            await asyncio.shield(self._move(session_id, self._unload(agent, delete=True)))

    def _loaded_child(self, session_id: str) -> str | None:
        listings = (agent.session.listing for agent in self.loaded.values())
        return next((each.id for each in listings if each.parent == session_id), None)

    async def close(self) -> None:
        while self.loaded or self._moving:
            for session_id in list(self.loaded):
                self._move(session_id, self._unload(self.loaded.pop(session_id)))
            await asyncio.wait(self._moving.values())

    def _move(self, session_id: str, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        async def move() -> None:
            try:
                await work
            finally:
                del self._moving[session_id]

        self._moving[session_id] = asyncio.create_task(move())
        return self._moving[session_id]

    def _add(self, listing: Listing, last_seq: int, parent: Session | None = None) -> Agent:
        session = Session(self._store, listing, last_seq, self._root, parent)
        agent = self.loaded[listing.id] = Agent(session, self._trees, self._became_idle)
        session.emit(LOADED, session)
        return agent

    async def _load(self, session_id: str) -> None:
        def read(db: sqlite3.Connection) -> tuple[Listing, int, list[EventData]]:
            unlocked = catalog.find(db, session_id)
            self._store.lock(unlocked)
            try:
                listing = catalog.find(db, session_id)  # its last writer may have gone on
                return listing, records.last_seq(db, listing.key), recover(db, listing)
            except BaseException:
                self._store.unlock(unlocked)
                raise

        await self._store.writer.committed()  # it may hold events of this very session
        listing, last_seq, closing = await self._store.database.run(read)
        session = self._add(listing, last_seq).session
        for event in closing:
            session.append(event)
        if closing:
            listing.settled = session.last_seq
            session.save()

    def _became_idle(self, agent: Agent) -> None:
        def forget() -> None:
            if agent.is_idle:
                agent.session.forget_history()

        if timer := self._timers.get(agent.session.id):
            timer.cancel()
        loop = asyncio.get_running_loop()
        self._timers[agent.session.id] = loop.call_later(FORGET_HISTORY_SECONDS, forget)
        self._unload_if_unused(agent.session.id)

    def _unload_if_unused(self, session_id: str) -> None:
        if (agent := self.loaded.get(session_id)) and not agent.holders and not agent.turns:
            self._move(session_id, self._unload(self.loaded.pop(session_id)))

    async def _unload(self, agent: Agent, delete: bool = False) -> None:
        listing = agent.session.listing
        await self._store.writer.settle()  # its plugins see its last events
        await agent.close()
        if timer := self._timers.pop(listing.id, None):
            timer.cancel()
        try:
            await self._store.writer.committed()
        except TurngateError:
            # No other process may write the session until the waiting events are stored.
            self._store.writer.after_commit(lambda: self._store.unlock(listing))
            if delete:
                raise
            return
        try:
            if delete:
                await self._store.database.run(catalog.delete, listing.id)
                folder = self._store.output_folder(listing.id)
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        finally:
            self._store.unlock(listing)


AGENTS = Service[Agents]("agents")

"""A loaded session: its log, its history, and the hooks that apply to it."""

import asyncio
import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import orjson

from turngate.kernel.context import Context, Registry, Service
from turngate.kernel.dispatch import Dispatcher
from turngate.kernel.tree import Tree
from turngate.kernel.verdicts import Report
from turngate.sessions import catalog, history, images, records
from turngate.sessions.catalog import Listing
from turngate.sessions.history import History
from turngate.sessions.records import Record
from turngate.sessions.store import Store
from turngate_protocol import hooks
from turngate_protocol.errors import ConfigurationError
from turngate_protocol.events import Event, EventData, HookDecided, Rewound, Title
from turngate_protocol.messages import Preset, SessionRow
from turngate_protocol.payloads import Status, StatusChange

if TYPE_CHECKING:
    from turngate.sessions.turn import Turn

T = TypeVar("T")
E = TypeVar("E", bound=EventData)

CHANGED = hooks.Emit("session/changed", SessionRow)

CURRENT: ContextVar["Session"] = ContextVar("session")


def current_session() -> "Session":
    """The session for which a handler or tool was called."""
    return CURRENT.get()


class Session:
    def __init__(
        self,
        store: Store,
        listing: Listing,
        last_seq: int,
        root: Registry,
        parent: "Session | None",
    ) -> None:
        self.id = listing.id
        self.workspace = listing.workspace
        self.listing = listing
        self.parent = parent
        self.top: Session = parent.top if parent else self  # the session that a client made
        self.ctx = Context(f"session {self.id}", root)
        self.hooks = Dispatcher([root], self, self._log_report)
        self.tree: Tree | None = None
        self.turn: Turn | None = None
        self.permissions: Preset | None = None
        self.last_seq = self.published_seq = last_seq
        self.watchers: set[Callable[[Record], None]] = set()
        self.store = store
        self.expects_approver = False  # one has covered it, on the shared daemon
        self._arrivals: set[asyncio.Future[Any]] = set()
        self._history = History() if last_seq < 0 else None
        self._history_changes = 0
        self._states: dict[object, Any] = {}
        self._waits = 0
        self._announced: Status = "idle"
        self._closed = False

    @functools.cached_property
    def output_folder(self) -> Path:
        """For files that the model may read freely. It may not exist, and goes with the session."""
        return self.store.output_folder(self.top.id)

    def use(self, tree: Tree) -> None:
        self.tree = tree
        self.hooks.registries = [tree.ctx.registry, self.ctx.registry]

    def find(self, service: Service[T]) -> T | None:
        return (self.tree and self.tree.ctx.find(service)) or self.ctx.find(service)

    def get(self, service: Service[T]) -> T:
        if (value := self.find(service)) is None:
            raise ConfigurationError(f"No plugin provides '{service.name}'. Is its row disabled?")
        return value

    def state(self, kind: Callable[[], T]) -> T:
        """A plugin's own memory: one `kind()` for as long as the session is loaded."""
        if kind not in self._states:
            self._states[kind] = kind()
        state: T = self._states[kind]
        return state

    def append(self, event: EventData) -> None:
        """Add to the log. Clients see the event once it is committed."""
        if self._closed:
            return  # another process may be the writer by now
        stored = images.set_aside(self.store.writer, self.listing.key, event)
        data = stored.model_dump_json(exclude_none=True).encode()
        self.last_seq += 1
        record = Record(self.last_seq, catalog.now_ms(), event.event_type, data)
        self.store.writer.write(
            records.INSERT,
            self.listing.key,
            *record,
            size=len(data),
            publish=lambda: self._publish(record),
        )
        if event.event_type in history.FOLDED:
            self._history_changes += 1
            if self._history:
                self._history.apply(record.seq, event)
        elif isinstance(event, Rewound):
            self.forget_history()
        elif isinstance(event, Title):
            self.listing.title = event.title
            self.listing.choices = self.listing.choices.replace(titled=True)
            self.save()

    def _publish(self, record: Record) -> None:
        self.published_seq = record.seq
        for watcher in tuple(self.watchers):
            watcher(record)
        if self.hooks.entries(hooks.SESSION_EVENT):
            data = orjson.loads(record.data)
            event = Event(seq=record.seq, time=record.time, type=record.type, data=data)
            self.emit(hooks.SESSION_EVENT, event)

    async def publish_before(self, hook: hooks.Hook[Any, Any]) -> None:
        """Whoever handles this hook has first seen the events that led up to it."""
        if self.hooks.entries(hook):
            await self.store.writer.committed()

    def emit(self, hook: hooks.Emit[T], payload: T) -> None:
        if self.hooks.entries(hook):
            with self.as_current():
                self.hooks.emit(hook, payload)

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        token = CURRENT.set(self)
        try:
            yield
        finally:
            CURRENT.reset(token)

    def _log_report(self, report: Report) -> None:
        event = HookDecided(
            hook=report.handler,
            event=report.hook.name,
            call_id=getattr(report.payload, "call_id", None),
            outcome=report.outcome,
            message=report.message,
            ms=round(report.seconds * 1000, 2),
        )
        (self.turn.log if self.turn else self.append)(event)

    async def events(self, kind: type[E], limit: int | None = None) -> list[E]:
        """The last events of one type, oldest first, without those that a rewind took back."""

        def read(db: Any) -> list[E]:
            found = records.standing(db, self.listing.key, [kind.event_type])
            return [record.decode(kind) for record in itertools.islice(found, limit)][::-1]

        await self.store.writer.committed()
        return await self.store.database.run(read)

    @property
    def history(self) -> History:
        """Always loaded during a turn."""
        assert self._history is not None, "await session.load_history() first"
        return self._history

    async def load_history(self) -> History:
        while self._history is None:
            changes = self._history_changes
            await self.store.writer.committed()
            loaded = await self.store.database.run(history.load, self.listing.key)
            if changes == self._history_changes:
                self._history = loaded
        return self._history

    def forget_history(self) -> None:
        self._history = None
        self._history_changes += 1

    def save(self) -> None:
        """Store the session's row, and tell the clients that cover it."""
        row = self.listing
        row.updated = catalog.now_ms()
        values = row.updated, row.title, row.stored_choices(), row.turns, row.settled, row.key
        self.store.writer.write(catalog.UPDATE, *values)
        self.announce()

    @property
    def status(self) -> Status:
        return "waiting" if self._waits else "running" if self.turn else "idle"

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """While a person is asked. A parent waits with its subagent."""
        with self.parent.waiting() if self.parent else contextlib.nullcontext():
            self._waits += 1
            self.announce()
            try:
                yield
            finally:
                self._waits -= 1
                self.announce()

    def next_arrival(self) -> asyncio.Future[Any]:
        """Done when a client may newly cover this session, or has added a hook."""
        arrival: asyncio.Future[Any] = asyncio.Future()
        self.top._arrivals.add(arrival)
        arrival.add_done_callback(self.top._arrivals.discard)
        return arrival

    def client_arrived(self) -> None:
        for arrival in self.top._arrivals:
            arrival.cancel()

    def announce(self) -> None:
        """Tell the clients that cover the session, after the events that led here."""
        row = self.listing.to_row(self.status)

        def tell() -> None:
            if row.status != self._announced and self.hooks.entries(hooks.STATUS):
                self.emit(hooks.STATUS, StatusChange(status=row.status))
            self._announced = row.status
            self.hooks.emit(CHANGED, row)

        self.store.writer.after_commit(tell)

    async def close(self) -> None:
        await self.ctx.unload()
        self._closed = True

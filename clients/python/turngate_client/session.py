"""Sessions, their turns, and their events."""

import asyncio
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, Self

from turngate_client.connection import Connection, DaemonGone, Pending
from turngate_protocol import methods
from turngate_protocol.base import Json
from turngate_protocol.content import Block, text
from turngate_protocol.events import EVENTS, Event, EventData
from turngate_protocol.messages import (
    EventNotice,
    ReadEvents,
    SessionInfo,
    StartTurn,
    Steer,
    TurnRef,
    TurnResult,
)

Prompt = str | Sequence[Block]


def typed(event: Event) -> EventData | Event:
    """An event's data as its class. One of a plugin's own types stays an `Event`."""
    kind = EVENTS.get(event.type)
    return kind.model_validate(event.data) if kind else event


def _blocks(prompt: Prompt) -> list[Block]:
    return text(prompt) if isinstance(prompt, str) else list(prompt)


class Events:
    """A session's events from the moment that this was made, until `end` is done."""

    def __init__(self, connection: Connection, session_id: str, end: asyncio.Future[Any]) -> None:
        self._connection, self._end = connection, end
        queue = self._queue = asyncio.Queue[Event | None]()

        def receive(notice: EventNotice) -> None:
            if notice.session_id == session_id and not end.done():
                queue.put_nowait(notice.event)

        # Nothing piles up for an iterator that was dropped.
        stop = weakref.finalize(self, connection.listen(methods.SESSION_EVENT, receive))
        end.add_done_callback(lambda _: stop())
        end.add_done_callback(lambda _: queue.put_nowait(None))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> EventData | Event:
        if (event := await self._queue.get()) is not None:
            return typed(event)
        self._queue.put_nowait(None)
        outcome = self._end.result()
        if self._end is self._connection.ended:
            raise DaemonGone(outcome)
        raise outcome if isinstance(outcome, Exception) else StopAsyncIteration


class Turn(Events):
    """A turn that has been asked for. Iterate it for the session's events until its end."""

    def __init__(self, connection: Connection, session_id: str, run: Pending[TurnResult]) -> None:
        super().__init__(connection, session_id, run.reply)
        self._run = run

    async def result(self) -> TurnResult:
        return await self._run.result()

    def cancel(self) -> None:
        """End this turn, running or queued, as `aborted`. It still has a result."""
        self._connection.cancel(self._run)


class Session:
    def __init__(
        self, connection: Connection, info: SessionInfo, ready: Callable[[], Awaitable[None]]
    ) -> None:
        self._connection, self._ready = connection, ready
        self.info = info  # as it was when the session was made or attached
        self.id = info.session_id

    async def run(self, prompt: Prompt, *, output_schema: Json | None = None) -> TurnResult:
        """One turn, to its end. To cancel this call is to cancel the turn."""
        return await self._connection.request(
            methods.TURN_RUN, await self._prepare(prompt, output_schema)
        )

    async def start(self, prompt: Prompt, *, output_schema: Json | None = None) -> Turn:
        run = self._connection.send(methods.TURN_RUN, await self._prepare(prompt, output_schema))
        return Turn(self._connection, self.id, run)

    async def steer(self, prompt: Prompt) -> None:
        """Give the running turn more input. It is an error if none is running."""
        params = Steer(session_id=self.id, input=_blocks(prompt))
        await self._connection.request(methods.TURN_STEER, params)

    async def cancel(self) -> None:
        """End the running turn and all queued ones."""
        await self._connection.request(methods.TURN_CANCEL, TurnRef(session_id=self.id))

    def events(self) -> Events:
        """Every event from now on, whoever starts the turns."""
        return Events(self._connection, self.id, self._connection.ended)

    async def history(self, after_seq: int = -1) -> AsyncIterator[Event]:
        """The stored events, with their `seq` and `time`. `typed` gives each its class."""
        while True:
            params = ReadEvents(session_id=self.id, after_seq=after_seq)
            page = await self._connection.request(methods.SESSION_EVENTS, params)
            for event in page.events:
                yield event
            if not page.more:
                return
            after_seq = page.events[-1].seq

    async def _prepare(self, prompt: Prompt, output_schema: Json | None) -> StartTurn:
        await self._ready()  # no turn starts ahead of a gate, or without one that was refused
        return StartTurn(session_id=self.id, input=_blocks(prompt), output_schema=output_schema)

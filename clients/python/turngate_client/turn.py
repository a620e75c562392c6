"""Live events, and the turn that they belong to."""

import asyncio
import secrets
import weakref
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

import orjson
from pydantic import BaseModel

from turngate_client.connection import Connection, DaemonGone
from turngate_protocol import methods
from turngate_protocol.events import EVENTS, Event, EventData, TurnEnd, TurnQueued, TurnStart
from turngate_protocol.messages import EventNotice, StartTurn, TurnResult

M = TypeVar("M", bound=BaseModel)


def typed(event: Event) -> EventData | Event:
    """An event's data as its class. One of a plugin's own types stays an `Event`."""
    kind = EVENTS.get(event.type)
    return kind.model_validate(event.data) if kind else event


class Events:
    """A session's events from the moment that this was made, until `end` is done."""

    def __init__(
        self,
        connection: Connection,
        session_id: str,
        end: asyncio.Future[Any],
        wanted: Callable[[Event], bool] = lambda _: True,
    ) -> None:
        self._connection, self._end = connection, end
        queue = self._queue = asyncio.Queue[Event | None]()

        def receive(notice: EventNotice) -> None:
            if notice.session_id == session_id and not end.done() and wanted(notice.event):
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


class _OneTurn:
    """Picks out the tagged turn's events, and those of no turn that come while it runs."""

    def __init__(self, tag: str) -> None:
        self._tag = tag
        self._number: int | None = None
        self._running = False

    def __call__(self, event: Event) -> bool:
        number = event.data.get("turn")
        if number is None:
            return self._running
        is_opening = event.type in (TurnQueued.event_type, TurnStart.event_type)
        if is_opening and event.data.get("tag") == self._tag:
            self._number = number
        if number != self._number:
            return False
        if event.type in (TurnStart.event_type, TurnEnd.event_type):
            self._running = event.type == TurnStart.event_type
        return True


class Turn(Events):
    """A turn that has been asked for. Iterate it for its events."""

    def __init__(self, connection: Connection, params: StartTurn) -> None:
        tag = secrets.token_hex(8)
        self._run = connection.send(methods.TURN_RUN, params.replace(tag=tag))
        super().__init__(connection, params.session_id, self._run.reply, _OneTurn(tag))

    async def result(self) -> TurnResult:
        return await self._run.result()

    def cancel(self) -> None:
        """End this turn, running or queued, as `aborted`. It still has a result."""
        self._connection.cancel(self._run)


class TypedResult(TurnResult, Generic[M]):
    """`output` is `None` unless the turn completed."""

    output: M | None = None


def with_output(result: TurnResult, kind: type[M]) -> TypedResult[M]:
    completed = result.reason.kind == "completed"
    # Through JSON, so that a strict model takes a date or an enum as the schema described it.
    output = kind.model_validate_json(orjson.dumps(result.output)) if completed else None
    return TypedResult.model_construct(**{**dict(result), "output": output})


class TypedTurn(Turn, Generic[M]):
    def __init__(self, connection: Connection, params: StartTurn, kind: type[M]) -> None:
        super().__init__(connection, params)
        self._kind = kind

    async def result(self) -> TypedResult[M]:
        return with_output(await super().result(), self._kind)

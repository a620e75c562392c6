"""A session: its turns, its history, and the ways to branch it or take it back."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import overload

from pydantic import BaseModel

from turngate_client.connection import Connection
from turngate_client.turn import Events, M, Turn, TypedResult, TypedTurn, with_output
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.base import Json
from turngate_protocol.content import Block, text
from turngate_protocol.events import Event

Prompt = str | Sequence[Block]


def _blocks(prompt: Prompt) -> list[Block]:
    return text(prompt) if isinstance(prompt, str) else list(prompt)


class Session:
    def __init__(
        self, connection: Connection, info: m.SessionInfo, ready: Callable[[], Awaitable[None]]
    ) -> None:
        self._connection, self._ready = connection, ready
        self.info = info  # as it was when the session was made or attached
        self.id = info.session_id

    @overload
    async def run(self, prompt: Prompt, *, output_schema: Json | None = None) -> m.TurnResult: ...
    @overload
    async def run(self, prompt: Prompt, *, output_type: type[M]) -> TypedResult[M]: ...
    async def run(
        self,
        prompt: Prompt,
        *,
        output_schema: Json | None = None,
        output_type: type[M] | None = None,
    ) -> m.TurnResult:
        """One turn, to its end. To cancel this call is to cancel the turn."""
        params = await self._prepare(prompt, output_schema, output_type)
        result = await self._connection.request(methods.TURN_RUN, params)
        return with_output(result, output_type) if output_type else result

    @overload
    async def start(self, prompt: Prompt, *, output_schema: Json | None = None) -> Turn: ...
    @overload
    async def start(self, prompt: Prompt, *, output_type: type[M]) -> TypedTurn[M]: ...
    async def start(
        self,
        prompt: Prompt,
        *,
        output_schema: Json | None = None,
        output_type: type[M] | None = None,
    ) -> Turn:
        """Ask for a turn, and go on. It queues behind a running one."""
        params = await self._prepare(prompt, output_schema, output_type)
        if output_type:
            return TypedTurn(self._connection, params, output_type)
        return Turn(self._connection, params)

    async def steer(self, prompt: Prompt) -> None:
        """Give the running turn more input. It is an error if none is running."""
        params = m.Steer(session_id=self.id, input=_blocks(prompt))
        await self._connection.request(methods.TURN_STEER, params)

    async def cancel(self) -> None:
        """End the running turn and all queued ones."""
        await self._connection.request(methods.TURN_CANCEL, m.TurnRef(session_id=self.id))

    def events(self) -> Events:
        """Every event from now on, whoever starts the turns."""
        return Events(self._connection, self.id, self._connection.ended)

    async def history(self, after_seq: int = -1) -> AsyncIterator[Event]:
        """The stored events, with their `seq` and `time`. `typed` gives each its class."""
        while True:
            params = m.ReadEvents(session_id=self.id, after_seq=after_seq)
            page = await self._connection.request(methods.SESSION_EVENTS, params)
            for event in page.events:
                yield event
            if not page.more:
                return
            after_seq = page.events[-1].seq

    async def fork(self, turn: int | None = None) -> "Session":
        """A new session in the same workspace, with the history up to the end of `turn`."""
        params = m.TurnRef(session_id=self.id, turn=turn)
        info = await self._connection.request(methods.SESSION_FORK, params)
        return Session(self._connection, info, self._ready)

    async def diff(self, turn: int | None = None) -> m.DiffResult:
        """What that turn, or else the whole session, did to the files."""
        params = m.TurnRef(session_id=self.id, turn=turn)
        return await self._connection.request(methods.SESSION_DIFF, params)

    async def rewind(
        self, turn: int | None = None, *, undo: bool = False, dry_run: bool = False
    ) -> m.RewindResult:
        """Take back `turn` and later ones, files and history; or, with `undo`, the last rewind."""
        params = m.Rewind(session_id=self.id, turn=turn, undo=undo, dry_run=dry_run)
        return await self._connection.request(methods.SESSION_REWIND, params)

    async def compact(self, instructions: str | None = None) -> bool:
        """Replace the history with a summary. False if nothing was said since the last one."""
        await self._ready()  # the model is called, so its gates must be in force
        params = m.Compact(session_id=self.id, instructions=instructions)
        return (await self._connection.request(methods.SESSION_COMPACT, params)).compacted

    async def _prepare(
        self, prompt: Prompt, schema: Json | None, kind: type[BaseModel] | None
    ) -> m.StartTurn:
        if kind is not None:
            if schema is not None:
                raise TypeError("give output_type or output_schema, not both")
            if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
                raise TypeError(f"output_type is a pydantic model's class, not {kind!r:.80}")
            schema = kind.model_json_schema()
        await self._ready()  # no turn starts ahead of a gate, or without one that was refused
        return m.StartTurn(session_id=self.id, input=_blocks(prompt), output_schema=schema)

"""A client's hook is an ordinary listener that forwards to that client."""

import asyncio
import contextlib
import fnmatch
import functools
from collections.abc import AsyncGenerator, Iterator
from typing import TYPE_CHECKING, Any

from turngate.kernel.context import Context, Options
from turngate.kernel.failures import HandlerError
from turngate.server.hook_exchange import Exchange, NextCall, parse_answer, refuse, with_changes
from turngate.server.rpc import Disconnected
from turngate.sessions.session import Session, current_session
from turngate.sessions.turn import Turn
from turngate_protocol import methods
from turngate_protocol.base import Json, Wire
from turngate_protocol.content import Chunk
from turngate_protocol.hooks import Emit, Hook, Next, NextStream, Stream, Waterfall
from turngate_protocol.messages import RegisterHook
from turngate_protocol.payloads import Delegate, Done

if TYPE_CHECKING:
    from turngate.server.connection import Connection


class RemoteHook:
    def __init__(self, client: "Connection", hook: Hook[Any, Any], spec: RegisterHook) -> None:
        self.client, self.hook, self.spec = client, hook, spec
        self._kept_by: set[Turn] = set()
        self._is_lost = False
        options = Options(name=spec.id, prepend=spec.prepend, on_failure=spec.on_failure)
        if spec.subagents is not None:
            options["subagents"] = spec.subagents
        if spec.tools is not None:
            options["when"] = self._matches
        # Not the connection's own context, since a turn may keep the hook after that unloads.
        self._ctx = Context(client.ctx.name, client.ctx.registry, client.ctx.rank, self._applies)
        self.remove = self._ctx.listen(hook, self, **options)

    def __call__(self, payload: Wire, next: Any = None) -> Any:
        if isinstance(self.hook, Emit):
            return self.client.rpc.notify(methods.HOOK_NOTIFY.name, self._params(payload))
        if isinstance(self.hook, Stream):
            return self._stream(payload, next)
        return self._decide(payload, next)

    def _matches(self, call: Any) -> bool:
        return any(fnmatch.fnmatchcase(call.name, glob) for glob in self.spec.tools or ())

    def _applies(self, session: Session) -> bool:
        if session.turn in self._kept_by:
            return not (self._is_lost and self._successor(session))
        if self._is_lost:
            return False
        return (
            session.id == self.spec.session_id
            if self.spec.session_id
            else self.client.covers(session)
        )

    def keep_for_open_turns(self) -> None:
        """A turn that has begun under a gate does not go on without it."""
        if self.spec.on_failure == "block" and not isinstance(self.hook, Emit):
            for agent in self.client.daemon.agents.loaded.values():
                if agent.turns and self._ctx.applies_to(agent.session):
                    for turn in set(agent.turns) - self._kept_by:
                        self._kept_by.add(turn)
                        turn.result.add_done_callback(functools.partial(self._let_go, turn))

    def lose(self) -> None:
        """The client has gone."""
        self.keep_for_open_turns()
        self._is_lost = True
        for older in self._namesakes(lost=True):
            for turn in self._kept_by:
                older._let_go(turn)
        self._let_go(None)

    def _let_go(self, turn: Turn | None, _: object = None) -> None:
        self._kept_by -= {turn}
        if self._is_lost and not self._kept_by:
            self.remove()

    def _namesakes(self, lost: bool) -> list["RemoteHook"]:
        entries = self._ctx.registry.entries[self.hook]
        others = [entry.value for entry in entries if entry.name == self.spec.id]
        return [other for other in others if other is not self and other._is_lost == lost]

    def _successor(self, session: Session) -> "RemoteHook | None":
        return next((h for h in self._namesakes(lost=False) if h._ctx.applies_to(session)), None)

    async def _reachable(self) -> "RemoteHook":
        """This hook, or the one that a client registers in its place."""
        session = current_session()
        if self.client.is_open:  # not `_is_lost`, which an unregistered hook never becomes
            return self
        if self.spec.on_failure == "skip":
            raise HandlerError(str(Disconnected()))
        with contextlib.suppress(TimeoutError), session.waiting():
            async with asyncio.timeout(self.spec.timeout_ms / 1000):
                while not (successor := self._successor(session)):
                    await asyncio.wait([session.next_arrival()])
                return successor
        wait = f"nobody registered it again within {self.spec.timeout_ms} ms"
        raise HandlerError(f"it was lost: its client disconnected, and {wait}", "lost")

    def _params(self, payload: Wire) -> Json:
        session = current_session()
        params = {"id": self.spec.id, "event": self.hook.name, "sessionId": session.id}
        if session.parent:
            params["parentSessionId"] = session.parent.id
        return {**params, "payload": payload}

    @contextlib.contextmanager
    def _invoke(self, payload: Wire) -> Iterator[Exchange]:
        client, exchange = self.client, Exchange(self.spec.timeout_ms)
        params = {"key": exchange.key, **self._params(payload)}
        reply = client.rpc.request(methods.HOOK_INVOKE.name, params)
        reply.add_done_callback(exchange.inbox.put_nowait)
        client.exchanges[exchange.key] = exchange
        try:
            yield exchange
        finally:
            del client.exchanges[exchange.key]
            if reply.cancel():
                client.withdraw(exchange.key, "cancelled")
            else:
                reply.exception()  # nobody else will look at it
            while not exchange.inbox.empty():
                if isinstance(item := exchange.inbox.get_nowait(), NextCall):
                    refuse(item, "the hook has ended")

    async def _decide(self, payload: Wire, next: Next[Any, Any] | None) -> Any:
        # If a successor asks what its predecessor already did, a tool must not run twice.
        inherited: list[tuple[Wire, Wire]] = []
        answered: list[tuple[Wire, Wire]] = []

        async def run_inner(changes: Json | None) -> Wire:
            assert next
            changed = with_changes(payload, changes)
            if inherited and inherited[0][0] == changed:
                answered[:] = [inherited.pop()]
            else:
                inherited.clear()
                answered[:] = [(changed, await next(changed))]
            return answered[0][1]

        while True:
            target = await self._reachable()
            with contextlib.suppress(Disconnected), target._invoke(payload) as exchange:
                while not isinstance(item := await exchange.receive(), asyncio.Future):
                    if not (isinstance(item, NextCall) and next):
                        refuse(item, f"{self.hook.name} does not take it")
                        continue
                    try:
                        inner = await run_inner(item.payload)
                        if not item.answer.done():
                            item.answer.set_result(inner)
                    finally:
                        refuse(item, "the layers further in failed, or the turn was cancelled")
                extra = (Delegate,) if isinstance(self.hook, Waterfall) else ()
                answer = parse_answer(item, (*self.hook.answers, *extra))
                if isinstance(answer, Delegate):
                    return await run_inner(answer.payload)
                if inherited and inherited[0][0] != payload:
                    await run_inner(None)  # a rewrite that the successor never saw must not run
                return answer
            inherited[:] = answered

    async def _stream(
        self, request: Wire, next: NextStream[Any, Chunk]
    ) -> AsyncGenerator[Chunk, None]:
        answer, has_spoken = None, False
        while answer is None:
            target = await self._reachable()
            with target._invoke(request) as exchange:
                while not isinstance(item := await exchange.receive(), asyncio.Future):
                    if isinstance(item, NextCall):
                        refuse(item, 'for llm/stream, answer {"kind": "next"} instead')
                        continue
                    exchange.restart_clock()
                    for chunk in item:
                        has_spoken = True
                        yield chunk
                try:
                    answer = parse_answer(item, (Delegate, Done))
                except Disconnected as error:
                    if has_spoken:
                        raise HandlerError(f"{error} in mid-reply", "lost") from error
        if isinstance(answer, Delegate):
            async for chunk in next(with_changes(request, answer.payload)):
                yield chunk
        elif not has_spoken:
            mend = 'Send `hook/chunks` before {"kind": "done"}, or answer {"kind": "next"}.'
            raise HandlerError(f"it forwarded nothing. {mend}")

"""Runs a client's hook handlers as the daemon runs a local plugin's."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, TypedDict, TypeVar

from turngate_client.connection import Connection
from turngate_protocol import methods
from turngate_protocol.base import Json, Wire
from turngate_protocol.hooks import Hook, Next, NextStream, Stream, Waterfall
from turngate_protocol.messages import HookChunks, HookInvocation, HookNext, HookNotice
from turngate_protocol.payloads import Delegate, Done

P = TypeVar("P")
A = TypeVar("A")

Around = Callable[[P, Next[P, A]], Awaitable[A] | A]
AroundStream = Callable[[P, NextStream[P, A]], AsyncIterator[A] | Awaitable[AsyncIterator[A]]]
Listener = Callable[[P], Awaitable[A | None] | A | None]
Observer = Callable[[P], object]

SESSION_ID: ContextVar[str] = ContextVar("session_id")


def current_session_id() -> str:
    """The session for which this hook or tool was called. It may be a subagent's."""
    return SESSION_ID.get()


class HookOptions(TypedDict, total=False):
    id: str
    session_id: str
    tools: list[str]
    prepend: bool
    timeout_ms: int
    on_failure: Literal["block", "skip"]
    subagents: bool


async def settled(value: Any) -> Any:
    """What a handler gave, whether it is a plain function or a coroutine function."""
    return await value if inspect.isawaitable(value) else value


@dataclass(frozen=True)
class Handler:
    hook: Hook[Any, Any]
    function: Callable[..., Any]


class _InnerStream:
    """What `next` gives a stream handler. To skip the handler's loop would be to fail open."""

    def __aiter__(self) -> NoReturn:
        raise TypeError("a client cannot read the model's stream; use `return next(request)`")


class Hooks:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.handlers: dict[str, Handler] = {}
        connection.serve(methods.HOOK_INVOKE, self._invoke)
        connection.listen(methods.HOOK_NOTIFY, lambda n: copy_context().run(self._observe, n))

    def free_id(self, function: Callable[..., Any]) -> str:
        name = getattr(function, "__name__", "hook")
        return f"{name}-{len(self.handlers) + 1}" if name in self.handlers else name

    def _observe(self, notice: HookNotice) -> None:
        SESSION_ID.set(notice.session_id)
        handler = self.handlers[notice.id]
        work = handler.function(handler.hook.payload.model_validate(notice.payload))
        if inspect.iscoroutine(work):
            self._connection.spawn(work)

    async def _invoke(self, invocation: HookInvocation) -> Wire:
        SESSION_ID.set(invocation.session_id)
        handler = self.handlers[invocation.id]
        hook = handler.hook
        payload = hook.payload.model_validate(invocation.payload)
        if isinstance(hook, Stream):
            return await self._stand_in(handler, invocation.key, payload)

        async def next(changed: Any = payload, /) -> Any:
            params = HookNext(key=invocation.key, payload=_changes(hook, payload, changed))
            return _parse_answer(hook, await self._connection.request(methods.HOOK_NEXT, params))

        arguments = (payload, next) if isinstance(hook, Waterfall) else (payload,)
        answer = await settled(handler.function(*arguments))
        if answer is None and hook.no_objection:
            answer = hook.no_objection()
        if answer is None or inspect.iscoroutine(answer):
            raise TypeError(
                "it neither answered nor delegated. "
                "Return an answer, or end it with `return await next(payload)` "
                "(no `await` with the sync client)."
            )
        return _checked(hook, answer)

    async def _stand_in(self, handler: Handler, key: str, request: Wire) -> Wire:
        def next(changed: Any = request, /) -> _InnerStream:
            _changes(handler.hook, request, changed)
            return _InnerStream()

        chunks = await settled(handler.function(request, next))
        if isinstance(chunks, _InnerStream):
            return Delegate()
        if not isinstance(chunks, AsyncGenerator):
            raise TypeError("it must yield chunks, or `return next(request)`")
        async with aclosing(chunks):
            async for chunk in chunks:
                _checked(handler.hook, chunk)
                params = HookChunks(key=key, chunks=[chunk])
                self._connection.notify(methods.HOOK_CHUNKS.name, params.to_wire())
                await self._connection.drain()
        return Done()


def _changes(hook: Hook[Any, Any], payload: Wire, changed: Any) -> Json | None:
    if changed is payload:
        return None
    if type(changed) is not type(payload):
        raise TypeError(f"`next` takes a {type(payload).__name__}, not {changed!r:.80}")
    fields = {name for name, value in changed if value != getattr(payload, name)}
    if fixed := sorted(fields - set(hook.changeable)):
        raise TypeError(f"it changed {', '.join(fixed)}, which no handler may change")
    return changed.model_dump(include=fields, exclude_none=True) or None


def _parse_answer(hook: Hook[Any, Any], answer: Json) -> Any:
    kinds = {kind.model_fields["kind"].default: kind for kind in hook.answers}
    return kinds[answer["kind"]].model_validate(answer)


def _checked(hook: Hook[Any, Any], answer: Any) -> Wire:
    if not (isinstance(answer, Wire) and type(answer) in hook.answers):
        names = ", ".join(kind.__name__ for kind in hook.answers)
        raise TypeError(f"it gave {answer!r:.80}, not one of: {names}")
    return answer

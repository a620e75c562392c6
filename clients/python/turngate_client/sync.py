"""The same client with no `async`: each call is passed to the async one, and waited for."""

import contextlib
import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack, overload

import turngate_client as aio
from turngate_client.client import ClientOptions, F, W
from turngate_client.hooks import HookOptions, settled
from turngate_client.portal import END, Portal, in_thread
from turngate_client.process import StrPath
from turngate_client.session import Prompt
from turngate_client.tools import ToolOptions
from turngate_client.turn import M, TypedResult
from turngate_protocol.base import Json
from turngate_protocol.events import Event, EventData
from turngate_protocol.hooks import Emit, Hook, Stream, Waterfall
from turngate_protocol.messages import TurnResult
from turngate_protocol.methods import Method

__all__ = ["Client", "Session", "Turn"]

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R", bound=TurnResult)


class _Face(Generic[T]):
    """The blocking face of an async object."""

    def __init__(self, portal: Portal, inner: T) -> None:
        self._portal, self._inner = portal, inner


@overload
def _blocking(
    method: Callable[Concatenate[Any, P], Awaitable[aio.Session]],
) -> Callable[Concatenate[Any, P], "Session"]: ...
@overload
def _blocking(
    method: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate[Any, P], T]: ...
@overload
def _blocking(
    method: Callable[Concatenate[Any, P], AsyncIterator[T]],
) -> Callable[Concatenate[Any, P], Iterator[T]]: ...
def _blocking(method: Callable[..., Any]) -> Callable[..., Any]:
    """An async class's method, with its signature and docstring, for that class's face."""

    @functools.wraps(method)
    def call(self: _Face[Any], /, *args: Any, **options: Any) -> Any:
        value = self._portal.call(method, self._inner, *args, **options)
        if isinstance(value, aio.Session):
            return Session(self._portal, value)
        return self._portal.iterate(value) if isinstance(value, AsyncIterator) else value

    return call


class Turn(_Face[aio.Turn], Generic[R]):
    def __iter__(self) -> Iterator[EventData | Event]:
        return self._portal.iterate(self._inner)

    def result(self) -> R:
        result: R = self._portal.call(self._inner.result)
        return result

    def cancel(self) -> None:
        self._portal.call(self._inner.cancel)


class Session(_Face[aio.Session]):
    def __init__(self, portal: Portal, inner: aio.Session) -> None:
        super().__init__(portal, inner)
        self.id, self.info = inner.id, inner.info

    @overload
    def run(self, prompt: Prompt, *, output_schema: Json | None = None) -> TurnResult: ...
    @overload
    def run(self, prompt: Prompt, *, output_type: type[M]) -> TypedResult[M]: ...
    def run(self, prompt: Prompt, **output: Any) -> Any:
        """One turn, to its end. Ctrl-C cancels the turn."""
        return self._portal.call(self._inner.run, prompt, **output)

    @overload
    def start(self, prompt: Prompt, *, output_schema: Json | None = None) -> Turn[TurnResult]: ...
    @overload
    def start(self, prompt: Prompt, *, output_type: type[M]) -> Turn[TypedResult[M]]: ...
    def start(self, prompt: Prompt, **output: Any) -> Turn[Any]:
        return Turn(self._portal, self._portal.call(self._inner.start, prompt, **output))

    steer = _blocking(aio.Session.steer)
    cancel = _blocking(aio.Session.cancel)
    events = _blocking(aio.Session.events)
    history = _blocking(aio.Session.history)
    fork = _blocking(aio.Session.fork)
    diff = _blocking(aio.Session.diff)
    rewind = _blocking(aio.Session.rewind)
    compact = _blocking(aio.Session.compact)


class Client(_Face[aio.Client]):
    """Made by `with Client.start(...)`. Its handlers are plain functions, and may block."""

    @classmethod
    @contextlib.contextmanager
    def start(
        cls,
        *flags: StrPath,
        shared: bool = False,
        program: StrPath | None = None,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        **options: Unpack[ClientOptions],
    ) -> Iterator[Self]:
        if approve := options.get("approve"):
            options["approve"] = _threaded(approve)
        if answer := options.get("answer"):
            options["answer"] = _threaded(answer)
        opening = aio.Client.start(
            *flags, shared=shared, program=program, cwd=cwd, env=env, **options
        )
        with Portal() as portal, portal.enter(opening) as client:
            yield cls(portal, client)

    new_session = _blocking(aio.Client.new_session)
    attach = _blocking(aio.Client.attach)
    sessions = _blocking(aio.Client.sessions)
    ready = _blocking(aio.Client.ready)

    def request(self, method: Method[W, T], params: W) -> T:
        result: T = self._portal.call(self._inner.request, method, params)
        return result

    def listen(
        self, method: Method[W, None], listener: Callable[[W], object]
    ) -> Callable[[], None]:
        stop = self._portal.call(self._inner.listen, method, self._portal.observer(listener))
        return functools.partial(self._portal.call, stop)

    def hook(self, hook: Hook[Any, Any], **options: Unpack[HookOptions]) -> Callable[[F], F]:
        """A decorator that puts a function in the agent's loop. Its `next` blocks."""
        add = self._portal.call(self._inner.hook, hook, **options)

        def register(function: F) -> F:
            if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
                raise TypeError("the sync client's hooks are plain functions, not `async def`")
            self._portal.call(add, functools.wraps(function)(self._handler(hook, function)))
            return function

        return register

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
        """A decorator that offers a function to the model, described by its docstring."""

        def register(function: F) -> F:
            self._portal.call(self._inner.tool, _threaded(function), **options)
            return function

        return register(function) if function else register

    def _handler(self, hook: Hook[Any, Any], function: Callable[..., Any]) -> Callable[..., Any]:
        async def around(payload: Any, next: Callable[..., Any]) -> Any:
            return await in_thread(function, payload, functools.partial(self._portal.call, next))

        async def around_stream(request: Any, next: Callable[..., Any]) -> Any:
            chunks = await in_thread(function, request, next)
            return _pulled(chunks) if isinstance(chunks, Iterator) else chunks

        if isinstance(hook, Emit):
            return self._portal.observer(function)
        if isinstance(hook, Stream):
            return around_stream
        return around if isinstance(hook, Waterfall) else _threaded(function)


def _threaded(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    async def call(*args: Any, **options: Any) -> Any:
        return await settled(await in_thread(function, *args, **options))

    return call


async def _pulled(items: Iterator[T]) -> AsyncIterator[T]:
    while (item := await in_thread(next, items, END)) is not END:
        yield item

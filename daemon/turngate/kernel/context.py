"""A context is how a plugin adds things. It remembers each, and undoes them when it unloads."""

import asyncio
import bisect
import inspect
import itertools
import logging
import operator
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypedDict, TypeVar, Unpack, overload

from turngate_protocol.hooks import (
    Bail,
    Emit,
    Hook,
    Next,
    NextStream,
    Parallel,
    Serial,
    Stream,
    Waterfall,
)

T = TypeVar("T")
P = TypeVar("P")
A = TypeVar("A")
Undo = Callable[[], object]
Around = Callable[[P, Next[P, A]], Awaitable[A]]
AroundStream = Callable[[P, NextStream[P, A]], AsyncIterator[A]]
Listener = Callable[[P], Awaitable[A | None] | A | None]
Observer = Callable[[P], object]

BY_ORDER = operator.attrgetter("order")

logger = logging.getLogger(__name__)
_serials = itertools.count()


class Scope(Protocol):
    """What hooks are dispatched for. It inherits what applies to its parent."""

    @property
    def parent(self) -> "Scope | None": ...

    @property
    def ctx(self) -> "Context":
        """Unloads when the scope ends."""


@dataclass(frozen=True, eq=False)
class Slot(Generic[T]):
    """The key of a list that many plugins add to, such as the tools."""

    name: str


@dataclass(frozen=True, eq=False)
class Service(Generic[T]):
    """The key of an object that one plugin provides and others use."""

    name: str


class Options(TypedDict, total=False):
    name: str
    prepend: bool
    innermost: bool  # after even the clients' handlers: a default that all may override
    on_failure: Literal["block", "skip"]
    subagents: bool
    when: Callable[[Any], bool]


@dataclass(frozen=True, eq=False)
class Entry(Generic[T]):
    """A listener, or one item of a slot."""

    value: T
    name: str
    context: "Context"
    order: tuple[int, ...]
    options: Options


@dataclass
class Registry:
    entries: dict[object, list[Entry[Any]]] = field(default_factory=dict)
    services: dict[Service[Any], tuple[Any, str]] = field(default_factory=dict)


class Context:
    def __init__(
        self,
        name: str,
        registry: Registry,
        rank: int = 1,
        applies: Callable[[Any], bool] | None = None,
    ) -> None:
        self.name = name
        self.registry = registry
        self.rank = rank  # entries run by rank, and within one in the order they were added
        self.root = self  # of those made by `child`
        self._applies = applies
        self._effects: dict[Undo, Undo] = {}

    def applies_to(self, scope: Scope | None) -> bool:
        if self._applies is None:
            return True
        return scope is not None and (self._applies(scope) or self.applies_to(scope.parent))

    @overload
    def on(
        self, hook: Waterfall[P, A], **options: Unpack[Options]
    ) -> Callable[[Around[P, A]], Around[P, A]]: ...
    @overload
    def on(
        self, hook: Stream[P, A], **options: Unpack[Options]
    ) -> Callable[[AroundStream[P, A]], AroundStream[P, A]]: ...
    @overload
    def on(
        self, hook: Parallel[P, A] | Serial[P, A] | Bail[P, A], **options: Unpack[Options]
    ) -> Callable[[Listener[P, A]], Listener[P, A]]: ...
    @overload
    def on(
        self, hook: Emit[P], **options: Unpack[Options]
    ) -> Callable[[Observer[P]], Observer[P]]: ...
    def on(self, hook: Hook[Any, Any], **options: Unpack[Options]) -> Callable[[Any], Any]:
        """A decorator that makes a function a listener."""
        if not isinstance(hook, Hook):
            raise TypeError(f"ctx.on takes a key of turngate.api, such as GUARD, not {hook!r}")

        def register(handler: T) -> T:
            self.listen(hook, handler, **options)
            return handler

        return register

    def listen(self, hook: Hook[Any, Any], handler: Any, **options: Unpack[Options]) -> Undo:
        """`on` without the decorator, for a listener that may leave early."""
        name = options.get("name") or f"{self.name}:{getattr(handler, '__name__', 'handler')}"
        return self._insert(hook, handler, name, {"subagents": hook.subagents, **options})

    def add(self, slot: Slot[T], value: T) -> Undo:
        return self._insert(slot, value, self.name, {})

    def _insert(self, key: object, value: object, name: str, options: Options) -> Undo:
        sign = -1 if options.get("prepend") else 1
        order = options.get("innermost", False), sign * self.rank, sign * next(_serials)
        entry = Entry(value, name, self, order, options)
        entries = self.registry.entries.setdefault(key, [])
        bisect.insort(entries, entry, key=BY_ORDER)
        return self.defer(lambda: entries.remove(entry))

    def items(self, slot: Slot[T]) -> list[T]:
        """What the plugins of this tree have added to a slot, in row order."""
        return [entry.value for entry in self.registry.entries.get(slot, ())]

    def provide(self, service: Service[T], value: T) -> None:
        services = self.registry.services
        if service in services:
            raise ValueError(f"'{services[service][1]}' already provides '{service.name}'")
        services[service] = value, self.name
        self.defer(lambda: services.pop(service))

    def find(self, service: Service[T]) -> T | None:
        """A service that the caller can do without."""
        provided: tuple[T, str] | None = self.registry.services.get(service)
        return provided[0] if provided else None

    def get(self, service: Service[T]) -> T:
        if (value := self.find(service)) is None:
            raise LookupError(f"no plugin provides '{service.name}' yet; list it in `inject`")
        return value

    def defer(self, undo: Undo) -> Undo:
        """Call `undo`, and await it if need be, on unload. The result does so early, once."""

        def undo_once() -> object:
            return undo() if self._effects.pop(undo_once, None) else None

        self._effects[undo_once] = undo
        return undo_once

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run a task that is cancelled on unload, and whose failure is logged."""

        async def contained() -> T:
            try:
                return await work
            except SystemExit as error:  # asyncio would stop the whole loop
                raise RuntimeError(f"it called sys.exit({error.code!r})") from error

        task = asyncio.create_task(contained())
        effect = self.defer(lambda: asyncio.wait([task]) if task.cancel() else None)

        def finished(_: object) -> None:
            effect()
            work.close()  # it was never awaited if the task was cancelled at once
            if not task.cancelled() and (error := task.exception()):
                logger.error("A task of '%s' failed", self.name, exc_info=error)

        task.add_done_callback(finished)
        return task

    def child(self, applies: Callable[[Any], bool] | None = None) -> "Context":
        """A context that unloads with this one, and applies only to scopes that pass the test."""
        child = Context(self.name, self.registry, self.rank, applies or self._applies)
        child.root = self.root
        child._unload_with(self)
        return child

    def scoped(self, scope: Scope) -> "Context":
        """A context for one session and its subagents, which ends with that session."""
        child = self.child(lambda other: other is scope)
        child._unload_with(scope.ctx)
        return child

    def _unload_with(self, owner: "Context") -> None:
        effect = owner.defer(self.unload)
        self.defer(lambda: owner._effects.pop(effect, None) and None)

    async def unload(self) -> None:
        while self._effects:
            try:
                if inspect.isawaitable(outcome := next(reversed(self._effects))()):
                    await outcome
            except Exception:
                logger.exception("'%s' failed while unloading", self.name)

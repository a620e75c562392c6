"""The five ways to run the listeners of a hook."""

import asyncio
import inspect
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from turngate.kernel.context import BY_ORDER, Entry, Registry, Scope, Slot
from turngate.kernel.failures import HandlerError, HookFailure
from turngate.kernel.verdicts import Call, Report, Verdict
from turngate_protocol.hooks import Bail, Emit, Hook, Parallel, Serial, Stream, Waterfall

T = TypeVar("T")
P = TypeVar("P")
A = TypeVar("A")

logger = logging.getLogger(__name__)


def _raise(error: Exception, *_: object) -> None:
    raise error


@dataclass
class Dispatcher:
    """Runs, for one scope, the listeners of some registries."""

    registries: Sequence[Registry]
    scope: Scope | None = None
    report: Callable[[Report], None] = lambda _: None

    def entries(self, key: Hook[Any, Any] | Slot[T]) -> list[Entry[Any]]:
        nested = self.scope is not None and self.scope.parent is not None
        entries = [
            entry
            for registry in self.registries
            for entry in registry.entries.get(key, ())
            if entry.context.applies_to(self.scope)
            and (not nested or entry.options.get("subagents", True))
        ]
        entries.sort(key=BY_ORDER)
        return entries

    def items(self, slot: Slot[T]) -> list[T]:
        return [entry.value for entry in self.entries(slot)]

    def _listeners(self, hook: Hook[P, Any], payload: P) -> list[Entry[Any]]:
        listeners = []
        for entry in self.entries(hook):
            try:
                if "when" not in entry.options or entry.options["when"](payload):
                    listeners.append(entry)
            except Exception as error:  # a filter that fails is its listener's failure
                listeners.append(replace(entry, value=partial(_raise, error)))
        return listeners

    def emit(self, hook: Emit[P], payload: P) -> None:
        for entry in self._listeners(hook, payload):
            try:
                if inspect.iscoroutine(work := entry.value(payload)):
                    entry.context.spawn(work)
            except (Exception, SystemExit, asyncio.CancelledError):
                logger.exception("Hook '%s' (%s) failed", entry.name, hook.name)

    def bail(self, hook: Bail[P, A], payload: P) -> Verdict[A] | None:
        for entry in self._listeners(hook, payload):
            if verdict := self._start(hook, entry, payload, may_wait=False):
                assert isinstance(verdict, Verdict)
                return verdict
        return None

    async def serial(self, hook: Serial[P, A], payload: P) -> Verdict[A] | None:
        for entry in self._listeners(hook, payload):
            started = self._start(hook, entry, payload)
            if verdict := (await started if isinstance(started, Awaitable) else started):
                return verdict
        return None

    async def parallel(self, hook: Parallel[P, A], payload: P) -> list[Verdict[A]]:
        """Every decision. Plain functions cost no task."""
        outcomes: list[Any] = []
        for entry in self._listeners(hook, payload):
            try:
                outcomes.append(self._start(hook, entry, payload))
            except HookFailure as failure:
                outcomes.append(failure)
        if waits := [outcome for outcome in outcomes if inspect.iscoroutine(outcome)]:
            late = iter(await asyncio.gather(*waits, return_exceptions=True))
            outcomes = [next(late) if outcome in waits else outcome for outcome in outcomes]
        if failures := [outcome for outcome in outcomes if isinstance(outcome, BaseException)]:
            raise BaseExceptionGroup("; ".join(map(str, failures)), failures)
        return [outcome for outcome in outcomes if outcome]

    def _start(
        self, hook: Hook[P, A], entry: Entry[Any], payload: P, may_wait: bool = True
    ) -> Verdict[A] | Awaitable[Verdict[A] | None] | None:
        call = Call(self.report, hook, entry, payload)

        async def finish(work: Awaitable[object]) -> Verdict[A] | None:
            try:
                return call.verdict(await work)
            except BaseException as error:
                call.failed(error)
                return None

        try:
            answer = entry.value(payload)
            if may_wait and inspect.isawaitable(answer):
                return finish(answer)
            return call.verdict(answer)
        except BaseException as error:
            call.failed(error)
            return None

    async def waterfall(
        self, hook: Waterfall[P, A], payload: P, default: Callable[[P], Awaitable[A]]
    ) -> tuple[Verdict[A], P]:
        """The outermost answer, and the payload of the last `next`."""
        entries = self._listeners(hook, payload)
        latest = payload

        async def layer(depth: int, payload: P) -> Verdict[A]:
            nonlocal latest
            latest = payload
            if depth == len(entries):
                return Verdict(await default(payload), None)
            call = Call(self.report, hook, entries[depth], payload)
            inner: Verdict[A] | None = None

            async def run_inner(changed: P = payload, /) -> A:
                nonlocal inner
                call.check_change(changed)
                entered = time.perf_counter()
                try:
                    inner = await layer(depth + 1, changed)
                except BaseException as error:
                    call.inner_error = error
                    raise
                finally:
                    call.started += time.perf_counter() - entered
                return inner.answer

            try:
                answer = call.entry.value(payload, run_inner)
                if inspect.isawaitable(answer):
                    answer = await answer
                if answer is None or inspect.iscoroutine(answer):
                    raise HandlerError(
                        "it neither answered nor delegated. "
                        "Return an answer, or end it with `return await next(payload)`."
                    )
                call.check_answer(answer)
            except BaseException as error:
                call.failed(error)
                return inner or await layer(depth + 1, payload)
            return inner if inner and inner.answer == answer else call.decided(answer)

        return await layer(0, payload), latest

    def stream(
        self, hook: Stream[P, A], payload: P, default: Callable[[P], AsyncGenerator[A, None]]
    ) -> AsyncGenerator[A, None]:
        """The waterfall for streams. Close the result, and every layer is closed."""
        entries = self._listeners(hook, payload)

        def layer(depth: int) -> AsyncGenerator[A, None]:
            return default(payload) if depth == len(entries) else wrap(depth)

        async def wrap(depth: int) -> AsyncGenerator[A, None]:
            call = Call(self.report, hook, entries[depth], payload)
            opened: list[AsyncGenerator[A, None]] = []
            forwarded = delegated = False

            async def read_inner() -> AsyncGenerator[A, None]:
                nonlocal delegated
                delegated = True
                try:
                    async with aclosing(layer(depth + 1)) as chunks:
                        async for chunk in chunks:
                            yield chunk
                except Exception as error:
                    call.inner_error = error
                    raise

            def open_inner(changed: P = payload, /) -> AsyncGenerator[A, None]:
                call.check_change(changed)
                opened.append(read_inner())
                return opened[-1]

            try:
                chunks = call.entry.value(payload, open_inner)
                if inspect.isawaitable(chunks):
                    chunks = await chunks
                if isinstance(chunks, AsyncGenerator):
                    opened.append(chunks)
                    async for chunk in chunks:
                        call.check_answer(chunk)
                        forwarded = True
                        yield chunk
                if not forwarded:
                    raise HandlerError(
                        "it forwarded nothing. Yield chunks of its own, or pass the model's on "
                        "with `async for chunk in next(request): yield chunk`."
                    )
                if not delegated:
                    call.report("done")
            except BaseException as error:
                call.failed(error, skippable=not forwarded)  # half a reply cannot be passed over
                async for chunk in open_inner():
                    yield chunk
            finally:
                for generator in reversed(opened):
                    await generator.aclose()

        return layer(0)

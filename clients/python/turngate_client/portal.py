"""The way between blocking code and an event loop that has a thread of its own."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self, TypeVar

from turngate_client.connection import DaemonGone, logger
from turngate_client.hooks import settled

T = TypeVar("T")

END: Any = object()  # of an iterator, since a future cannot carry StopIteration


class Portal:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._lock = threading.Lock()  # so that no call is posted to a loop that has ended
        self._is_open = True
        self._thread = threading.Thread(target=self._serve, name="turngate", daemon=True)
        self._observers = ThreadPoolExecutor(1, "turngate-observers")

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_open = False
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        self._observers.shutdown()

    def call(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        """Run it on the loop, and wait. Ctrl-C in this thread cancels it there."""
        if threading.current_thread() is self._thread:
            raise TypeError("an `async def` handler cannot call the sync client; make it plain")

        async def work() -> Any:
            return await settled(function(*args, **options))

        with self._lock:
            if not self._is_open:
                raise DaemonGone("The client has been closed.")
            outcome = asyncio.run_coroutine_threadsafe(work(), self._loop)
        try:
            return outcome.result()
        finally:
            outcome.cancel()

    def iterate(self, items: AsyncIterator[T]) -> Iterator[T]:
        while (item := self.call(anext, items, END)) is not END:
            yield item

    @contextlib.contextmanager
    def enter(self, manager: contextlib.AbstractAsyncContextManager[T]) -> Iterator[T]:
        stack = contextlib.AsyncExitStack()
        value = self.call(stack.enter_async_context, manager)
        try:
            yield value
            self._observers.submit(lambda: None).result()  # they may still need the client
        except BaseException as error:
            # In its place, since a KeyboardInterrupt raised in a task would stop the loop.
            stand_in = RuntimeError(f"the block raised {type(error).__name__}")
            self.call(stack.__aexit__, RuntimeError, stand_in, None)
            raise
        self.call(stack.aclose)

    def observer(self, function: Callable[[T], object]) -> Callable[[T], None]:
        """Observers share one thread, so that they see what happened in its order."""

        def observe(payload: T) -> None:
            try:
                function(payload)
            except Exception:
                logger.exception("An observer failed")

        def post(payload: T) -> None:
            self._observers.submit(contextvars.copy_context().run, observe, payload)

        return post


async def in_thread(function: Callable[..., T], /, *args: Any, **options: Any) -> T:
    """Not `to_thread`: its pool would let handlers starve each other, and hold up the exit."""
    outcome: Future[T] = Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(*args, **options))
            except (SystemExit, KeyboardInterrupt, StopIteration) as error:
                outcome.set_exception(RuntimeError(f"it raised {error!r}"))
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(outcome)

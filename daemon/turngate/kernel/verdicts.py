"""Checks what one listener does with its turn to answer, and reports it."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from turngate.kernel.context import Entry
from turngate.kernel.failures import HandlerError, HookFailure
from turngate_protocol.hooks import Hook

A = TypeVar("A")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    """A handler decided, rewrote or failed."""

    handler: str
    hook: Hook[Any, Any]
    payload: object
    outcome: str
    message: str | None
    seconds: float


@dataclass(frozen=True)
class Verdict(Generic[A]):
    answer: A
    by: str | None  # None for a waterfall's default


class Call:
    def __init__(
        self,
        report: Callable[[Report], None],
        hook: Hook[Any, Any],
        entry: Entry[Any],
        payload: Any,
    ) -> None:
        self.hook, self.entry, self.payload = hook, entry, payload
        self.inner_error: BaseException | None = None
        self._report = report
        self.started = time.perf_counter()

    def report(self, outcome: str, message: str | None = None) -> None:
        seconds = time.perf_counter() - self.started
        self._report(Report(self.entry.name, self.hook, self.payload, outcome, message, seconds))

    def check_change(self, changed: Any) -> None:
        if changed is self.payload:
            return
        if type(changed) is not type(self.payload):
            raise HandlerError(f"`next` takes a {type(self.payload).__name__}, not {changed!r:.80}")
        fields = [name for name, value in changed if value != getattr(self.payload, name)]
        if fixed := [name for name in fields if name not in self.hook.changeable]:
            raise HandlerError(f"it changed {', '.join(fixed)}, which no handler may change")
        if fields:
            self.report("rewrote")

    def check_answer(self, answer: object) -> None:
        if not isinstance(answer, self.hook.answers):
            names = ", ".join(kind.__name__ for kind in self.hook.answers) or "None"
            raise HandlerError(f"it gave {answer!r:.80}, not one of: {names}")

    def decided(self, answer: Any) -> Verdict[Any]:
        message = getattr(answer, "reason", None) or getattr(answer, "message", None)
        self.report(getattr(answer, "kind", "answered"), message)
        return Verdict(answer, self.entry.name)

    def verdict(self, answer: object) -> Verdict[Any] | None:
        """For modes with no `next`, where a listener may have nothing to say."""
        if answer is None or type(answer) is self.hook.no_objection:
            return None
        self.check_answer(answer)
        return self.decided(answer)

    def failed(self, error: BaseException, skippable: bool = True) -> None:
        """Raise, unless the listener may be passed over."""
        task = asyncio.current_task() if isinstance(error, asyncio.CancelledError) else None
        cancelled = task and task.cancelling()  # and not just something that the handler awaited
        if cancelled or error is self.inner_error or isinstance(error, GeneratorExit):
            raise error
        failure = HookFailure(self.entry.name, self.hook.name, error)
        if not isinstance(error, HandlerError):
            logger.error("%s", failure, exc_info=error)
        self.report(failure.outcome.replace("lost", "failed"), str(failure))
        if not (skippable and self.entry.options.get("on_failure") == "skip"):
            raise failure from error

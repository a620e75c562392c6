"""How a handler's failure is named."""

from typing import Literal

Outcome = Literal["failed", "timeout", "lost"]


class HandlerError(Exception):
    """Raised by a handler that can say in a sentence why it has no answer."""

    def __init__(self, cause: str, outcome: Outcome = "failed") -> None:
        super().__init__(cause)
        self.outcome = outcome


class HookFailure(Exception):
    """A blocking handler failed, so what it was asked about must not go ahead."""

    def __init__(self, handler: str, event: str, error: BaseException) -> None:
        known = isinstance(error, HandlerError)
        cause = error if known else f"{type(error).__name__}: {error}"
        super().__init__(f"Hook '{handler}' ({event}) failed: {cause}")
        self.outcome: Outcome = error.outcome if isinstance(error, HandlerError) else "failed"


def failures_in(error: BaseException) -> list[HookFailure]:
    """One, or the group that a parallel hook raises, or none."""
    errors = error.exceptions if isinstance(error, BaseExceptionGroup) else [error]
    return [each for each in errors if isinstance(each, HookFailure)]

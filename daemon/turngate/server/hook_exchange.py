"""What a client sends while one of its hooks is being asked, and how that is read."""

import asyncio
import functools
import itertools
import time
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from turngate.kernel.failures import HandlerError
from turngate.server.rpc import ClientError, Disconnected
from turngate_protocol.base import Json, Wire, explain
from turngate_protocol.errors import Code, TurngateError

_keys = itertools.count(1)


@dataclass
class NextCall:
    """A client's `hook/next`."""

    payload: Json | None
    answer: asyncio.Future[Wire]


class Exchange:
    """One `hook/invoke`: what the client sends about it, in order, and the time that is left."""

    def __init__(self, timeout_ms: int) -> None:
        self.key = f"hook-{next(_keys)}"
        self.timeout_ms = timeout_ms
        self.inbox: asyncio.Queue[Any] = asyncio.Queue()
        self.restart_clock()

    def restart_clock(self) -> None:
        self._seconds_left = self.timeout_ms / 1000

    async def receive(self) -> Any:
        """Only the time spent in here counts."""
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._seconds_left):
                item = await self.inbox.get()
        except TimeoutError:
            raise HandlerError(f"it timed out after {self.timeout_ms} ms", "timeout") from None
        self._seconds_left -= time.monotonic() - started
        if isinstance(item, HandlerError):
            raise item
        return item


def refuse(item: object, why: str) -> None:
    if isinstance(item, NextCall) and not item.answer.done():
        item.answer.set_exception(TurngateError(Code.INVALID_REQUEST, f"No answer: {why}."))


def with_changes(payload: Wire, changes: Json | None) -> Wire:
    try:
        return payload.model_validate(payload.to_wire() | changes) if changes else payload
    except ValidationError as error:
        raise HandlerError(f"its payload is invalid: {explain(error)}") from error


@functools.cache
def _by_kind(kinds: tuple[type[Wire], ...]) -> dict[str, type[Wire]]:
    return {kind.model_fields["kind"].default: kind for kind in kinds}


def parse_answer(reply: asyncio.Future[Any], kinds: tuple[type[Wire], ...]) -> Wire:
    try:
        answer, known = reply.result(), _by_kind(kinds)
        kind = answer.get("kind") if isinstance(answer, dict) else None
        if isinstance(kind, str) and kind in known:
            return known[kind].model_validate(answer)
    except Disconnected:
        raise
    except ClientError as error:
        raise HandlerError(str(error)) from error
    except ValidationError as error:
        raise HandlerError(f"its answer is invalid: {explain(error)}") from error
    if answer is None and "next" in known:
        cause = 'it neither answered nor delegated. To delegate, answer {"kind": "next"}'
    else:
        cause = f"it answered {answer!r:.200}"
    raise HandlerError(f"{cause}. An answer's `kind` is one of: {', '.join(known)}.")

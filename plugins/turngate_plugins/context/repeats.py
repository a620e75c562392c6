"""Tells a model that it keeps making one call, and getting one result."""

from collections import deque

import orjson
from pydantic import Field

from turngate.api import CALL_FINISHING, Context, Invocation, Settings


class Config(Settings):
    times: int = Field(default=3, ge=2, le=100)


class Recent:
    def __init__(self) -> None:
        self.turn = 0
        self.calls: deque[int] = deque()  # hashes


def apply(ctx: Context, config: Config) -> None:
    @ctx.on(CALL_FINISHING)
    def notice_repeats(invocation: Invocation) -> None:
        recent, call, turn = invocation.session.state(Recent), invocation.block, invocation.turn
        if recent.turn != turn.number or invocation.changed_file:  # a changed file is progress
            # Twice as long, to catch two calls that take turns.
            recent.turn, recent.calls = turn.number, deque(maxlen=2 * config.times)
        if invocation.result is None:
            return
        arguments = orjson.dumps(call.arguments, option=orjson.OPT_SORT_KEYS)
        mark = hash((call.name, arguments, call.malformed, invocation.result.model_dump_json()))
        recent.calls.append(mark)
        if recent.calls.count(mark) == config.times:
            recent.calls.clear()
            turn.tell(
                f"You have called {call.name} {config.times} times with the same arguments, and "
                "got the same result each time. Unless you are waiting for something, try another "
                "way, or say what stops you.",
                source="repeats",
            )

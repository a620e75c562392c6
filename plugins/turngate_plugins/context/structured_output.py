"""Holds a turn's final answer to its `outputSchema`."""

import re
from dataclasses import dataclass
from typing import Any

import orjson
from pydantic import Field

from turngate.api import OUTPUT_READER, Context, Settings, Turn, schema_checker

MAX_DEPTH = 100
SOURCE = "structured-output"


class Config(Settings):
    max_retries: int = Field(default=2, ge=0, le=20)


@dataclass
class Retries:
    used: int = 0


class Reader:
    def __init__(self, config: Config) -> None:
        self._max_retries = config.max_retries

    def announce(self, turn: Turn) -> None:
        turn.session.state(Retries).used = 0
        turn.tell(_demand(turn), source=SOURCE)

    def read(self, turn: Turn) -> str | None:
        assert turn.output_schema is not None
        try:
            turn.output = parse(turn.text)
            problem = schema_checker(turn.output_schema)(turn.output)
        except ValueError as error:
            problem = str(error)
        if problem is None:
            return None
        retries = turn.session.state(Retries)
        if retries.used == self._max_retries:
            return f"The answer does not match outputSchema: {problem}"
        retries.used += 1
        # With the schema again, since a compaction may have taken it.
        turn.tell(f"That answer cannot be used: {problem}\n\n{_demand(turn)}", source=SOURCE)
        turn.wants_step = True
        return None


def _demand(turn: Turn) -> str:
    return (
        "When you have finished this request, make your last message one JSON value, with no other "
        f"text, that matches this JSON Schema:\n{orjson.dumps(turn.output_schema).decode()}"
    )


def parse(answer: str) -> Any:
    """The answer as JSON, or else its one fenced block. Of two blocks, either could be meant."""
    pieces = re.split(r"(?m)^[ \t]*```+[\w \t]*\r?$", answer)
    try:
        value = orjson.loads(pieces[1] if len(pieces) == 3 else answer)
    except ValueError as error:
        raise ValueError(f"it is not one JSON value ({error})") from error
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = (each for each in level if isinstance(each, dict | list))
        level = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
    if level:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    return value


def apply(ctx: Context, config: Config) -> None:
    ctx.provide(OUTPUT_READER, Reader(config))

"""What the loop and the server leave to plugins: fitting the window, and reading an answer."""

from dataclasses import dataclass
from typing import Protocol

from turngate.kernel.context import Service
from turngate.sessions.session import Session
from turngate.sessions.turn import Turn
from turngate_protocol.hooks import Serial
from turngate_protocol.payloads import RequestConfig


@dataclass(frozen=True)
class NextRequest:
    turn: Turn
    config: RequestConfig


# The model is chosen and the header logged, but the history has not been read yet.
REQUEST_STARTING = Serial[NextRequest, None]("request/starting", NextRequest)


class Compactor(Protocol):
    async def compact(self, session: Session, instructions: str | None) -> bool:
        """Summarize an idle session. False if there is nothing new. Raises `ModelError`."""


class OutputReader(Protocol):
    """For a turn that has an `output_schema`."""

    def announce(self, turn: Turn) -> None:
        """Tell the model what to answer."""

    def read(self, turn: Turn) -> str | None:
        """Set `turn.output`, or ask for another step, or say why the turn fails."""


COMPACTOR = Service[Compactor]("compactor")
OUTPUT_READER = Service[OutputReader]("structured-output")

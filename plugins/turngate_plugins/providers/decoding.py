"""What the stream decoders of all model APIs share. They do no I/O."""

from abc import ABC, abstractmethod

import orjson

from turngate.api import Chunk, Finish, ReasoningDelta, TextDelta, Usage
from turngate_plugins.providers.calls import CallAssembler
from turngate_plugins.providers.failures import Refusal, failed
from turngate_protocol.base import Json

FILTERED = "The provider's content filter stopped the reply."


class Decoder(ABC):
    """Turns one API's events into chunks. Its methods may raise `Refusal` or `ModelError`."""

    api: str

    def __init__(self) -> None:
        self.complete = False  # the reply is whole, though its usage may still follow
        self.done = False  # nothing more will come
        self._calls = CallAssembler()
        self._reasoning: list[str] = []
        self._text: list[str] = []
        self._usage: Usage | None = None

    def feed(self, events: list[bytes]) -> list[Chunk]:
        """The events of one read become at most one chunk of each kind, and one for each call."""
        if self.done or not events:
            return []
        try:
            self._parse(events)
            chunks: list[Chunk] = []
            if self._reasoning:
                chunks.append(ReasoningDelta(text="".join(self._reasoning)))
            if self._text:
                chunks.append(TextDelta(text="".join(self._text)))
            self._reasoning, self._text = [], []
            return [*chunks, *self._calls.take()]
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            message = f"The model's server sent an event that is not in {self.api} format."
            raise failed("fatal", message) from error

    def finish(self) -> Finish:
        if not self.complete:
            raise failed("transient", "The model's stream ended before its reply was complete.")
        return self._finish()

    def _parse(self, events: list[bytes]) -> None:
        for data in events:
            if self.done:
                return
            try:
                event = orjson.loads(data)
            except ValueError:
                if data.lstrip().startswith(b"{") and not self.complete:
                    raise failed("transient", "The model's stream held a broken event.") from None
                self._read_marker(data.strip())
                continue
            if type(event) is dict:
                if event.get("error") or (event.get("type") or event.get("object")) == "error":
                    raise Refusal(event)
                self._read(event)

    def _read_marker(self, data: bytes) -> None:  # noqa: B027
        """Data that is not JSON: a keep-alive, unless the API gives it a meaning."""

    @abstractmethod
    def _read(self, event: Json) -> None: ...

    @abstractmethod
    def _finish(self) -> Finish: ...

"""What a provider is, and the service that chooses among them."""

from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from turngate.kernel.context import Service, Slot
from turngate_protocol.content import Chunk, ModelSettings
from turngate_protocol.messages import ModelRow
from turngate_protocol.payloads import Failure, ModelRequest, RequestConfig


class ModelError(Exception):
    """A model request failed. `agent/request-error` decides what follows."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


@dataclass(frozen=True)
class Provider:
    """`stream` ends with a `Finish` or raises `ModelError`. `models` maps names to windows."""

    name: str
    stream: Callable[[ModelRequest], AsyncGenerator[Chunk, None]]
    key_variable: str | None = None
    default_model: str | None = None
    models: Mapping[str, int] = field(default_factory=dict)


class Models(Protocol):
    def resolve(self, name: str | None) -> RequestConfig:
        """The settings for `PROVIDER/MODEL`, or for the default. Raises `ConfigurationError`."""

    def notice(self) -> str | None:
        """Says which model is the default, if the user did not choose it."""

    def context_window(self, settings: ModelSettings) -> int: ...

    def rows(self) -> list[ModelRow]: ...


PROVIDERS = Slot[Provider]("providers")
MODELS = Service[Models]("models")

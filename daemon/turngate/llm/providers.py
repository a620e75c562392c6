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
    """`stream` ends with a `Finish` or raises `ModelError`. `models` maps names to windows.

    A provider that has a server names a `base_url`, a `base_url_variable`, or both.
    """

    name: str
    stream: Callable[[ModelRequest], AsyncGenerator[Chunk, None]]
    key_variable: str | None = None
    default_model: str | None = None
    models: Mapping[str, int] = field(default_factory=dict)
    key_optional: bool = False
    base_url: str | None = None
    base_url_variable: str | None = None


@dataclass(frozen=True)
class Endpoint:
    """Where a provider's requests go. `idle_timeout` is in seconds."""

    provider: Provider
    base_url: str
    key: str | None = field(repr=False)
    idle_timeout: float


class Models(Protocol):
    def resolve(self, name: str | None) -> RequestConfig:
        """The settings for `PROVIDER/MODEL`, or for the default. Raises `ConfigurationError`."""

    def endpoint(self, provider: str) -> Endpoint:
        """A provider's server and key, in the current session. Raises `ConfigurationError`."""

    def notice(self) -> str | None:
        """Says which model is the default, if the user did not choose it."""

    def context_window(self, settings: ModelSettings) -> int: ...

    def rows(self) -> list[ModelRow]: ...


PROVIDERS = Slot[Provider]("providers")
MODELS = Service[Models]("models")

"""Chooses the model, and decides which server and key each provider gets."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from turngate.api import (
    MODELS,
    PROVIDERS,
    SETUP,
    ConfigurationError,
    Context,
    Endpoint,
    Provider,
    RequestConfig,
    Settings,
    current_session,
    unknown,
)
from turngate_protocol.content import ModelSettings
from turngate_protocol.messages import ModelRow

UNKNOWN_WINDOW = 128_000


def _check_url(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("a base URL looks like https://HOST/PATH or http://HOST:PORT/PATH")
    return url


class Config(Settings):
    default: str | None = None
    base_url: Annotated[str, AfterValidator(_check_url)] | None = None
    context_window: int | None = Field(default=None, gt=0)
    max_tokens: int | None = Field(default=None, gt=0)
    effort: str | None = None
    temperature: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    idle_timeout_ms: int = Field(default=300_000, gt=0)


class ModelChoice:
    def __init__(self, ctx: Context, config: Config) -> None:
        self._ctx, self._config = ctx, config
        self._env = ctx.get(SETUP).launch.env

    def resolve(self, name: str | None) -> RequestConfig:
        if not (name := name or self._default()):
            raise ConfigurationError(self._how_to_choose())
        provider_name, _, model = name.partition("/")
        if not model:
            raise ConfigurationError(
                f"A model is named PROVIDER/MODEL, such as ollama/qwen3, not '{name}'."
            )
        self._endpoint(self._provider(provider_name), name)  # fail before a request is made
        return RequestConfig(
            provider=provider_name,
            model=model,
            max_tokens=self._config.max_tokens,
            temperature=self._config.temperature,
            effort=self._config.effort,
        )

    def endpoint(self, provider: str) -> Endpoint:
        return self._endpoint(self._provider(provider), current_session().top.listing.choices.model)

    def notice(self) -> str | None:
        if self._config.default or not (provider := self._first_with_key()):
            return None
        return (
            f"Using {self._default()}, because {provider.key_variable} is set. "
            "Choose another model with --model."
        )

    def context_window(self, settings: ModelSettings) -> int:
        return self._window(settings.provider, settings.model)

    def rows(self) -> list[ModelRow]:
        names = [self._default()] + [
            f"{provider.name}/{model}"
            for provider in self._ctx.items(PROVIDERS)
            for model in (provider.default_model, *provider.models)
            if model
        ]
        return [self._row(name) for name in dict.fromkeys(names) if name]

    def _row(self, name: str) -> ModelRow:
        provider, _, model = name.partition("/")
        try:
            available = bool(self.resolve(name))
        except ConfigurationError:
            available = False
        return ModelRow(id=name, context_window=self._window(provider, model), available=available)

    def _window(self, provider: str, model: str) -> int:
        known = self._providers().get(provider)
        return self._config.context_window or (known and known.models.get(model)) or UNKNOWN_WINDOW

    def _providers(self) -> dict[str, Provider]:
        return {provider.name: provider for provider in self._ctx.items(PROVIDERS)}

    def _provider(self, name: str) -> Provider:
        if name not in (providers := self._providers()):
            raise ConfigurationError(unknown("provider", name, providers))
        return providers[name]

    def _variable(self, name: str | None) -> str:
        return self._env.get(name, "").strip() if name else ""

    def _candidates(self) -> list[Provider]:
        """Those that a key alone can choose, which the mock is not."""
        return [p for p in self._providers().values() if p.key_variable and p.default_model]

    def _first_with_key(self) -> Provider | None:
        return next((p for p in self._candidates() if self._variable(p.key_variable)), None)

    def _default(self) -> str | None:
        if self._config.default:
            return self._config.default
        provider = self._first_with_key()
        return f"{provider.name}/{provider.default_model}" if provider else None

    def _how_to_choose(self) -> str:
        variables = ", ".join(str(provider.key_variable) for provider in self._candidates())
        return (
            f"No model is set and no key was found. Export a provider's key ({variables}), or "
            "name a local model: --model ollama/NAME, or --model compatible/NAME --base-url URL."
        )

    def _endpoint(self, provider: Provider, session_model: str | None) -> Endpoint:
        key = self._variable(provider.key_variable)
        if provider.key_variable and not key and not provider.key_optional:
            raise ConfigurationError(
                f"The provider '{provider.name}' needs a key. Export {provider.key_variable}."
            )
        if not (key.isascii() and key.isprintable()):
            raise ConfigurationError(f"{provider.key_variable} holds characters that no key has.")
        base_url = self._base_url(provider, session_model)
        return Endpoint(provider, base_url, key or None, self._config.idle_timeout_ms / 1000)

    def _base_url(self, provider: Provider, session_model: str | None) -> str:
        if self._config.base_url:
            # It was written with one provider in mind, and must not receive another's key.
            meant_for = (self._default() or session_model or "").partition("/")[0]
            if provider.name == meant_for or not provider.base_url:
                return self._config.base_url
        if url := self._variable(provider.base_url_variable):
            try:
                return _check_url(url)
            except ValueError as error:
                raise ConfigurationError(f"{provider.base_url_variable}: {error}") from error
        if provider.base_url_variable and not provider.base_url:
            raise ConfigurationError(
                f"The provider '{provider.name}' needs its server's address. "
                "Pass --base-url, such as http://127.0.0.1:8080/v1."
            )
        return provider.base_url or ""


def apply(ctx: Context, config: Config) -> None:
    ctx.provide(MODELS, ModelChoice(ctx, config))

"""The providers that speak Chat Completions."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Literal

from pydantic import Field

from turngate.api import MODELS, PROVIDERS, Chunk, Context, ModelRequest, Provider, Settings
from turngate_plugins.providers.chat_request import Dialect, encode_request
from turngate_plugins.providers.chat_stream import ChatDecoder
from turngate_plugins.providers.transport import shared_transport

inject = [MODELS]

Name = Literal["deepseek", "openrouter", "gemini", "ollama", "compatible"]

_DIALECTS: dict[Name, Dialect] = {
    "deepseek": Dialect(required_reasoning_field="reasoning_content", thinking_switch=True),
    "openrouter": Dialect(nested_effort=True),
    "gemini": Dialect(requires_signatures=True),
    "ollama": Dialect(),
    "compatible": Dialect(),
}


class Config(Settings):
    replay_reasoning: dict[Name, bool] = Field(default_factory=dict)


def apply(ctx: Context, config: Config) -> None:
    transport = shared_transport(ctx)
    dialects: dict[str, Dialect] = {
        name: replace(dialect, replay_reasoning=config.replay_reasoning.get(name, True))
        for name, dialect in _DIALECTS.items()
    }

    def stream(request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        endpoint = transport.endpoint(request.provider)
        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        body = encode_request(request, dialects[request.provider])
        return transport.stream(endpoint, "/chat/completions", headers, body, ChatDecoder())

    # Where several keys are set, the first of these gives the default model.
    for provider in (
        Provider(
            "deepseek",
            stream,
            key_variable="DEEPSEEK_API_KEY",
            base_url="https://api.deepseek.com",
            base_url_variable="DEEPSEEK_BASE_URL",
            default_model="deepseek-flash",
            models={"deepseek-flash": 1_000_000, "deepseek-v4-pro": 1_000_000},
        ),
        Provider(
            "openrouter",
            stream,
            key_variable="OPENROUTER_API_KEY",
            base_url="https://openrouter.ai/api/v1",
            base_url_variable="OPENROUTER_BASE_URL",
            default_model="openrouter/auto",
        ),
        Provider(
            "gemini",
            stream,
            key_variable="GEMINI_API_KEY",
            base_url="https://generativelanguage.googleapis.com/v1beta/openai",
            base_url_variable="GEMINI_BASE_URL",
            default_model="gemini-3.8-flash",
        ),
        Provider(
            "ollama",
            stream,
            base_url="http://localhost:11434/v1",
            base_url_variable="OLLAMA_BASE_URL",
        ),
        Provider(
            "compatible",
            stream,
            key_variable="TURNGATE_API_KEY",
            key_optional=True,
            base_url_variable="TURNGATE_BASE_URL",
        ),
    ):
        ctx.add(PROVIDERS, provider)

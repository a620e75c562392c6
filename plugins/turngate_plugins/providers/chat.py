"""The providers that speak Chat Completions."""

from collections.abc import AsyncGenerator
from typing import Literal

from pydantic import Field

from turngate.api import MODELS, PROVIDERS, Chunk, Context, ModelRequest, Provider, Settings

inject = [MODELS]

Name = Literal["deepseek", "openrouter", "gemini", "ollama", "compatible"]


class Config(Settings):
    replay_reasoning: dict[Name, bool] = Field(default_factory=dict)


def apply(ctx: Context, config: Config) -> None:
    without_replay = {name for name, replay in config.replay_reasoning.items() if not replay}

    def stream(request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        from turngate_plugins.providers.chat_request import dialect_of, encode_request
        from turngate_plugins.providers.chat_stream import ChatDecoder
        from turngate_plugins.providers.transport import post

        dialect = dialect_of(request.provider, request.provider not in without_replay)
        body = encode_request(request, dialect)
        return post(ctx, request.provider, "/chat/completions", body, ChatDecoder())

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

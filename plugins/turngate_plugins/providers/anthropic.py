"""The provider `anthropic`, which speaks Messages."""

from collections.abc import AsyncGenerator

from turngate.api import MODELS, PROVIDERS, Chunk, Context, ModelRequest, Provider, Settings

inject = [MODELS]

_MODELS = ["opus-5-6", "sonnet-5-6", "fable-5-2", "haiku-5-5", "opus-5-5", "sonnet-5-5"]
_WINDOWS = {f"claude-{name}": 1_000_000 for name in _MODELS} | {"claude-haiku-4-5": 200_000}


class Config(Settings):
    replay_reasoning: bool = True


def apply(ctx: Context, config: Config) -> None:
    def stream(request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        from turngate_plugins.providers import messages

        return messages.stream(ctx, request, config.replay_reasoning)

    provider = Provider(
        "anthropic",
        stream,
        key_variable="ANTHROPIC_API_KEY",
        base_url="https://api.anthropic.com",
        base_url_variable="ANTHROPIC_BASE_URL",
        default_model="claude-sonnet-5-6",
        models=_WINDOWS,
    )
    ctx.add(PROVIDERS, provider)

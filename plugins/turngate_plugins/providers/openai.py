"""The provider `openai`, which speaks Responses."""

from collections.abc import AsyncGenerator

from turngate.api import (
    MODELS,
    PROVIDERS,
    Chunk,
    Context,
    ModelRequest,
    Provider,
    Settings,
    current_session,
)

inject = [MODELS]

_MODELS = ["gpt-6.2-sol", "gpt-6.2-astra", "gpt-6.1-terra", "gpt-6-luna", "gpt-5.6-sol"]
_INPUT_LIMIT = 922_000  # the rest of their 1,050,000 tokens is kept for output


class Config(Settings):
    replay_reasoning: bool = True


def apply(ctx: Context, config: Config) -> None:
    def stream(request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        from turngate_plugins.providers.responses_request import encode_request
        from turngate_plugins.providers.responses_stream import ResponsesDecoder
        from turngate_plugins.providers.transport import post

        body = encode_request(request, config.replay_reasoning, current_session().listing.id)
        return post(ctx, request.provider, "/responses", body, ResponsesDecoder(request.max_tokens))

    provider = Provider(
        "openai",
        stream,
        key_variable="OPENAI_API_KEY",
        base_url="https://api.openai.com/v1",
        base_url_variable="OPENAI_BASE_URL",
        default_model="gpt-6.2-sol",
        models=dict.fromkeys(_MODELS, _INPUT_LIMIT),
    )
    ctx.add(PROVIDERS, provider)

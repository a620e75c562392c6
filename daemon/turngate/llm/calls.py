"""The one way to call a model: through `llm/stream`, to the request's provider."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from turngate.kernel.settings import unknown
from turngate.llm.providers import MODELS, PROVIDERS, ModelError
from turngate.llm.reply import Reply
from turngate.sessions.session import Session
from turngate_protocol.content import Chunk
from turngate_protocol.hooks import STREAM
from turngate_protocol.payloads import Failure, ModelRequest, RequestConfig


def session_model(session: Session) -> RequestConfig:
    return session.get(MODELS).resolve(session.top.listing.choices.model)


async def call_model(
    session: Session,
    request: ModelRequest,
    reply: Reply | None = None,
    on_chunk: Callable[[Chunk], None] | None = None,
) -> Reply:
    """Fills and returns `reply`. Raises `ModelError` or `HookFailure`."""

    def ask_provider(request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        providers = {provider.name: provider for provider in session.hooks.items(PROVIDERS)}
        if request.provider not in providers:
            message = unknown("provider", request.provider, providers)
            raise ModelError(Failure(kind="fatal", message=message))
        return providers[request.provider].stream(request)

    reply = reply or Reply()
    with session.as_current():
        async with aclosing(session.hooks.stream(STREAM, request, ask_provider)) as chunks:
            async for chunk in chunks:
                reply.add(chunk)
                if on_chunk:
                    on_chunk(chunk)
    return reply

"""Makes an Anthropic Messages request, and makes it again without signatures that are refused."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from turngate.api import Chunk, Context, ModelError, ModelRequest, current_session
from turngate_plugins.providers.messages_request import encode_request, signatures
from turngate_plugins.providers.messages_stream import MessagesDecoder
from turngate_plugins.providers.transport import bearer, shared_transport

VERSION = "2026-10-21"
VERSION_WITH_TEMPERATURE = "2023-06-01"
_BAD_SIGNATURE = re.compile("bound to a different conversation|Invalid `signature`")


class _Refused(set[str]):
    """A session's signatures that are not to be sent again."""


async def stream(
    ctx: Context, request: ModelRequest, replay_reasoning: bool
) -> AsyncGenerator[Chunk, None]:
    transport = shared_transport(ctx)
    endpoint = transport.endpoint(request.provider)
    # Anthropic's base URL has no /v1, but a local server's is usually written with it.
    path = "/messages" if endpoint.base_url.rstrip("/").endswith("/v1") else "/v1/messages"
    headers = bearer(endpoint) | {
        "x-api-key": endpoint.key or "",  # all that some gateways read
        "anthropic-version": VERSION if request.temperature is None else VERSION_WITH_TEMPERATURE,
    }
    refused: set[str] = current_session().state(_Refused)
    if request.purpose != "turn":
        refused = set(refused)  # a signature that a side call cannot use may still fit the turn
    while True:
        body = encode_request(request, replay_reasoning, refused)
        reply = transport.stream(endpoint, path, headers, body, MessagesDecoder())
        try:
            async with aclosing(reply):
                async for chunk in reply:
                    yield chunk
            return
        except ModelError as error:
            if error.failure.status != 400 or not _BAD_SIGNATURE.search(error.failure.message):
                raise
            sent = {each for message in request.messages for each in signatures(message)}
            if sent <= refused:
                raise
            refused |= sent

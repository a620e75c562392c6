"""Posts a request and streams the reply's events, for any model API."""

import asyncio
import contextlib
import importlib
from collections.abc import AsyncGenerator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from turngate.api import (
    MODELS,
    SETUP,
    Chunk,
    ConfigurationError,
    Context,
    Endpoint,
    Failure,
    ModelError,
    Service,
    redact,
)
from turngate_plugins.providers import network
from turngate_plugins.providers.decoding import Decoder
from turngate_plugins.providers.failures import Refusal, classify, failed, parse_body
from turngate_plugins.providers.sse import EventSplitter

if TYPE_CHECKING:
    import aiohttp

CONNECT_SECONDS = 10
LINGER_SECONDS = 0.25  # for the end of a body whose last event has come
MAX_ERROR_BYTES = 64 * 1024
MAX_MESSAGE_LENGTH = 1000


class Transport:
    """A tree's connections to model servers. Get it with `shared_transport`."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._client: aiohttp.ClientSession | None = None
        self._routes: dict[tuple[str, str], dict[str, Any]] = {}

    def endpoint(self, provider: str) -> Endpoint:
        try:
            return self._ctx.get(MODELS).endpoint(provider)
        except ConfigurationError as error:  # a hook chose this provider
            raise failed("fatal", str(error)) from error

    async def stream(
        self,
        endpoint: Endpoint,
        path: str,
        headers: Mapping[str, str],
        body: bytes,
        decoder: Decoder,
    ) -> AsyncGenerator[Chunk, None]:
        client = self._client or await self._open()
        known = self._routes.get((endpoint.base_url, path))
        route = known or await self._route(endpoint, path)
        import aiohttp

        # A redirect could carry the key, or the user's code, to another server.
        send = partial(client.post, **route, headers=headers, data=body, allow_redirects=False)
        splitter = EventSplitter()
        try:
            async with asyncio.timeout(endpoint.idle_timeout):
                try:
                    response = await send()
                except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionError):
                    if not known:
                        raise
                    response = await send()  # llama-server closes kept connections unannounced
            async with response:
                if response.status != 200:
                    raise await _refusal(response)
                stray = b""  # what came in place of events
                while not (decoder.done or response.content.at_eof()):
                    async with asyncio.timeout(endpoint.idle_timeout):
                        data = await response.content.readany()
                    if response.content_type != "text/event-stream":
                        stray += data[: MAX_ERROR_BYTES - len(stray)]
                    for chunk in decoder.feed(splitter.feed(data)):
                        yield chunk
                for chunk in decoder.feed(splitter.end()):
                    yield chunk
                if stray.lstrip().startswith((b"{", b"[", b"<")):
                    raise _not_a_stream(stray)
                await _drain(response)
        except Refusal as refusal:
            raise self._error(classify(refusal, endpoint.provider)) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            if not decoder.complete:
                raise self._error(_connection_failure(error, endpoint)) from None
        yield decoder.finish()

    def _error(self, failure: Failure) -> ModelError:
        """A server's words are shown to the user: one short line, without keys."""
        message = " ".join(redact(self._ctx, failure.message).split())[:MAX_MESSAGE_LENGTH]
        return ModelError(failure.replace(message="".join(filter(str.isprintable, message))))

    async def _open(self) -> "aiohttp.ClientSession":
        await asyncio.to_thread(importlib.import_module, "aiohttp")  # other sessions go on
        import aiohttp

        if self._client is None:
            self._client = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
                headers={"Content-Type": "application/json", "User-Agent": "turngate"},
            )
            self._ctx.defer(self._client.close)
        return self._client

    async def _route(self, endpoint: Endpoint, path: str) -> dict[str, Any]:
        env = self._ctx.get(SETUP).launch.env
        base = urlsplit(endpoint.base_url)
        url = base._replace(path=base.path.rstrip("/").removesuffix(path) + path)
        route: dict[str, Any] = {"url": url.geturl(), "proxy": network.proxy_for(url, env)}
        if url.scheme == "https" or (route["proxy"] or "").startswith("https"):
            route["ssl"] = await asyncio.to_thread(network.tls_context, env)
        return self._routes.setdefault((endpoint.base_url, path), route)


_TRANSPORT = Service[Transport]("model-transport")


def shared_transport(ctx: Context) -> Transport:
    """The first provider row to ask makes it, so that any of them can be disabled."""
    if ctx.find(_TRANSPORT) is None:
        ctx.provide(_TRANSPORT, Transport(ctx))
    return ctx.get(_TRANSPORT)


def bearer(endpoint: Endpoint) -> dict[str, str]:
    return {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}


def post(
    ctx: Context, provider: str, path: str, body: bytes, decoder: Decoder
) -> AsyncGenerator[Chunk, None]:
    """A request that needs no header but its key."""
    transport = shared_transport(ctx)
    endpoint = transport.endpoint(provider)
    return transport.stream(endpoint, path, bearer(endpoint), body, decoder)


async def _refusal(response: "aiohttp.ClientResponse") -> Refusal:
    import aiohttp

    body = b""
    with contextlib.suppress(aiohttp.ClientError, OSError):  # the status says enough
        async with asyncio.timeout(CONNECT_SECONDS):
            while len(body) < MAX_ERROR_BYTES and (data := await response.content.readany()):
                body += data
    return Refusal(parse_body(body), response.status, response.headers)


def _not_a_stream(body: bytes) -> Exception:
    if isinstance(parsed := parse_body(body), dict) and parsed.get("error"):
        return Refusal(parsed)
    return failed("fatal", "The model's server sent no event stream. Check the base URL.")


async def _drain(response: "aiohttp.ClientResponse") -> None:
    """Only a connection whose body was read to its end can be used again."""
    if not response.content.is_eof():
        async with asyncio.timeout(LINGER_SECONDS):
            while await response.content.readany():
                pass


def _connection_failure(error: Exception, endpoint: Endpoint) -> Failure:
    import aiohttp

    server = f"{endpoint.provider.name} server at {network.address(urlsplit(endpoint.base_url))}"
    if isinstance(error, aiohttp.ClientSSLError):
        advice = "For a private certificate authority, set SSL_CERT_FILE."
        return Failure(kind="fatal", message=f"TLS failed with the {server}. {advice} {error}")
    if isinstance(error, aiohttp.ClientHttpProxyError):  # its text would show the password
        message = f"The proxy answered HTTP {error.status} for the {server}."
        return Failure(kind="transient" if error.status >= 500 else "fatal", message=message)
    if isinstance(error, ValueError):
        cause = "a URL is not valid" if isinstance(error, aiohttp.InvalidURL) else error
        message = f"No request can be made to the {server}: {cause}. Check the base URL and proxy."
        return Failure(kind="fatal", message=message)
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        cause = getattr(error, "os_error", "no answer")
        path = "proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else "base URL"
        message = f"Cannot reach the {server} ({cause}). Check that it runs, and the {path}."
    elif isinstance(error, TimeoutError):
        message = (
            f"The {server} sent nothing for {endpoint.idle_timeout:g} s. "
            "If it is only slow, raise idleTimeoutMs in the row 'model'."
        )
    else:
        message = f"The connection to the {server} broke ({type(error).__name__})."
    return Failure(kind="transient", message=message)

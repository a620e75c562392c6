"""A server over streamable HTTP, with the launch's proxy and certificates."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client.streamable_http import streamable_http_client

from turngate.api import SETUP, Context
from turngate_plugins.bridges.mcp.plugin import ServerConfig
from turngate_plugins.providers.network import proxy_for, tls_context


class Http:
    def __init__(self, ctx: Context, config: ServerConfig, limit: int) -> None:
        self._env, self._limit = ctx.get(SETUP).launch.env, limit
        self._url, self._headers = config.url or "", config.headers
        self._status = 200

    def details(self) -> str:
        hint = " Check its `headers`." if self._status in (401, 403) else ""
        return f" Its last answer was HTTP {self._status}.{hint}" if self._status >= 300 else ""

    @contextlib.asynccontextmanager
    async def open(self, on_end: Callable[[], None]) -> AsyncIterator[tuple[Any, Any]]:
        """Nothing calls `on_end`: only a request shows that the server has gone."""
        async with (
            await asyncio.to_thread(self._client) as client,
            streamable_http_client(
                self._url, http_client=client, max_sse_event_size=self._limit
            ) as streams,
        ):
            yield streams

    def _client(self) -> httpx2.AsyncClient:
        url = urlsplit(self._url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("its `url` must start with http:// or https:// and name a host")
        for name, value in self._headers.items():
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"the header {name} holds a line break or a non-ASCII character")
        return httpx2.AsyncClient(
            headers=self._headers,
            proxy=proxy_for(url, self._env),
            verify=tls_context(self._env),
            trust_env=False,
            timeout=None,  # starts and calls have their own
            event_hooks={"response": [self._on_response]},
        )

    async def _on_response(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._status = response.status_code
        if "text/event-stream" not in response.headers.get("content-type", ""):
            response.stream = _Limited(response.stream, self._limit)  # the SDK limits only events


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, body: Any, limit: int) -> None:
        self._body, self._limit = body, limit

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            if (size := size + len(chunk)) > self._limit:
                raise httpx2.StreamError(f"it sent a message of more than {self._limit >> 20} MiB")
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()

"""One conversation with a server, through the SDK."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable
from importlib.metadata import version

import mcp_types as types
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from turngate.api import Context, Result, ToolError
from turngate_plugins.bridges.mcp.http import Http
from turngate_plugins.bridges.mcp.plugin import ServerConfig
from turngate_plugins.bridges.mcp.results import convert
from turngate_plugins.bridges.mcp.stdio import Stdio
from turngate_protocol.base import Json, explain

MAX_MESSAGE_BYTES = 16 * 1024 * 1024
MAX_TOOLS = MAX_PAGES = 1000

_CLIENT = types.Implementation(name="turngate", version=version("turngate"))

logger = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def connect(ctx: Context, config: ServerConfig) -> AsyncIterator["Connection"]:
    """Every failure leaves as a `ConnectionError` that says what is known of its cause."""
    transport = (Stdio if config.command else Http)(ctx, config, MAX_MESSAGE_BYTES)
    connection = Connection(transport, config.timeout_ms / 1000)
    try:
        async with asyncio.timeout(config.start_timeout_ms / 1000) as starting, connection.open():
            starting.reschedule(None)
            yield connection
    except Exception as error:
        late = f"it did not start within {config.start_timeout_ms} ms (startTimeoutMs)"
        cause = late if starting.expired() else _describe(error)
        raise ConnectionError(f"{cause.rstrip('.')}.{transport.details()}") from error
    finally:
        connection.closed.set()


class Connection:
    def __init__(self, transport: Stdio | Http, timeout: float) -> None:
        self.tools: list[types.Tool] = []
        self.closed = asyncio.Event()
        self._transport, self._timeout = transport, timeout
        self._news = asyncio.Event()  # the list has changed, or the server is lost
        self._loss: Exception | None = None
        self._client = Client(
            transport.open(lambda: self._lose(ConnectionError("Connection closed"))),
            client_info=_CLIENT,
            message_handler=self._on_message,
            cache=None,
            validate_tool_results=False,  # only the model reads them
        )

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        async with self._client, asyncio.TaskGroup() as group:
            self.tools = await self._list_tools()
            group.create_task(self._subscribe())
            yield

    async def changed_tools(self) -> list[types.Tool]:
        """Waits for a new list. Raises when the server is lost."""
        while True:
            await self._news.wait()
            self._news.clear()
            if self._loss:
                raise self._loss
            try:
                async with asyncio.timeout(self._timeout):
                    return await self._list_tools()
            except (MCPError, TimeoutError, ValueError) as error:  # calls may be under way
                logger.warning("An MCP server did not list its tools: %s", type(error).__name__)

    async def call(self, tool: str, arguments: Json, clean: Callable[[str], str]) -> Result:
        """On a cancel or a timeout the SDK tells the server, and drops its late answer."""
        try:
            async with asyncio.timeout(self._timeout):
                return convert(await self._client.call_tool(tool, arguments), clean)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            self._lose(error)
            raise ConnectionError from error
        except TimeoutError:
            late = f"did not answer within {self._timeout:g} s (timeoutMs). The call may have run."
            raise ToolError(late) from None
        except (MCPError, ValidationError) as error:
            raise ToolError(f"failed the call: {_describe(error)}") from None

    async def _list_tools(self) -> list[types.Tool]:
        if self._client.server_capabilities.tools is None:
            return []
        tools: dict[str, types.Tool] = {}
        cursor = None
        for _ in range(MAX_PAGES):
            page = await self._client.list_tools(cursor=cursor)
            tools.update((tool.name, tool) for tool in page.tools)
            if len(tools) > MAX_TOOLS:
                break
            if not (cursor := page.next_cursor):
                return list(tools.values())
        raise ValueError(f"its list has more than {MAX_TOOLS} tools or {MAX_PAGES} pages")

    async def _subscribe(self) -> None:
        """Older servers tell of changes unasked."""
        offered = self._client.server_capabilities.tools
        is_modern = self._client.protocol_version in MODERN_PROTOCOL_VERSIONS
        if not (is_modern and offered and offered.list_changed):
            return
        try:
            async with self._client.listen(tools_list_changed=True) as changes:
                self._news.set()  # one may have come since the listing
                async for _ in changes:
                    self._news.set()
        except Exception as error:
            logger.warning("An MCP server no longer tells of changes: %s", type(error).__name__)

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._news.set()

    def _lose(self, error: Exception) -> None:
        self._loss = self._loss or error
        self._news.set()


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ValidationError):
        return f"its answer is malformed: {explain(error):.500}"
    return f"{error!s:.2000}" or type(error).__name__

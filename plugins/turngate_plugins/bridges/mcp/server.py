"""One server's life: it starts on demand, offers its tools, fails, and starts again."""

import asyncio
import contextlib
import importlib
import time
from collections import deque
from typing import TYPE_CHECKING

from turngate.api import (
    SETUP,
    TOOLS,
    Context,
    Invocation,
    Plan,
    Result,
    Tool,
    ToolError,
    ToolSpec,
    redact,
)
from turngate_plugins.bridges.mcp.names import real_name, safe_name
from turngate_plugins.bridges.mcp.plugin import ServerConfig
from turngate_plugins.bridges.mcp.variables import Variables
from turngate_protocol.base import Json

if TYPE_CHECKING:
    import mcp_types

    from turngate_plugins.bridges.mcp.connection import Connection

MAX_STARTS, STARTS_WINDOW_SECONDS = 3, 300
MAX_DESCRIPTION = 4000
_STOP_SECONDS = 2
_RELIST_PAUSE_SECONDS = 0.05  # a burst of changes costs one listing


class Server:
    def __init__(self, ctx: Context, name: str, config: ServerConfig) -> None:
        self.settled = asyncio.Event()  # it is neither starting nor stopping
        self.settled.set()
        self._ctx, self._name, self._config = ctx, name, config
        self._label = f"MCP server '{name}'"
        self._variables = Variables(ctx.get(SETUP).launch.env)
        self._wanted = asyncio.Event()
        self._starts: deque[float] = deque(maxlen=MAX_STARTS)
        self._connection: Connection | None = None
        self._failure: str | None = None
        self._left_out: list[str] = []
        # The tools stay through a failure: a call to one restarts the server.
        self._offer = ctx.child()

    def start(self) -> None:
        """Unless it is running, or has been started too often of late."""
        recent = [at for at in self._starts if time.monotonic() - at < STARTS_WINDOW_SECONDS]
        if not self._wanted.is_set() and len(recent) < MAX_STARTS:
            self._starts.append(time.monotonic())
            self.settled.clear()
            self._wanted.set()

    def notices(self) -> list[str]:
        if self._failure:
            return [f"{self._label} failed: {self._failure}"]
        if not self._connection:
            return [f"{self._label} is still starting. Its tools will come at a later turn."]
        return self._left_out

    async def run(self) -> None:
        while await self._wanted.wait():
            # A task of its own: the SDK loses a cancel that comes together with a failure.
            attempt = asyncio.create_task(self._attempt())
            try:
                await asyncio.wait([attempt])
            finally:
                while attempt.cancel():
                    await asyncio.wait([attempt], timeout=_STOP_SECONDS)

    async def _attempt(self) -> None:
        try:
            await self._serve()
        except Exception as error:
            self._failure = self._clean(self._variables.mask(str(error)))
        finally:
            self._wanted.clear()
            self.settled.set()

    async def _serve(self) -> None:
        config = self._variables.expand(self._config)
        # The SDK takes half a second to import.
        await asyncio.to_thread(importlib.import_module, f"{__package__}.connection")
        from turngate_plugins.bridges.mcp.connection import connect

        async with connect(self._ctx, config) as connection:
            try:
                await self._offer_tools(connection.tools)
                self._connection, self._failure = connection, None
                self.settled.set()
                while True:
                    await self._offer_tools(await connection.changed_tools())
                    await asyncio.sleep(_RELIST_PAUSE_SECONDS)
            finally:
                self._connection = None
                self.settled.clear()

    async def _offer_tools(self, listed: "list[mcp_types.Tool]") -> None:
        tools, self._left_out = await asyncio.to_thread(self._build_tools, listed)
        await self._offer.unload()  # never suspends, so no turn sees half a list
        for tool in tools:
            self._offer.add(TOOLS, tool)

    def _build_tools(self, listed: "list[mcp_types.Tool]") -> tuple[list[Tool], list[str]]:
        tools, left_out = [], []
        for each in listed:
            try:
                tools.append(self._build_tool(each))
            except (ValueError, TypeError) as error:
                why = f"{self._label}: the tool {each.name!r:.200} is left out: {error!s:.500}"
                left_out.append(self._clean(why))
        return tools, left_out

    def _build_tool(self, listed: "mcp_types.Tool") -> Tool:
        identity = real_name(self._name, listed.name)
        title = self._clean(f"{self._name}: {listed.name}")

        async def prepare(arguments: Json) -> Plan:
            async def run(_: Invocation) -> Result:
                return await self._call(listed.name, arguments)

            # Its effects are unknown, whatever the server's annotations claim.
            return Plan(title, run, identity=identity)

        spec = ToolSpec(
            name=safe_name(identity),
            description=self._clean(listed.description or "")[:MAX_DESCRIPTION],
            input_schema={"properties": {}, **listed.input_schema},  # some providers insist
        )
        return Tool.from_schema(spec, prepare)

    async def _call(self, tool: str, arguments: Json) -> Result:
        connection = await self._connected()
        try:
            return await connection.call(tool, arguments, self._clean)
        except ConnectionError:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._config.timeout_ms / 1000):
                    await connection.closed.wait()
            raise ToolError(
                f"{self._label} failed during the call, which may have run and was not repeated: "
                f"{self._failure}"
            ) from None
        except ToolError as error:
            raise ToolError(f"{self._label} {self._variables.mask(str(error))}") from None

    async def _connected(self) -> "Connection":
        self.start()
        may_start = self._wanted.is_set()
        await self.settled.wait()
        if self._connection:
            return self._connection
        rule = f" (it gets {MAX_STARTS} starts in {STARTS_WINDOW_SECONDS // 60} minutes)"
        raise ToolError(f"{self._label} is not running{'' if may_start else rule}: {self._failure}")

    def _clean(self, text: str) -> str:
        return redact(self._ctx, text).encode(errors="replace").decode()

"""The servers of one tree, which all its sessions share. Its first turn starts them."""

import asyncio
import contextlib
import contextvars

from turngate.api import Context, Notice, Turn
from turngate_plugins.bridges.mcp.plugin import ServerConfig
from turngate_plugins.bridges.mcp.server import Server


class Told(set[str]):
    """The notices that a session has had."""


class Servers:
    def __init__(self, ctx: Context, configs: dict[str, ServerConfig], wait: float) -> None:
        self._ctx, self._wait = ctx, wait
        self._servers = [Server(ctx, name, config) for name, config in configs.items()]
        self._deadline: float | None = None

    async def prepare(self, turn: Turn) -> None:
        if self._deadline is None:
            self._deadline = asyncio.get_running_loop().time() + self._wait
            contextvars.Context().run(self._ctx.spawn, self._run())  # they outlive this session
        for server in self._servers:
            server.start()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(self._deadline):  # long past, for later turns
                for server in self._servers:
                    await server.settled.wait()
        told = turn.session.top.state(Told)
        for server in self._servers:
            for message in server.notices():
                if message not in told:
                    told.add(message)
                    turn.log(Notice(message=message))

    async def _run(self) -> None:
        async with asyncio.TaskGroup() as group:  # so that they also stop together
            for server in self._servers:
                group.create_task(server.run())

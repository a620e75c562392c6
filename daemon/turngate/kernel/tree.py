"""A tree is the mounted plugins of one launch in one workspace. It is never changed in place."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from turngate.kernel import loader
from turngate.kernel.context import Context, Registry
from turngate.kernel.launch import SETUP, Home, Launch, Setup
from turngate.kernel.patches import Row
from turngate.kernel.profiles import Composition, SessionPatch, compose
from turngate_protocol.base import Json
from turngate_protocol.errors import ConfigurationError


@dataclass
class Mount:
    row: Row
    state: Literal["active", "pending", "failed", "disabled"]
    problem: str | None = None
    config: Json = field(default_factory=dict)  # all layers merged


class Tree:
    def __init__(self, home: Home, launch: Launch, workspace: Path, rows: Composition) -> None:
        self.composition = rows
        self.launch = launch
        self.ctx = Context("tree", Registry())
        self.mounts = [Mount(row, "disabled") for row in rows.rows.values()]
        self.holders = 0
        waiting = self._load()
        modules = [Path(plugin.file) for plugin in waiting.values() if plugin.file]
        sources = frozenset([*rows.sources, *modules])
        self.ctx.provide(SETUP, Setup(home, launch, workspace, sources))
        while ready := [rank for rank, plugin in waiting.items() if not self._missing(plugin)]:
            self._apply(ready[0], waiting.pop(ready[0]))
        for rank, plugin in waiting.items():
            mount = self.mounts[rank]
            mount.problem = (
                f"{mount.row.layer}: row '{mount.row.id}' waits for the service "
                f"{self._missing(plugin)}, which no plugin provides. Add or enable the row that "
                "provides it, or take it out of `inject`."
            )
        self._failures, self._waits = self._problems("failed"), self._problems("pending")

    def _problems(self, state: str) -> str:
        return "\n".join(mount.problem or "" for mount in self.mounts if mount.state == state)

    def check(self) -> None:
        """No turn starts without a plugin that was asked for."""
        if problems := self._failures or self._waits:  # a failure is often why others wait
            raise ConfigurationError(problems)

    def is_reusable(self) -> bool:
        """A failure is tried again, since its cause may lie outside the files that were read."""
        return not self._failures and self.composition.is_current()

    def _load(self) -> dict[int, loader.Plugin]:
        plugins = {}
        for rank, mount in enumerate(self.mounts):
            if not mount.row.disabled:
                try:
                    plugins[rank] = loader.load(mount.row, self.composition)
                    mount.state, mount.config = "pending", plugins[rank].config
                except ConfigurationError as error:
                    mount.state, mount.problem = "failed", str(error)
        return plugins

    def _missing(self, plugin: loader.Plugin) -> str:
        services = self.ctx.registry.services
        return ", ".join(f"'{key.name}'" for key in plugin.inject if key not in services)

    def _apply(self, rank: int, plugin: loader.Plugin) -> None:
        mount = self.mounts[rank]
        ctx = Context(mount.row.id, self.ctx.registry, rank + 1)
        self.ctx.defer(ctx.unload)
        try:
            plugin.apply(ctx)
            mount.state = "active"
        except (Exception, SystemExit) as error:
            mount.state, mount.problem = "failed", str(loader.failure(mount.row, error))


class Trees:
    """Shares a tree among all who hold it, for as long as its files stay as they were."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._latest: dict[tuple[str, Path, str], Tree] = {}
        self._unloading: set[asyncio.Task[None]] = set()

    def hold(self, launch: Launch, workspace: Path, *patches: SessionPatch) -> Tree:
        key = launch.identity, workspace, repr([patch for patch in patches if patch])
        tree = self._latest.get(key)
        if tree is None or not tree.is_reusable():
            rows = compose(self._home, launch, workspace, *patches)
            tree = self._latest[key] = Tree(self._home, launch, workspace, rows)
        return self.share(tree)

    def share(self, tree: Tree) -> Tree:
        tree.holders += 1
        return tree

    def release(self, tree: Tree) -> None:
        tree.holders -= 1
        if not tree.holders:
            self._latest = {key: other for key, other in self._latest.items() if other is not tree}
            task = asyncio.create_task(tree.ctx.unload())
            self._unloading.add(task)
            task.add_done_callback(self._unloading.discard)

    async def close(self) -> None:
        await asyncio.gather(*self._unloading)

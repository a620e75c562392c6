"""What is mounted, in which order it runs, and whether a workspace may add to it."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from turngate.kernel.context import BY_ORDER, Entry
from turngate.kernel.dispatch import Dispatcher
from turngate.kernel.tree import Tree
from turngate.kernel.trust import WorkspaceConfig
from turngate.llm.keys import key_variables
from turngate.llm.providers import MODELS
from turngate.server.connection import Connection
from turngate.server.handlers.sessions import find_listing
from turngate.server.remote_hooks import RemoteHook
from turngate.server.routes import handles, invalid_params
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.hooks import HOOKS


@contextlib.asynccontextmanager
async def _tree(client: Connection, session_id: str | None) -> AsyncIterator[Tree]:
    """The running turn's, or else what this client's next turn would get, sound or not."""
    agent = client.daemon.agents.loaded.get(session_id or "")
    if agent and agent.session.turn:
        yield agent.session.turn.tree
        return
    listing = await find_listing(client, session_id) if session_id else None
    workspace = listing.workspace if listing else client.launch.cwd
    patches = (listing.choices.patch, listing.overlay) if listing else ()
    with client.daemon.tree(client.launch, workspace, *patches) as tree:
        yield tree


@handles(methods.PLUGIN_LIST)
async def list_plugins(client: Connection, params: m.MaybeSession) -> m.PluginList:
    async with _tree(client, params.session_id) as tree:
        rows = [
            m.PluginRow(
                id=each.row.id,
                name=each.row.name,
                state=each.state,
                layer=each.row.layer,
                message=each.problem,
            )
            for each in tree.mounts
        ]
        return m.PluginList(plugins=rows)


@handles(methods.MODEL_LIST)
async def list_models(client: Connection, params: m.MaybeSession) -> m.ModelList:
    async with _tree(client, params.session_id) as tree:
        tree.check()
        models = tree.ctx.find(MODELS)
        return m.ModelList(
            models=models.rows() if models else [], key_variables=sorted(key_variables(tree.ctx))
        )


@handles(methods.HOOK_LIST)
async def list_hooks(client: Connection, params: m.MaybeSession) -> m.HookList:
    async with _tree(client, params.session_id) as tree:
        registries = [tree.ctx.registry, client.ctx.registry]
        if params.session_id:
            async with client.daemon.agents.open(params.session_id) as agent:
                hooks = Dispatcher(registries, agent.session)
                found = [(name, entry) for name in HOOKS for entry in hooks.entries(HOOKS[name])]
        else:
            found = [
                (name, entry)
                for name, hook in HOOKS.items()
                for entry in sorted(
                    (entry for each in registries for entry in each.entries.get(hook, ())),
                    key=BY_ORDER,
                )
            ]
        return m.HookList(hooks=[_hook_row(name, entry) for name, entry in found])


def _hook_row(event: str, entry: Entry[Any]) -> m.HookRow:
    remote = isinstance(entry.value, RemoteHook)
    return m.HookRow(
        id=entry.name,
        event=event,
        owner=entry.context.name,
        remote=remote,
        tools=entry.value.spec.tools if remote else None,
        on_failure=entry.options.get("on_failure", "block"),
    )


@handles(methods.TRUST_STATUS)
async def trust_status(client: Connection, params: m.Workspace) -> m.TrustStatus:
    config = WorkspaceConfig.read(Path(params.cwd).resolve())
    files = {
        str(path): source.decode(errors="replace")
        for path, source in config.files.items()
        if source is not None
    }
    trusted = not config.needs_trust(client.daemon.home)
    return m.TrustStatus(trusted=trusted, digest=config.digest, files=files)


@handles(methods.TRUST_GRANT)
async def grant_trust(client: Connection, params: m.GrantTrust) -> m.Empty:
    config = WorkspaceConfig.read(Path(params.cwd).resolve())
    if config.digest != params.digest:
        raise invalid_params("digest: the files have changed since they were shown")
    config.trust(client.daemon.home)
    return m.Empty()

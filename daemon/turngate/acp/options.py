"""What an editor chooses for a session: the model, the preset and MCP servers."""

import re
from collections.abc import Iterable

from acp import schema as s
from turngate_protocol.base import Json
from turngate_protocol.errors import Code, TurngateError
from turngate_protocol.messages import ModelRow, SessionInfo

PRESETS = {
    "read-only": "Changes nothing",
    "ask": "Asks before edits and commands",
    "workspace-write": "Edits the workspace and runs sandboxed commands without asking",
    "full-access": "Does not ask, and has no sandbox",
}


def config_options(info: SessionInfo, models: list[ModelRow]) -> list[Json]:
    options = []
    if info.permissions:
        presets = [{"value": id, "name": id, "description": text} for id, text in PRESETS.items()]
        options.append(_select("permissions", "mode", info.permissions, presets))
    if info.model:
        ids = dict.fromkeys([*(row.id for row in models if row.available), info.model])
        choices = [{"value": id, "name": id} for id in ids]
        options.append(_select("model", "model", info.model, choices))
    return options


def _select(id: str, category: str, current: str, options: list[dict[str, str]]) -> Json:
    head = {"id": id, "name": id.title(), "category": category, "type": "select"}
    return {**head, "currentValue": current, "options": options}


def modes(info: SessionInfo) -> Json | None:
    """The presets again, for editors that know no config options."""
    presets = [{"id": id, "name": id, "description": text} for id, text in PRESETS.items()]
    return info.permissions and {"currentModeId": info.permissions, "availableModes": presets}


def mcp_patch(servers: Iterable[object]) -> list[Json]:
    configs: Json = {}
    for server in servers:
        config: Json
        if isinstance(server, s.McpServerStdio):
            config = {
                "command": _literal(server.command),
                "args": [_literal(each) for each in server.args],
                "env": {each.name: _literal(each.value) for each in server.env},
            }
        elif isinstance(server, s.McpServerHttp):
            headers = {each.name: _literal(each.value) for each in server.headers}
            config = {"url": _literal(server.url), "headers": headers}
        else:
            raise TurngateError(Code.INVALID_PARAMS, "An MCP server uses stdio or streamable HTTP.")
        # `__` separates a server's name from a tool's.
        name = re.sub("_+", "_", server.name).rstrip("_")
        if name in configs:
            raise TurngateError(Code.INVALID_PARAMS, f"Two MCP servers are named {name!r}.")
        configs[name] = config
    return [{"id": "mcp", "config": {"servers": configs}}] if configs else []


def _literal(value: str) -> str:
    """The row `mcp` expands `${...}` once. A `$` that comes from a default is left alone."""
    return value.replace("${", "${TURNGATE_NEVER_SET:-$}{")

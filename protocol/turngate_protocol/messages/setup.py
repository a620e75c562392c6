"""Models, plugins, and trust in a workspace."""

from typing import Literal

from turngate_protocol.base import Wire
from turngate_protocol.messages.common import (
    AbsolutePath,
)


class ModelRow(Wire):
    """`id` is `PROVIDER/MODEL`; `available` says that its key or server is set."""

    id: str
    context_window: int
    available: bool


class ModelList(Wire):
    """`keyVariables` names the variables to keep from any command that a client runs."""

    models: list[ModelRow]
    key_variables: list[str]


class PluginRow(Wire):
    id: str
    name: str
    state: Literal["active", "pending", "failed", "disabled"]
    layer: str
    message: str | None = None


class PluginList(Wire):
    plugins: list[PluginRow]


class Workspace(Wire):
    cwd: AbsolutePath


class TrustStatus(Wire):
    """`files` maps paths to their text. A workspace with no configuration is trusted."""

    trusted: bool
    digest: str
    files: dict[str, str]


class GrantTrust(Workspace):
    digest: str

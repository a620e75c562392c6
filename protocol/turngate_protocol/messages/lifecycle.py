"""The start of a connection."""

from turngate_protocol.base import JsonObject, Wire

PROTOCOL_VERSION = 1


class ClientInfo(Wire):
    name: str = "client"


class WorkspaceFolder(Wire):
    uri: str


class ClientCapability(Wire):
    """What a client puts in `capabilities.experimental.turngate`."""

    approvals: bool = False
    questions: bool | None = None  # as `approvals`, unless it is given
    cover_workspace: bool = False


class InitializeParams(Wire):
    """The part of LSP's params that Turngate reads."""

    capabilities: JsonObject
    client_info: ClientInfo | None = None
    root_uri: str | None = None
    workspace_folders: list[WorkspaceFolder] | None = None


class InitializeResult(Wire):
    capabilities: JsonObject
    server_info: JsonObject

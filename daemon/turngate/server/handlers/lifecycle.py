"""LSP's life cycle."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pygls.uris import to_fs_path

import turngate
from turngate.server.connection import Connection
from turngate.server.editors.buffer_text import ENCODINGS
from turngate.server.editors.window import Window
from turngate.server.handlers.actions import COMMANDS
from turngate.server.routes import NOTIFICATIONS, REQUESTS, handles, handles_json, invalid_params
from turngate.tools.people import ANSWERERS, APPROVERS
from turngate_protocol import methods
from turngate_protocol.base import explain
from turngate_protocol.errors import Code, TurngateError
from turngate_protocol.messages import (
    PROTOCOL_VERSION,
    ClientCapability,
    InitializeParams,
    InitializeResult,
)

INCREMENTAL = 2  # LSP's TextDocumentSyncKind


@handles(methods.INITIALIZE)
async def initialize(client: Connection, params: InitializeParams) -> InitializeResult:
    if client.phase != "new":
        raise TurngateError(Code.INVALID_REQUEST, "The connection is already initialized.")
    ours = _lookup(params.capabilities, "experimental", "turngate")
    try:
        capability = ClientCapability.model_validate(ours or {})
    except ValidationError as error:
        raise invalid_params(f"capabilities.experimental.turngate: {explain(error)}") from error

    client.phase = "running"
    if params.client_info:
        client.ctx.name = params.client_info.name
    client.covers_workspace = capability.cover_workspace
    client.folders = _folders([each.uri for each in params.workspace_folders or ()])
    if capability.cover_workspace:
        client.covered_folders = client.folders
    elif params.root_uri and not client.folders:
        client.folders = _folders([params.root_uri])
    literals = "textDocument", "codeAction", "codeActionLiteralSupport"
    client.takes_action_literals = _lookup(params.capabilities, *literals) is not None
    commands = {}
    if ours is None:
        commands["executeCommandProvider"] = {"commands": COMMANDS}
        window = params.capabilities.get("window")
        client.window = Window(client.rpc, client.ctx, window if isinstance(window, dict) else {})
        if client.window.can_ask:
            client.ctx.add(APPROVERS, client.window.approve)
    if capability.approvals:
        client.ctx.add(APPROVERS, client.responder(methods.APPROVAL_REQUEST))
    if capability.approvals if capability.questions is None else capability.questions:
        client.ctx.add(ANSWERERS, client.responder(methods.QUESTION_REQUEST))
    offered = _lookup(params.capabilities, "general", "positionEncodings")
    if isinstance(offered, list):
        client.documents.encoding = next((e for e in ENCODINGS if e in offered), "utf-16")
    client.daemon.coverage_grew()
    return InitializeResult(
        capabilities={
            "positionEncoding": client.documents.encoding,
            "textDocumentSync": {"openClose": True, "change": INCREMENTAL, "save": True},
            "codeActionProvider": True,
            **commands,
            "workspace": {"workspaceFolders": {"supported": True, "changeNotifications": True}},
            "experimental": {"turngate": {"protocolVersion": PROTOCOL_VERSION}},
        },
        server_info={"name": "turngate", "version": turngate.__version__},
    )


def _lookup(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _folders(uris: list[str]) -> list[Path]:
    return [Path(path).resolve() for uri in uris if (path := to_fs_path(uri))]


@handles_json(NOTIFICATIONS, "workspace/didChangeWorkspaceFolders")
def change_folders(client: Connection, params: Any) -> None:
    added, removed = (
        _folders([each["uri"] for each in params["event"].get(key) or ()])
        for key in ("added", "removed")
    )
    client.folders = [folder for folder in client.folders if folder not in removed] + added
    if client.covers_workspace:
        client.keep_gates()
        client.covered_folders = client.folders
        client.daemon.coverage_grew()


@handles_json(REQUESTS, "shutdown")
async def shutdown(client: Connection, _: object) -> None:
    client.phase = "shut down"


@handles_json(NOTIFICATIONS, "exit")
def leave(client: Connection, _: object) -> None:
    client.exit_status = 0 if client.phase == "shut down" else 1
    client.channel.ended.set()

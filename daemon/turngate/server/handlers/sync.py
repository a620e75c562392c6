"""LSP's document synchronization."""

from typing import Any

from turngate.server.connection import Connection
from turngate.server.editors.documents import Document, path_of
from turngate.server.routes import NOTIFICATIONS, handles_json
from turngate.sessions.checkpoints import FILE_SAVED


@handles_json(NOTIFICATIONS, "textDocument/didOpen")
def opened(client: Connection, params: Any) -> None:
    item, documents = params["textDocument"], client.documents
    if (path := path_of(uri := item["uri"])) and not path.is_dir():
        version = item.get("version", 0)
        documents.by_uri[uri] = Document(uri, path, version, item["text"], documents.encoding)


@handles_json(NOTIFICATIONS, "textDocument/didChange")
def changed(client: Connection, params: Any) -> None:
    item = params["textDocument"]
    if document := client.documents.by_uri.get(item["uri"]):
        document.change(item["version"], params["contentChanges"])


@handles_json(NOTIFICATIONS, "textDocument/didClose")
def closed(client: Connection, params: Any) -> None:
    client.documents.by_uri.pop(params["textDocument"]["uri"], None)


@handles_json(NOTIFICATIONS, "textDocument/didSave")
def saved(client: Connection, params: Any) -> None:
    if document := client.documents.by_uri.get(uri := params["textDocument"]["uri"]):
        document.saved()
    if path := path_of(uri):
        for agent in client.daemon.agents.loaded.values():
            if document and agent.session.turn:
                agent.session.turn.unsaved_files.discard(path)
            if path.is_relative_to(agent.session.workspace):
                agent.session.emit(FILE_SAVED, path)

"""Code actions. Our own editors run their commands; for any other, the daemon does."""

from pathlib import Path
from typing import Any

from turngate.server.connection import Connection
from turngate.server.editors.documents import path_of
from turngate.server.routes import NOTIFICATIONS, REQUESTS, handles_json, invalid_params
from turngate_protocol.base import Json
from turngate_protocol.content import Content, FileBlock, TextBlock
from turngate_protocol.display import visible
from turngate_protocol.messages import Workspace

FIX, EXPLAIN, STOP = COMMANDS = "turngate.fix", "turngate.explain", "turngate.stop"
MAX_FIXES = 5
MAX_DIAGNOSTIC = 4000
CONTEXT_LINES = 20


class Task(Workspace):
    input: Content


@handles_json(REQUESTS, "textDocument/codeAction")
async def code_actions(client: Connection, params: Any) -> list[Json]:
    try:
        path, context = path_of(params["textDocument"]["uri"]), params.get("context") or {}
        actions = _actions(client, path, params["range"], context) if path else []
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise invalid_params(f"these are not CodeActionParams ({error!r:.200})") from error
    if client.window and client.window.running:
        actions.insert(0, _action("stop", STOP))
    if only := context.get("only"):  # such as an editor's fixes on save
        actions = [action for action in actions if action.get("kind") in only]
    return actions if client.takes_action_literals else [action["command"] for action in actions]


def _actions(client: Connection, path: Path, span: Json, context: Json) -> list[Json]:
    folders = [each for each in (*client.folders, client.launch.cwd) if path.is_relative_to(each)]
    cwd = folders[0] if folders else path.parent

    def task(words: str, first: int, last: int) -> Task:
        lines = FileBlock(path=str(path), start_line=max(first, 1), end_line=last)
        return Task(cwd=str(cwd), input=[TextBlock(text=words), lines])

    name, actions = path.relative_to(cwd), []
    for diagnostic in (context.get("diagnostics") or [])[:MAX_FIXES]:
        first, last = _lines(diagnostic["range"])
        message = diagnostic["message"][:MAX_DIAGNOSTIC]
        source = diagnostic.get("source") or "the editor"
        words = f"Fix this problem, which {source} reports at {name}:{first}:\n{message}"
        fix = task(words, first - CONTEXT_LINES, last + CONTEXT_LINES)
        title = "fix “" + visible(message.partition("\n")[0][:60]) + "”"
        actions.append(_action(title, FIX, fix) | {"kind": "quickfix", "diagnostics": [diagnostic]})
    first, last = _lines(span)
    words = f"Explain lines {first} to {last} of {name}. Change nothing."
    title = "explain this line" if span["start"] == span["end"] else "explain the selection"
    return [*actions, _action(title, EXPLAIN, task(words, first, last))]


def _lines(span: Json) -> tuple[int, int]:
    """From 1, inclusive. A range that ends at a line's start leaves that line out."""
    first, end = span["start"]["line"] + 1, span["end"]
    return first, max(first, end["line"] + bool(end["character"]))


def _action(title: str, command: str, *tasks: Task) -> Json:
    title = f"Turngate: {title}"
    return {"title": title, "command": {"title": title, "command": command, "arguments": tasks}}


@handles_json(REQUESTS, "workspace/executeCommand")
async def execute(client: Connection, params: Any) -> None:
    """It answers at once, since editors give up on a request long before a turn ends."""
    from turngate.server.editors.action_turn import run_action

    command = params.get("command") if isinstance(params, dict) else None
    if client.window is None or command not in COMMANDS:
        raise invalid_params(f"command: {command!r:.100} is not offered to this client")
    if command == STOP:
        for progress in client.window.running.values():
            progress.cancel()
        return
    try:
        task = Task.model_validate(params["arguments"][0])
    except (LookupError, TypeError, ValueError) as error:
        raise invalid_params("arguments: give one `{input, cwd}`") from error
    client.ctx.spawn(run_action(client, client.window, Path(task.cwd).resolve(), task.input))


@handles_json(NOTIFICATIONS, "window/workDoneProgress/cancel")
def cancel_progress(client: Connection, params: Any) -> None:
    if client.window and (progress := client.window.running.get(params["token"])):
        progress.cancel()

"""A code action's one turn, in a new session, for an editor that knows only LSP."""

import asyncio
import contextlib
import functools
from pathlib import Path

from turngate.kernel.trust import WorkspaceConfig
from turngate.server.connection import Connection
from turngate.server.editors.window import ERROR, INFO, MAX_STATUS_LINE, WARNING, Progress, Window
from turngate.server.handlers.sessions import describe, working_tree
from turngate.server.handlers.turns import submit
from turngate.server.rpc import ClientError
from turngate.sessions.catalog import Choices, Listing
from turngate.sessions.records import Record
from turngate.sessions.turn import Turn
from turngate_protocol.content import Block
from turngate_protocol.errors import ConfigurationError, TurngateError
from turngate_protocol.events import Notice, ToolCalled
from turngate_protocol.messages import StartTurn, TurnResult


async def run_action(client: Connection, window: Window, cwd: Path, content: list[Block]) -> None:
    listing = Listing(str(cwd), Choices())
    client.action_sessions.add(listing.id)
    try:
        if not cwd.is_dir():
            raise ConfigurationError(f"{cwd} is not a folder.")
        await _offer_trust(client, window, cwd)
        with working_tree(client, listing) as tree:
            async with client.daemon.agents.create(listing) as agent:
                agent.use(tree)
                notices = list(describe(client, agent).notices)
                async with window.progress() as progress:
                    agent.session.watchers.add(functools.partial(_watch, progress, notices))
                    _, turn = await submit(client, StartTurn(session_id=listing.id, input=content))
                    progress.cancel = lambda: agent.cancel(turn.number)
                    result = await asyncio.shield(turn.result)
                    await client.daemon.store.writer.committed()
        for notice in dict.fromkeys(notices):
            window.say(notice, WARNING)
        await _present(client, window, turn, result)
    except (TurngateError, OSError) as error:
        await window.show(f"Turngate: {error}", ERROR)
    finally:
        client.detach(listing.id)
        client.action_sessions.discard(listing.id)


def _watch(progress: Progress, notices: list[str], record: Record) -> None:
    if record.type == ToolCalled.event_type:
        progress.send(kind="report", message=record.decode(ToolCalled).title, cancellable=True)
    elif record.type == Notice.event_type:
        notices.append(record.decode(Notice).message)


async def _offer_trust(client: Connection, window: Window, cwd: Path) -> None:
    config, home = WorkspaceConfig.read(cwd), client.daemon.home
    if not window.can_ask or config.digest in window.distrusted or not config.needs_trust(home):
        return
    question = f"Trust the Turngate configuration of {cwd}? It can run any code as you."
    details = []
    for path, source in config.files.items():
        if source is not None:
            lines = source.decode(errors="replace").replace("\r\n", "\n").rstrip("\n").split("\n")
            details += [f"{path}:", *(f"    {line}" for line in lines)]
    with contextlib.suppress(ClientError):
        if await window.ask([question], details, ["Go on without it", "Trust"]) == "Trust":
            config.trust(home)  # of the files as they were shown
            return
    window.distrusted.add(config.digest)


async def _present(client: Connection, window: Window, turn: Turn, result: TurnResult) -> None:
    """In one piece, since an editor's next message often replaces its last."""
    parts, kind = [result.text.strip()], INFO
    if any(call.unattended for call in result.denied):
        kind = WARNING
        parts.append(
            "A call was denied, because this editor cannot show approvals. "
            "Start Turngate with `--permissions workspace-write`, or add an allow rule."
        )
    is_open = {document.path for document in client.documents.by_uri.values()}
    if stale := (turn.changed_files - turn.unsaved_files) & is_open:
        names = (str(path).removeprefix(f"{turn.session.workspace}/") for path in sorted(stale))
        parts.append(f"Changed on disk: {', '.join(names)}.")
    if result.reason.kind == "aborted":
        window.say(" ".join(["Turngate stopped.", *parts[1:]]))
    elif result.reason.kind != "completed":
        cause = result.reason.message or f"the turn ended ({result.reason.kind})."
        await window.show(" ".join([f"Turngate: {cause}", *parts[1:]]), ERROR)
    else:
        text = " ".join(filter(None, parts)) or "Turngate is done."
        await window.show(text if len(text) <= MAX_STATUS_LINE else "\n\n".join(parts), kind)

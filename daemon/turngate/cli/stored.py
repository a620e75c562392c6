"""The work of `turngate sessions`. It never attaches, so it can read a session that is in use."""

import argparse
import re
import time
from collections.abc import AsyncIterator
from pathlib import Path

from pydantic import ValidationError

from turngate.cli.local import local_daemon
from turngate.cli.terminal import BOLD, Screen, json_line, literal
from turngate_client import Client
from turngate_protocol import events as e
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.content import Block, FileBlock, ImageBlock, TextBlock
from turngate_protocol.errors import Code, TurngateError

ID_LENGTH, SHORTEST_PREFIX = 36, 4
SHOWN_OF_A_TOOL = 500  # characters; an export has them all


async def perform(args: argparse.Namespace) -> None:
    screen = Screen(args.stdout)
    async with (
        local_daemon(args) as (reader, writer),
        Client.connect(reader, writer, name="turngate sessions") as client,
    ):
        if args.action == "list":
            await _list(client, args, screen)
            return
        session_id = await _resolve(client, args.id)
        if args.action == "delete":
            await client.request(methods.SESSION_DELETE, m.SessionRef(session_id=session_id))
            screen.write(f"Deleted {session_id}.")
            return
        async for event in _events(client, session_id):
            if args.action == "export" and args.format == "jsonl":
                screen.write(json_line(event.to_wire()))
            elif entry := _entry(event):
                if args.action == "export":
                    screen.write(_markdown(*entry))
                else:
                    _show(screen, *entry, shorten=event.type.startswith("tool/"))


async def _list(client: Client, args: argparse.Namespace, screen: Screen) -> None:
    cwd = args.cwd and str(Path(args.cwd).absolute())
    try:
        wanted = m.ListSessions(cwd=cwd or None, query=" ".join(args.words), limit=1000)
    except ValidationError as error:
        raise TurngateError(Code.INVALID_PARAMS, error.errors()[0]["msg"]) from error
    count = 0
    async for row in _rows(client, wanted):
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(row.updated_at / 1000))
        line = literal(f"{row.session_id}  {when}  {row.cwd}  {row.title}")
        # Only the process that runs a session knows its status.
        fields = {name: value for name, value in row.to_wire().items() if name != "status"}
        screen.write(json_line(fields) if args.json else line)
        if (count := count + 1) == args.limit:
            break


async def _rows(client: Client, wanted: m.ListSessions) -> AsyncIterator[m.SessionRow]:
    while True:
        page = await client.request(methods.SESSION_LIST, wanted)
        for row in page.sessions:
            yield row
        if not page.cursor:
            return
        wanted = wanted.replace(cursor=page.cursor)


async def _resolve(client: Client, prefix: str) -> str:
    if not SHORTEST_PREFIX <= len(prefix) < ID_LENGTH:
        return prefix
    rows = _rows(client, m.ListSessions(limit=1000))
    found = [row.session_id async for row in rows if row.session_id.startswith(prefix)]
    if len(found) > 1:
        message = f"{len(found)} sessions start with '{prefix}'. Give more of the id."
        raise TurngateError(Code.INVALID_PARAMS, message)
    return found[0] if found else prefix


async def _events(client: Client, session_id: str) -> AsyncIterator[e.Event]:
    wanted = m.ReadEvents(session_id=session_id, after_seq=-1)
    while True:
        page = await client.request(methods.SESSION_EVENTS, wanted)
        for event in page.events:
            yield event
        if not page.more:
            return
        wanted = wanted.replace(after_seq=page.events[-1].seq)


def _entry(event: e.Event) -> tuple[str, str] | None:
    """A heading in our own words, and the text under it."""
    kind = e.EVENTS.get(event.type)
    match data := kind and kind.model_validate(event.data):
        case e.UserMessage():
            who = "User" if data.source == "user" else "Added context"
            return f"{who}, turn {data.turn}" if data.turn else who, _text(data.content)
        case e.AssistantMessage() if text := _text(data.content):
            return "Assistant", text
        case e.ToolCalled():
            return "Tool call", f"{data.name} {json_line(data.arguments)}"
        case e.ToolFinished():
            amended = f"[ran with {json_line(data.arguments)}]\n" if data.arguments else ""
            return "Tool error" if data.is_error else "Tool result", amended + _text(data.content)
        case e.TurnEnd() if data.reason.kind != "completed":
            return f"Turn {data.turn} ended: {data.reason.kind}", data.reason.message or ""
        case e.Title():
            return "Title", data.title
        case e.Compacted():
            return "Summary of the earlier messages", data.summary
        case e.Rewound():
            return "Rewind", f"The history is again what it was after event {data.to_seq}."
    return None


def _text(blocks: list[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, TextBlock):
            parts.append(block.text)
        elif isinstance(block, ImageBlock):
            parts.append(f"[{block.media_type} {block.hash}]")
        elif isinstance(block, FileBlock):
            parts.append(f"[file {block.path}]")
    return "\n".join(parts).rstrip("\r\n")


def _markdown(heading: str, text: str) -> str:
    """Fenced, so that a viewer fetches no image and runs no HTML that a model or a file wrote."""
    fence = "`" * (max(map(len, re.findall("```+", text)), default=2) + 1)
    return f"## {heading}\n\n{fence}text\n{text}\n{fence}\n"


def _show(screen: Screen, heading: str, text: str, shorten: bool) -> None:
    if shorten and len(text) > SHOWN_OF_A_TOOL:
        text = f"{text[:SHOWN_OF_A_TOOL]}\n[{len(text) - SHOWN_OF_A_TOOL} more characters]"
    screen.write(heading, BOLD)
    screen.write("  | " + text.replace("\n", "\n  | "))

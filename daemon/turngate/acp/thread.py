"""One session's events, and those of its subagents, as ACP updates."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from turngate.acp.calls import Call
from turngate.acp.content import fenced, text_block
from turngate.acp.editor import Editor
from turngate_client import typed
from turngate_client.connection import Connection
from turngate_protocol import events as e
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.base import Json
from turngate_protocol.content import (
    Block,
    FileBlock,
    ImageBlock,
    ReasoningBlock,
    ReasoningDelta,
    TextBlock,
    TextDelta,
)


class Thread:
    def __init__(self, daemon: Connection, editor: Editor, info: m.SessionInfo, cwd: str) -> None:
        self._daemon, self._editor = daemon, editor
        self.id, self.workspace = info.session_id, info.cwd
        self._cwd = cwd  # the editor's name for the workspace, which may lead through a link
        self.members = {self.id}  # with its running subagents
        self.calls: dict[tuple[str, str], Call] = {}  # unfinished, by session and call
        # For each prompt under way: a future for its end, and one for its being cancelled.
        self.prompts: dict[asyncio.Future[None], asyncio.Future[None]] = {}
        self._attaching: set[asyncio.Task[None]] = set()

    @contextlib.contextmanager
    def prompting(self) -> Iterator[asyncio.Future[None]]:
        """The future tells of a cancel, also of one that comes before the turn exists."""
        ended = asyncio.Future[None]()
        self.prompts[ended] = asyncio.Future()
        try:
            yield self.prompts[ended]
        finally:
            del self.prompts[ended]
            ended.set_result(None)

    async def cancel(self) -> None:
        for cancelled in self.prompts.values():
            if not cancelled.done():
                cancelled.set_result(None)
        await self._daemon.request(methods.TURN_CANCEL, m.TurnRef(session_id=self.id))

    def editors_name(self, path: str) -> str:
        if Path(path).is_relative_to(self.workspace):
            return os.path.join(self._cwd, os.path.relpath(path, self.workspace))
        return path

    def call(self, session_id: str, called: e.ToolCalled) -> Call:
        """A subagent's approval may come before the event of its call."""
        if (key := (session_id, called.call_id)) not in self.calls:
            self.calls[key] = Call(self._editor, self.id, called)
        return self.calls[key]

    def notice(self, message: str) -> None:
        if self._editor.shows_notices:
            self._update("notice", severity="warning", title=message)
        else:
            self._update("agent_message_chunk", content=text_block(f"\n{fenced(message)}\n\n"))

    def follow(self, session_id: str, event: e.Event) -> None:
        if session_id != self.id and not event.type.startswith(("tool/", "subagent/", "turn/end")):
            return
        match data := typed(event):
            case e.AssistantChunk(chunk=TextDelta(text=text)):
                self._update("agent_message_chunk", content=text_block(text))
            case e.AssistantChunk(chunk=ReasoningDelta(text=text)):
                self._update("agent_thought_chunk", content=text_block(text))
            case e.RequestRetry():
                self.notice(f"Trying again: {data.message}")
            case e.Notice():
                self.notice(data.message)
            case e.Compacted():
                self.notice("Earlier messages were summarized to make room.")
            case e.SubagentStart():
                self.members.add(data.session_id)
                task = self._daemon.spawn(self._attach(data.session_id))
                self._attaching.add(task)
                task.add_done_callback(self._attaching.discard)
            case e.TurnEnd() if session_id != self.id:
                self.members.discard(session_id)
                self._daemon.send(methods.SESSION_DETACH, m.SessionRef(session_id=session_id))
            case _:
                self._show(session_id, data)

    async def settle(self) -> None:
        """A quick subagent may end before its events have been fetched."""
        while self._attaching:
            await asyncio.wait(self._attaching)

    async def _attach(self, session_id: str) -> None:
        params = m.AttachSession(session_id=session_id, after_seq=-1)
        await self._daemon.request(methods.SESSION_ATTACH, params)

    async def replay(self) -> None:
        for event in await self._history():
            data = typed(event)
            if isinstance(data, e.UserMessage) and data.source == "user":
                for block in data.content:
                    if content := await self._recall(block):
                        self._update("user_message_chunk", content=content)
            elif isinstance(data, e.AssistantMessage):
                for block in data.content:
                    if isinstance(block, TextBlock | ReasoningBlock):
                        kind = "message" if block.type == "text" else "thought"
                        self._update(f"agent_{kind}_chunk", content=text_block(block.text))
            self._show(self.id, data)
            await self._editor.lines.drain()

    async def _history(self) -> list[e.Event]:
        """Without chunks, and without what a rewind took back."""
        kept: list[e.Event] = []
        before, more = 2**53 - 1, True
        while more and before > 0:
            params = m.ReadEvents(session_id=self.id, before_seq=before)
            page = await self._daemon.request(methods.SESSION_EVENTS, params)
            more = page.more
            for event in reversed(page.events):
                if event.seq < before:
                    rewound = event.type == e.Rewound.event_type
                    before = event.data["toSeq"] + 1 if rewound else event.seq
                    if event.type != e.AssistantChunk.event_type:
                        kept.append(event)
        return kept[::-1]

    async def _recall(self, block: Block) -> Json | None:
        match block:
            case TextBlock():
                return text_block(block.text)
            case FileBlock():
                path = Path(self.workspace, block.path)
                return {"type": "resource_link", "name": path.name, "uri": path.as_uri()}
            case ImageBlock(hash=str(digest)):
                params = m.ReadImage(session_id=self.id, hash=digest)
                image = await self._daemon.request(methods.SESSION_IMAGE, params)
                return {"type": "image", "mimeType": block.media_type, "data": image.data}
        return None

    def _show(self, session_id: str, data: e.EventData | e.Event) -> None:
        """What looks the same live and in a replay."""
        match data:
            case e.ToolCalled():
                self.call(session_id, data)
            case e.ToolFinished():
                if call := self.calls.pop((session_id, data.call_id), None):
                    call.finish(data)
            case e.Todos():
                entries = [{**todo.to_wire(), "priority": "medium"} for todo in data.todos]
                self._update("plan", entries=entries)
            case e.Title():
                self._update("session_info_update", title=data.title)
            case e.AssistantMessage(usage=usage, context_window=int(size)) if usage:
                used = usage.input_tokens + usage.output_tokens
                self._update("usage_update", used=used, size=size)

    def _update(self, kind: str, /, **fields: object) -> None:
        self._editor.update(self.id, kind, **fields)

"""ACP's methods. The SDK's router validates the params, and calls these by name."""

import asyncio
import os
from datetime import UTC, datetime
from typing import Any, cast

from acp.agent.router import build_agent_router
from pydantic import ValidationError

import acp
import turngate
from acp import RequestError
from acp import schema as s
from turngate.acp import options
from turngate.acp.content import from_prompt
from turngate.acp.editor import Editor, Lines
from turngate.acp.relay import Relay
from turngate.acp.thread import Thread
from turngate_client.connection import Connection
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.base import Json, explain
from turngate_protocol.content import FileBlock
from turngate_protocol.errors import Code, TurngateError

PROTOCOL_VERSION = 1
NOT_FOUND = -32002  # ACP's code
CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "embeddedContext": True},
    "mcpCapabilities": {"http": True},
    "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
}
STOP_REASONS = {
    "completed": "end_turn",
    "aborted": "cancelled",
    "blocked": "refusal",
    "limit": "max_turn_requests",
    "max-tokens": "max_tokens",
}

Servers = list[object] | None


class Agent:
    def __init__(self, daemon: Connection, lines: Lines) -> None:
        self._daemon = daemon
        self._router = build_agent_router(cast(acp.Agent, self))
        self.editor = Editor(lines, self._handle)
        self._relay = Relay(daemon, self.editor)

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Any:
        try:
            return await self._router(method, params, is_notification)
        except ValidationError as error:
            raise RequestError(Code.INVALID_PARAMS, explain(error)) from error
        except TurngateError as error:
            codes: dict[int, int] = {
                Code.UNKNOWN_SESSION: NOT_FOUND,
                Code.NOT_INITIALIZED: Code.INVALID_REQUEST,  # LSP's number is ACP's NOT_FOUND
            }
            raise RequestError(codes.get(error.code, error.code), str(error)) from error

    async def initialize(
        self,
        client_capabilities: s.ClientCapabilities | None = None,
        client_info: s.Implementation | None = None,
        **_: object,
    ) -> Json:
        self.editor.learn(client_capabilities or s.ClientCapabilities())
        await self._relay.start(client_info.name if client_info else "acp")
        return {
            "protocolVersion": PROTOCOL_VERSION,
            "agentCapabilities": CAPABILITIES,
            "agentInfo": {"name": "turngate", "title": "Turngate", "version": turngate.__version__},
            "authMethods": [],
        }

    async def new_session(self, cwd: str, mcp_servers: Servers = None, **_: object) -> Json:
        overlay = options.mcp_patch(mcp_servers or ())
        info = await self._daemon.request(methods.SESSION_NEW, m.NewSession(cwd=cwd))
        try:
            return {"sessionId": info.session_id, **await self._open(info, cwd, overlay)}
        except TurngateError:
            self._daemon.send(methods.SESSION_DELETE, m.SessionRef(session_id=info.session_id))
            raise

    async def resume_session(
        self, session_id: str, cwd: str, mcp_servers: Servers = None, **_: object
    ) -> Json:
        overlay = options.mcp_patch(mcp_servers or ())
        params = m.AttachSession(session_id=session_id)
        info = await self._daemon.request(methods.SESSION_ATTACH, params)
        try:
            if os.path.realpath(m.Workspace(cwd=cwd).cwd) != info.cwd:
                raise TurngateError(
                    Code.INVALID_PARAMS, f"The session is in {info.cwd}, not {cwd}."
                )
            return await self._open(info, cwd, overlay)
        except Exception:
            if session_id not in self._relay.threads:  # so that another process can have it
                self._daemon.send(methods.SESSION_DETACH, m.SessionRef(session_id=session_id))
            raise

    async def load_session(
        self, session_id: str, cwd: str, mcp_servers: Servers = None, **_: object
    ) -> Json:
        settings = await self.resume_session(session_id, cwd, mcp_servers)
        await self._thread(session_id).replay()
        return settings

    async def _open(self, info: m.SessionInfo, cwd: str, overlay: list[Json]) -> Json:
        if overlay or info.session_id in self._relay.threads:
            info = await self._update(info.session_id, overlay=overlay)
        settings = {"configOptions": await self._options(info), "modes": options.modes(info)}
        thread = Thread(self._daemon, self.editor, info, cwd)
        self._relay.threads.setdefault(thread.id, thread)
        return settings

    async def close_session(self, session_id: str, **_: object) -> Json:
        thread = self._thread(session_id)
        await self.cancel(session_id)
        if thread.prompts:
            await asyncio.wait(thread.prompts)
        self._relay.threads.pop(session_id, None)
        await self._daemon.request(methods.SESSION_DETACH, m.SessionRef(session_id=session_id))
        return {}

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: object
    ) -> Json:
        params = m.ListSessions(cwd=cwd, cursor=cursor)
        page = await self._daemon.request(methods.SESSION_LIST, params)
        sessions = [
            {
                "sessionId": row.session_id,
                "cwd": cwd or row.cwd,
                "title": row.title or None,
                "updatedAt": datetime.fromtimestamp(row.updated_at / 1000, UTC).isoformat(),
            }
            for row in page.sessions
        ]
        return {"sessions": sessions, "nextCursor": page.cursor}

    async def set_config_option(
        self, session_id: str, config_id: str, value: object, **_: object
    ) -> Json:
        if config_id not in ("model", "permissions"):
            raise TurngateError(Code.INVALID_PARAMS, "The options are model and permissions.")
        info = await self._update(self._thread(session_id).id, **{config_id: value})
        return {"configOptions": await self._options(info)}

    async def set_session_mode(self, session_id: str, mode_id: str, **_: object) -> Json:
        changed = await self.set_config_option(session_id, "permissions", mode_id)
        self.editor.update(session_id, "config_option_update", **changed)
        return {}

    async def prompt(self, session_id: str, prompt: list[object], **_: object) -> Json:
        thread = self._thread(session_id)
        params = m.StartTurn(session_id=session_id, input=[from_prompt(each) for each in prompt])
        with thread.prompting() as cancelled:
            try:
                if files := [each.path for each in params.input if isinstance(each, FileBlock)]:
                    syncing = self._daemon.spawn(self._relay.sync(thread, files))
                    await asyncio.wait([syncing, cancelled], return_when=asyncio.FIRST_COMPLETED)
                    syncing.cancel()
                if cancelled.done():
                    return {"stopReason": "cancelled"}
                reason = (await self._daemon.request(methods.TURN_RUN, params)).reason
                await thread.settle()
            finally:
                self._relay.unsaved.release(thread)
        if cancelled.done():
            return {"stopReason": "cancelled"}
        if reason.kind not in STOP_REASONS:
            raise RequestError(Code.INTERNAL_ERROR, reason.message or "The turn failed.")
        if reason.kind in ("blocked", "limit") and reason.message:
            thread.notice(reason.message)
        return {"stopReason": STOP_REASONS[reason.kind]}

    async def cancel(self, session_id: str, **_: object) -> None:
        if thread := self._relay.threads.get(session_id):
            await thread.cancel()

    def _thread(self, session_id: str) -> Thread:
        if session_id not in self._relay.threads:
            problem = f"The session {session_id} is not open; load or resume it first."
            raise TurngateError(Code.UNKNOWN_SESSION, problem)
        return self._relay.threads[session_id]

    async def _update(self, session_id: str, **changes: object) -> m.SessionInfo:
        params = m.UpdateSession.model_validate({"session_id": session_id, **changes})
        return await self._daemon.request(methods.SESSION_UPDATE, params)

    async def _options(self, info: m.SessionInfo) -> list[Json]:
        params = m.MaybeSession(session_id=info.session_id)
        listed = await self._daemon.request(methods.MODEL_LIST, params)
        return options.config_options(info, listed.models)

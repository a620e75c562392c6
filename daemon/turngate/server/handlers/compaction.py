"""Compacting a session on request. The summary is a plugin's work."""

import asyncio

from turngate.agent.services import COMPACTOR
from turngate.kernel.failures import HookFailure
from turngate.llm.keys import redact
from turngate.llm.providers import ModelError
from turngate.server.connection import Connection
from turngate.server.handlers.sessions import working_tree
from turngate.server.routes import handles
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.errors import Code, TurngateError


@handles(methods.SESSION_COMPACT)
async def compact(client: Connection, params: m.Compact) -> m.CompactResult:
    async with client.daemon.agents.open(params.session_id) as agent:
        session, request = agent.session, asyncio.current_task()
        assert request
        with (
            agent.reserved(on_cancel=request.cancel),
            working_tree(client, session.listing) as tree,
            session.as_current(),
        ):
            agent.use(tree)
            await client.attach(agent)  # or the caller's own `llm/stream` hooks would not apply
            try:
                compacted = await session.get(COMPACTOR).compact(session, params.instructions)
            except (ModelError, HookFailure) as error:
                message = redact(tree.ctx, f"The session was not compacted. {error}")
                raise TurngateError(Code.MODEL, message) from error
            await session.store.writer.committed()
            return m.CompactResult(compacted=compacted)

"""Starting, steering and cancelling turns."""

import asyncio
import base64

from turngate.agent.agent import Agent
from turngate.llm.keys import redact_blocks
from turngate.llm.providers import MODELS
from turngate.server.connection import Connection
from turngate.server.handlers.sessions import working_tree
from turngate.server.routes import handles, invalid_params
from turngate.sessions.turn import Turn
from turngate.tools.tool import schema_checker
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.content import Block, FileBlock, ImageBlock, TextBlock
from turngate_protocol.errors import Code, TurngateError


@handles(methods.TURN_START)
async def start(client: Connection, params: m.StartTurn) -> m.TurnNumber:
    _, turn = await submit(client, params)
    await client.daemon.store.writer.committed()
    return m.TurnNumber(turn=turn.number)


@handles(methods.TURN_RUN)
async def run(client: Connection, params: m.StartTurn) -> m.TurnResult:
    agent, turn = await submit(client, params)
    try:
        result = await asyncio.shield(turn.result)
    except asyncio.CancelledError:  # `$/cancelRequest`
        agent.cancel(turn.number)
        result = await asyncio.shield(turn.result)
    await client.daemon.store.writer.committed()
    return result


async def submit(client: Connection, params: m.StartTurn) -> tuple[Agent, Turn]:
    content = _checked(params.input)
    if params.output_schema is not None:
        try:
            schema_checker(params.output_schema)
        except ValueError as error:
            raise invalid_params(f"outputSchema: {error}") from error
    if client.daemon.store.writer.failure:
        await client.daemon.store.writer.committed()
    async with client.daemon.agents.open(params.session_id) as agent:
        listing = agent.session.listing
        if listing.parent:
            raise invalid_params("a subagent's session takes no turns from clients; fork it")
        if not client.is_open:  # its gates have gone, and no turn was there to keep them
            raise TurngateError(Code.REQUEST_CANCELLED, "The client left before the turn began.")
        with working_tree(client, listing) as tree:
            if models := tree.ctx.find(MODELS):
                models.resolve(listing.choices.model)
            await client.attach(agent)  # or the starter's own hooks would not apply
            return agent, agent.submit(tree, content, params.output_schema, client.ctx, params.tag)


@handles(methods.TURN_STEER)
async def steer(client: Connection, params: m.Steer) -> m.TurnNumber:
    async with client.daemon.agents.open(params.session_id) as agent:
        return m.TurnNumber(turn=agent.steer(_checked(params.input), params.turn).number)


@handles(methods.SESSION_INJECT)
async def inject(client: Connection, params: m.Input) -> m.Empty:
    async with client.daemon.agents.open(params.session_id) as agent:
        with working_tree(client, agent.session.listing) as tree:
            agent.inject(redact_blocks(tree.ctx, _checked(params.input)))
        await client.daemon.store.writer.committed()
        return m.Empty()


@handles(methods.TURN_CANCEL)
async def cancel(client: Connection, params: m.TurnRef) -> m.Empty:
    async with client.daemon.agents.open(params.session_id) as agent:
        agent.cancel(params.turn)
        return m.Empty()


def _checked(content: list[Block]) -> list[Block]:
    """What a provider would refuse must not enter the history, where it would fail every turn."""
    for block in content:
        if isinstance(block, ImageBlock):
            try:
                if not base64.b64decode(block.data or "", validate=True):
                    raise ValueError("it is empty")
            except ValueError as error:
                raise invalid_params(f"input: an image's `data` is base64 ({error})") from error
        elif not isinstance(block, TextBlock | FileBlock):
            raise invalid_params(f"input: a block is text, image or file, not {block.type}")
    kept = [block for block in content if not isinstance(block, TextBlock) or block.text.strip()]
    if not kept:
        raise invalid_params("input: it is empty")
    return kept

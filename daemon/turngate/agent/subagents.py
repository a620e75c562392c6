"""A subagent is one turn of a child session. All that applies to its parent applies to it."""

import asyncio

from turngate.agent.agents import AGENTS
from turngate.sessions.catalog import Listing
from turngate.sessions.turn import Turn
from turngate.tools.invocation import Invocation
from turngate_protocol.content import text
from turngate_protocol.events import SubagentStart
from turngate_protocol.messages import TurnResult


async def run_subagent(invocation: Invocation, description: str, prompt: str) -> TurnResult:
    """A cancel reaches the child, and returns only once that has ended."""
    session, parent = invocation.session, invocation.turn
    choices = session.listing.choices.replace(titled=True)
    listing = Listing(session.listing.cwd, choices, parent=session.id, title=description)
    async with session.get(AGENTS).create(listing, session) as agent:
        parent.check_cancelled()
        call_id = invocation.call.call_id
        parent.log(SubagentStart(call_id=call_id, session_id=listing.id, description=description))
        child = agent.submit(parent.tree, text(prompt), starter=parent.starter)
        try:
            return await asyncio.shield(child.result)
        finally:
            try:
                if not child.result.done():
                    agent.cancel()
                    await asyncio.shield(child.result)
            finally:
                _count_for(parent, child)


def _count_for(parent: Turn, child: Turn) -> None:
    parent.usage += child.usage
    parent.denied += child.denied
    parent.changed_files |= child.changed_files
    parent.unsaved_files |= child.unsaved_files
    parent.ending = parent.ending or child.ending

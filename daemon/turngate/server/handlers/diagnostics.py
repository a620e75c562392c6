"""The judgement behind an editor's diagnostics gate."""

import asyncio
from collections import Counter
from pathlib import Path

from turngate.server.connection import Connection
from turngate.server.routes import handles
from turngate.sessions.checkpoints import CHECKPOINTS
from turngate.sessions.session import Session
from turngate.tools.policy import POLICY
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.display import visible
from turngate_protocol.events import Notice

MAX_LISTED = 20
MAX_MESSAGE = 300
GIVE_UP_AT = 3


class Sightings(Counter[object]):
    """How often a client has reported each set of errors in one turn."""

    turn = 0


@handles(methods.DIAGNOSTICS_INTRODUCED)
async def introduced(client: Connection, params: m.CompareDiagnostics) -> m.IntroducedErrors:
    from turngate.server.editors import introduced_errors

    async with client.daemon.agents.open(params.session_id) as agent:
        session, turn, diffs = agent.session, agent.session.turn, []
        if not any(params.after.values()):
            return m.IntroducedErrors(introduced=[])
        if turn and (checkpoints := session.find(CHECKPOINTS)):
            diffs = (await checkpoints.diff(session, turn.number)).files
        found = await asyncio.to_thread(introduced_errors.introduced, params, diffs)
        if policy := session.find(POLICY):  # a message may quote a file that the model may not read
            is_hidden = policy.hidden_files(session)
            found = [(path, each) for path, each in found if not is_hidden(Path(path).resolve())]
        errors = [
            m.IntroducedError(path=path, line=each.line, message=each.message, source=each.source)
            for path, each in found
        ]
        if not errors:
            return m.IntroducedErrors(introduced=[])
        listing = _listing(session, errors)
        if turn and turn is session.turn:
            sightings = session.state(Sightings)
            if sightings.turn != turn.number:
                sightings.clear()
                sightings.turn = turn.number
            counted = Counter((path, introduced_errors.identity(each)) for path, each in found)
            sightings[key := (id(client), frozenset(counted.items()))] += 1
            if sightings[key] == GIVE_UP_AT:
                turn.log(Notice(message=f"The agent did not fix these new errors:\n{listing}"))
            if sightings[key] >= GIVE_UP_AT:
                return m.IntroducedErrors(introduced=errors)
        message = (
            f"The editor reports errors that this turn introduced:\n{listing}\n"
            "Fix them, or say why they should stay."
        )
        return m.IntroducedErrors(introduced=errors, message=message)


def _listing(session: Session, errors: list[m.IntroducedError]) -> str:
    lines = []
    for error in errors[:MAX_LISTED]:
        name = error.path.removeprefix(f"{session.workspace}/")
        source = f" ({error.source:.50})" if error.source else ""
        words = " ".join(error.message[:MAX_MESSAGE].split())
        lines.append(visible(f"{name:.500}:{error.line}: {words}{source}"))
    if len(errors) > MAX_LISTED:
        lines.append(f"and {len(errors) - MAX_LISTED} more")
    return "\n".join(lines)

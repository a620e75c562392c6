"""Showing and taking back what turns did. The history is rewound here, the files by a plugin."""

import asyncio
import sqlite3
from pathlib import Path

from turngate.server.connection import Connection
from turngate.server.handlers.sessions import working_tree
from turngate.server.routes import handles, invalid_params
from turngate.sessions import records
from turngate.sessions.checkpoints import CHECKPOINTS, Checkpoints
from turngate.sessions.session import Session
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.errors import Code, ConfigurationError, TurngateError
from turngate_protocol.events import Rewound, TurnStart


@handles(methods.SESSION_DIFF)
async def diff(client: Connection, params: m.TurnRef) -> m.DiffResult:
    async with client.daemon.agents.open(params.session_id) as agent:
        session = agent.session
        if params.turn:
            await session.store.writer.committed()
            await session.store.database.run(_start_of, session.listing.key, params.turn)
        with working_tree(client, session.listing) as tree:
            if (checkpoints := tree.ctx.find(CHECKPOINTS)) is None:
                raise ConfigurationError("There is no diff while the row 'checkpoints' is off.")
            return await checkpoints.diff(session, params.turn)


@handles(methods.SESSION_REWIND)
async def rewind(client: Connection, params: m.Rewind) -> m.RewindResult:
    if params.undo == (params.turn is not None):
        raise invalid_params("give either `turn` or `undo: true`")

    async def run() -> m.RewindResult:
        async with client.daemon.agents.open(params.session_id) as agent:
            with agent.reserved(), working_tree(client, agent.session.listing) as tree:
                editors = [each.documents for each in client.daemon.connections]
                unsaved = {path for editor in editors for path in editor.unsaved_paths()}
                return await _rewind(agent.session, tree.ctx.find(CHECKPOINTS), params, unsaved)

    return await asyncio.shield(run())  # a cancel must not part the files from the history


async def _rewind(
    session: Session, files: Checkpoints | None, params: m.Rewind, unsaved: set[Path]
) -> m.RewindResult:
    store, key = session.store, session.listing.key
    await store.writer.committed()
    untouched = [] if files else [m.LeftOut(path=str(session.workspace), reason="not-recorded")]
    result, checkpoint = m.RewindResult(restored=[], conflicts=[], left_out=untouched), None
    if params.turn:
        seq = await store.database.run(_start_of, key, params.turn)
        if files:
            result, checkpoint = await files.rewind(session, params.turn, params.dry_run, unsaved)
    else:
        seq, marker = await store.database.run(_last_rewind, key)
        if files and marker.checkpoint:
            result, checkpoint = await files.revert(marker.checkpoint, params.dry_run, unsaved)
    if not params.dry_run:
        session.append(Rewound(to_seq=seq - 1, undo=params.undo, checkpoint=checkpoint))
        session.save()
        await store.writer.synced()
    return result


def _start_of(db: sqlite3.Connection, key: int, turn: int) -> int:
    for record in records.standing(db, key, [TurnStart.event_type]):
        if record.decode(TurnStart).turn == turn:
            return record.seq
    raise TurngateError(Code.NO_SUCH_TURN, f"Turn {turn} has not started, or has been rewound.")


def _last_rewind(db: sqlite3.Connection, key: int) -> tuple[int, Rewound]:
    for record in records.standing(db, key, [TurnStart.event_type, Rewound.event_type]):
        if record.type == TurnStart.event_type:
            break
        if not (marker := record.decode(Rewound)).undo:
            return record.seq, marker
    raise TurngateError(Code.NO_SUCH_TURN, "There is no rewind to undo since the last turn.")

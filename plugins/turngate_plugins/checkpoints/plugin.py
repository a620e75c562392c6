"""The row `checkpoints`."""

import asyncio
import time
import uuid
from pathlib import Path

from turngate.api import (
    CHECKPOINTS,
    CHECKS,
    EXECUTE,
    FILE_SAVED,
    SETUP,
    TURN_ENDING,
    TURN_REVIEW,
    Check,
    Context,
    DiffResult,
    Finding,
    Next,
    Result,
    RewindResult,
    Session,
    ToolCall,
    Turn,
    current_invocation,
)
from turngate_plugins.checkpoints import pruning, restoring, segments, snapshots
from turngate_plugins.checkpoints.recorder import Checkpoint, Recorder
from turngate_plugins.checkpoints.snapshots import Workspace
from turngate_plugins.checkpoints.store import Record, Store
from turngate_protocol.errors import Code, TurngateError

Config = snapshots.Config


class StoredCheckpoints:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._store = workspace, workspace.store

    async def diff(self, session: Session, turn: int | None) -> DiffResult:
        events = [each for each in await session.events(Checkpoint) if turn in (None, each.turn)]
        records = await self._records(events)
        return await asyncio.to_thread(restoring.diff, self._store, self._workspace.root, records)

    async def rewind(
        self, session: Session, turn: int, dry_run: bool, unsaved: set[Path]
    ) -> tuple[RewindResult, str | None]:
        events = [each for each in await session.events(Checkpoint) if (each.turn or 0) >= turn]
        return await asyncio.to_thread(self._restore, await self._records(events), dry_run, unsaved)

    async def revert(
        self, checkpoint: str, dry_run: bool, unsaved: set[Path]
    ) -> tuple[RewindResult, str | None]:
        records = await self._records([Checkpoint(id=checkpoint)])
        return await asyncio.to_thread(self._restore, records, dry_run, unsaved)

    async def _records(self, events: list[Checkpoint]) -> list[Record]:
        stored = await asyncio.to_thread(lambda: [self._store.load(each.id) for each in events])
        records = []
        for event, found in zip(events, stored, strict=True):
            if (record := found or await segments.unfinished(self._workspace, event.id)) is None:
                what = f"turn {event.turn}" if event.turn else "that rewind"
                days = self._workspace.config.keep_days
                message = f"The snapshots of {what} were pruned: they are kept for {days:g} days."
                raise TurngateError(Code.NO_SUCH_TURN, message)
            records.append(record)
        return records

    def _restore(
        self, records: list[Record], dry_run: bool, unsaved: set[Path]
    ) -> tuple[RewindResult, str | None]:
        result, done = restoring.restore(
            self._store, self._workspace.root, records, dry_run, unsaved
        )
        if dry_run or not done.changes:
            return result, None
        self._store.save(checkpoint := uuid.uuid4().hex, done)
        for name in done.changes:
            self._store.claim(self._workspace.root / name, time.time_ns())
        return result, checkpoint


async def _check_git(ctx: Context) -> Finding:
    from turngate_plugins.tools.checkup import check_program

    loss = "what commands change cannot be shown or undone"
    mend = "Install it: `apt install git` or `brew install git`."
    return await check_program(ctx, "git", Finding("warning", loss, mend))


def apply(ctx: Context, config: Config) -> None:
    ctx.add(CHECKS, Check("git", lambda: _check_git(ctx)))
    setup = ctx.get(SETUP)
    store = Store(setup.home.state / "checkpoints")
    own = setup.home.state.resolve(), setup.home.config.resolve()
    workspace = Workspace(setup.workspace, store, config, setup.launch.env, own)
    ctx.provide(CHECKPOINTS, StoredCheckpoints(workspace))

    @ctx.on(EXECUTE, innermost=True, when=lambda _: current_invocation().plan.may_change_things)
    async def record(call: ToolCall, next: Next[ToolCall, Result]) -> Result:
        invocation = current_invocation()
        turn = invocation.session.top.turn or invocation.turn  # a subagent works for its parent
        recorder = turn.session.state(Recorder)
        if invocation.plan.change and invocation.plan.command is None:
            return await recorder.edit(workspace, turn, invocation, lambda: next(call))
        async with recorder.command(workspace, turn):
            return await next(call)

    def has_changed_things(turn: Turn) -> bool:
        return turn.session.state(Recorder).last_turn is turn

    @ctx.on(TURN_REVIEW, when=has_changed_things)
    async def review(turn: Turn) -> None:
        await turn.session.state(Recorder).settle()

    @ctx.on(TURN_ENDING, when=has_changed_things)
    async def finish(turn: Turn) -> None:
        await turn.session.state(Recorder).settle()
        if pruning.is_due(store):
            ctx.spawn(asyncio.to_thread(pruning.prune, store, config.keep_days))

    @ctx.on(FILE_SAVED)
    def saved(path: Path) -> None:
        if store.claims.exists():  # otherwise no command is being recorded
            store.claim(path, time.time_ns())

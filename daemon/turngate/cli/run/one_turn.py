"""The work of `turngate run`, as an ordinary client of a private or the shared daemon."""

import argparse
import asyncio
import contextlib
import os
import signal
import sys
import time
from pathlib import Path

from turngate.cli.local import local_daemon, shared_daemon
from turngate.cli.run.approver import terminal_approver
from turngate.cli.run.display import Display
from turngate.cli.run.progress import Progress
from turngate.cli.run.until import hold_until
from turngate.cli.terminal import RED, json_line, prose
from turngate_client import Client, DaemonGone, Session, Turn
from turngate_protocol import methods
from turngate_protocol.base import Json
from turngate_protocol.content import text
from turngate_protocol.errors import Code, TurngateError
from turngate_protocol.events import SubagentStart
from turngate_protocol.messages import (
    AttachSession,
    EventNotice,
    StartTurn,
    TurnResult,
    Unattended,
    UpdateSession,
)

_GRACE_S = 5  # for a turn to end in good order after --timeout


class OneTurn:
    def __init__(self, args: argparse.Namespace, prompt: str, schema: Json | None) -> None:
        self._args, self._prompt, self._schema = args, prompt, schema
        self._display = Display(sys.stderr, may_redraw=not args.json)
        one_screen = args.stdout.isatty() and os.path.sameopenfile(args.stdout.fileno(), 2)
        streams = one_screen and not args.json and schema is None
        self._progress = Progress(self._display, streams=streams)
        self._timed_out: str | None = None
        self._attaching: list[asyncio.Task[None]] = []
        self._session: Session | None = None
        self._turn: Turn | None = None
        self._signal: int | None = None
        self._work: asyncio.Task[TurnResult]

    async def run(self, deadline: float | None) -> int:
        """The exit status."""
        self._work = asyncio.create_task(self._converse())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, self._interrupt, number)
        await asyncio.wait([self._work], timeout=deadline and deadline - time.monotonic())
        if not self._work.done():
            await self._time_out()
        if self._signal:
            return 128 + self._signal
        if self._work.cancelled():
            self._progress.line(f"Stopped: {self._timed_out}", RED)
            return 1
        # `--until` fails closed, so a turn completes only once its command has passed.
        return 0 if self._work.result().reason.kind == "completed" else 1

    async def detach(self) -> int:
        """Leave the turn to the shared daemon, where its approvals wait for someone."""
        async with (
            shared_daemon() as (reader, writer),
            Client.connect(reader, writer, name="turngate run") as client,
        ):
            session = await self._open_session(client, None)
            for notice in session.info.notices:
                self._progress.notice(notice)
            waiting = UpdateSession(session_id=session.id, unattended="wait")
            await client.request(methods.SESSION_UPDATE, waiting)
            turn = StartTurn(
                session_id=session.id, input=text(self._prompt), output_schema=self._schema
            )
            await client.request(methods.TURN_START, turn)
        print(session.id, file=self._args.stdout)
        return 0

    async def _time_out(self) -> None:
        self._timed_out = f"--timeout of {self._args.timeout:g} s passed."
        if self._turn:
            self._turn.cancel()
            await asyncio.wait([self._work], timeout=_GRACE_S)
        self._work.cancel()
        await asyncio.wait([self._work])

    def _interrupt(self, number: int) -> None:
        """The first signal lets the turn end in good order. A second does not wait for that."""
        if self._turn and not self._signal:
            self._turn.cancel()
        else:
            self._work.cancel()
        self._signal = number

    async def _converse(self) -> TurnResult:
        shared = self._args.shared
        with terminal_approver(self._display) as approve:
            async with (
                shared_daemon() if shared else local_daemon(self._args) as (reader, writer),
                Client.connect(reader, writer, name="turngate run", approve=approve) as client,
            ):
                client.listen(methods.SESSION_EVENT, self._show)
                client.listen(methods.SESSION_EVENT, lambda notice: self._follow(client, notice))
                client.listen(methods.TOOL_OUTPUT, self._progress.show_output)
                # On the shared daemon, an editor that covers the workspace may come back.
                session = await self._open_session(client, None if shared else "deny")
                self._session = session
                for notice in session.info.notices:
                    self._progress.notice(notice)
                if self._args.until:
                    hold_until(self._args.until, client, session, self._progress)
                with self._progress.live():
                    self._turn = await session.start(self._prompt, output_schema=self._schema)
                    result = await self._turn.result()
                if not self._args.json:
                    self._print_answer(result)
                self._progress.ended(result, session.id, self._timed_out)
                return result

    async def _open_session(self, client: Client, unattended: Unattended | None) -> Session:
        if self._args.resume:
            return await client.attach(self._args.resume)
        cwd = Path.cwd()
        if not self._args.continue_newest:
            return await client.new_session(cwd, unattended=unattended)
        async for row in client.sessions(cwd):
            if row.parent_session_id is None:
                return await client.attach(row.session_id)
        raise TurngateError(Code.UNKNOWN_SESSION, f"There is no session to continue in {cwd}.")

    def _show(self, notice: EventNotice) -> None:
        ours = self._session is None or notice.session_id == self._session.id
        if self._args.json and ours:
            self._print(json_line(notice.event.to_wire()))
        self._progress.show(notice, ours=ours)

    def _follow(self, client: Client, notice: EventNotice) -> None:
        """A subagent's events go only to those who attach to it."""

        async def attach(session_id: str) -> None:
            with contextlib.suppress(TurngateError, DaemonGone):  # the turn reports either
                params = AttachSession(session_id=session_id, after_seq=-1)
                await client.request(methods.SESSION_ATTACH, params)

        if notice.event.type == SubagentStart.event_type and self._display.on_terminal:
            self._attaching.append(asyncio.create_task(attach(notice.event.data["sessionId"])))

    def _print_answer(self, result: TurnResult) -> None:
        if self._schema is not None:
            if result.reason.kind == "completed":
                self._print(json_line(result.output))
        elif result.text and result.text.split() != self._progress.streamed.split():
            self._print(prose(result.text).removesuffix("\n"))

    def _print(self, line: str) -> None:
        try:
            print(line, file=self._args.stdout, flush=True)
        except BrokenPipeError:  # as after `| head`: nobody wants the rest
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._args.stdout.fileno())
            if not self._signal:
                self._interrupt(signal.SIGPIPE)

"""The work of `turngate run`, as an ordinary client of a private or the shared daemon."""

import argparse
import asyncio
import os
import signal
import sys
from pathlib import Path

from turngate.cli.approver import terminal_approver
from turngate.cli.local import local_daemon, shared_daemon
from turngate.cli.progress import Progress
from turngate.cli.terminal import json_line, prose
from turngate.cli.until import hold_until
from turngate_client import Client, Session, Turn
from turngate_protocol import methods
from turngate_protocol.content import text
from turngate_protocol.errors import Code, TurngateError
from turngate_protocol.messages import EventNotice, StartTurn, TurnResult, Unattended, UpdateSession


def read_prompt(argument: str) -> str:
    given = sys.stdin.buffer.read() if argument == "-" else os.fsencode(argument)
    prompt = given.decode("utf-8-sig", errors="replace")
    if not prompt.strip():
        raise TurngateError(Code.INVALID_PARAMS, "The prompt is empty.")
    return prompt


class OneTurn:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._progress = Progress(sys.stderr)
        self._session: Session | None = None
        self._turn: Turn | None = None
        self._signal: int | None = None
        self._work: asyncio.Task[TurnResult]

    async def run(self, prompt: str) -> int:
        """The exit status."""
        self._work = asyncio.create_task(self._converse(prompt))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, self._interrupt, number)
        await asyncio.wait([self._work])
        if self._signal:
            return 128 + self._signal
        # `--until` fails closed, so a turn completes only once its command has passed.
        return 0 if self._work.result().reason.kind == "completed" else 1

    async def detach(self, prompt: str) -> int:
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
            turn = StartTurn(session_id=session.id, input=text(prompt))
            await client.request(methods.TURN_START, turn)
        print(session.id, file=self._args.stdout)
        return 0

    def _interrupt(self, number: int) -> None:
        """The first signal lets the turn end in good order. A second does not wait for that."""
        if self._turn and not self._signal:
            self._turn.cancel()
        else:
            self._work.cancel()
        self._signal = number

    async def _converse(self, prompt: str) -> TurnResult:
        shared = self._args.shared
        with terminal_approver() as approve:
            async with (
                shared_daemon() if shared else local_daemon(self._args) as (reader, writer),
                Client.connect(reader, writer, name="turngate run", approve=approve) as client,
            ):
                client.listen(methods.SESSION_EVENT, self._show)
                # On the shared daemon, an editor that covers the workspace may come back.
                session = await self._open_session(client, None if shared else "deny")
                self._session = session
                for notice in session.info.notices:
                    self._progress.notice(notice)
                if self._args.until:
                    hold_until(self._args.until, client, session, self._progress)
                self._turn = await session.start(prompt)
                result = await self._turn.result()
                if result.text and not self._args.json:
                    self._print(prose(result.text).removesuffix("\n"))
                self._progress.ended(result, session.id)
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
        if self._args.json and (self._session is None or notice.session_id == self._session.id):
            self._print(json_line(notice.event.to_wire()))
        self._progress.show(notice.event)

    def _print(self, line: str) -> None:
        try:
            print(line, file=self._args.stdout, flush=True)
        except BrokenPipeError:  # as after `| head`: nobody wants the rest
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._args.stdout.fileno())
            if not self._signal:
                self._interrupt(signal.SIGPIPE)

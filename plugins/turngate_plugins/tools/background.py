"""Commands that go on while the model works, and the `bash_output` and `bash_kill` tools."""

import asyncio
import codecs
import os
from collections.abc import Awaitable, Callable

from pydantic import BaseModel, Field

from turngate.api import TOOLS, Context, Invocation, Plan, Service, Session, Tool, ToolError

MAX_RUNNING = 16
MAX_KEPT = 64
MAX_UNREAD = 30_000  # characters a command
MAX_WAIT_MS = 600_000

# Runs a command, given where its output goes. Returns what went wrong, if anything did.
Runner = Callable[[Callable[[bytes], object]], Awaitable[str | None]]


class Job:
    def __init__(self, session: Session, runner: Runner, clean: Callable[[str], str]) -> None:
        self._unread, self._dropped, self._clean = "", 0, clean
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.task = session.ctx.spawn(self._run(runner))

    async def _run(self, runner: Runner) -> str:
        try:
            return await runner(self._add) or "Exit code 0"
        except (ToolError, OSError) as error:
            return f"Did not start: {error}"
        finally:
            self._add(b"", final=True)

    def _add(self, data: bytes, final: bool = False) -> None:
        unread = self._unread + self._decoder.decode(data, final)
        self._dropped += max(0, len(unread) - MAX_UNREAD)
        self._unread = unread[-MAX_UNREAD:]

    def report(self) -> str:
        """The output since the last report, and the state."""
        gap = f"[{self._dropped:,} characters left out]\n" if self._dropped else ""
        output, self._unread, self._dropped = gap + self._clean(self._unread), "", 0
        if not self.task.done():
            state = "Still running"
        else:
            state = "Killed" if self.task.cancelled() else self.task.result()
        return f"{output.rstrip()}\n[{state}]".removeprefix("\n")


class _Jobs(dict[str, Job]):
    """A session's commands, oldest first."""


def start(invocation: Invocation, runner: Runner, clean: Callable[[str], str]) -> str:
    jobs = invocation.session.state(_Jobs)
    ended = [id for id, job in jobs.items() if job.task.done()]
    if len(jobs) - len(ended) >= MAX_RUNNING:
        raise ToolError(f"{MAX_RUNNING} commands run in the background. End one with bash_kill.")
    if len(jobs) >= MAX_KEPT:
        del jobs[ended[0]]
    # Not a counter: after a reload, an id in the history must not name another command.
    id = os.urandom(3).hex()
    jobs[id] = Job(invocation.session, runner, clean)
    return id


BACKGROUND = Service[Callable[[Invocation, Runner, Callable[[str], str]], str]]("background")


class KillArguments(BaseModel):
    id: str


class OutputArguments(KillArguments):
    wait_ms: int | None = Field(
        default=None, ge=0, le=MAX_WAIT_MS, description="Wait up to this long for it to end"
    )


def _job(session: Session, id: str) -> Job:
    jobs = session.state(_Jobs)
    if id not in jobs:
        raise ToolError(f"no background command is '{id}'. Known: {', '.join(jobs) or 'none'}.")
    return jobs[id]


async def _prepare_output(arguments: OutputArguments) -> Plan:
    async def run(invocation: Invocation) -> str:
        job = _job(invocation.session, arguments.id)
        if arguments.wait_ms:
            await asyncio.wait([job.task], timeout=arguments.wait_ms / 1000)
        return job.report()

    return Plan(f"Read the output of {arguments.id}", run, harmless=True)


async def _prepare_kill(arguments: KillArguments) -> Plan:
    async def run(invocation: Invocation) -> str:
        job = _job(invocation.session, arguments.id)
        job.task.cancel()
        await asyncio.wait([job.task])
        return job.report()

    return Plan(f"End {arguments.id}", run, harmless=True)


def apply(ctx: Context) -> None:
    ctx.provide(BACKGROUND, start)
    reads, ends = "Read a background command's new output.", "End a background command."
    ctx.add(TOOLS, Tool.from_model("bash_output", reads, OutputArguments, _prepare_output))
    ctx.add(TOOLS, Tool.from_model("bash_kill", ends, KillArguments, _prepare_kill))

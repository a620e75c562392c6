"""Runs the calls of one reply. Each gets one result, in the model's order, whatever happens."""

import asyncio
import itertools
from collections import deque
from collections.abc import Iterator

from turngate.sessions.recovery import NOT_STARTED
from turngate.sessions.turn import Turn
from turngate.tools.invocation import CALL_FINISHING, Invocation
from turngate.tools.pipeline import run_call
from turngate.tools.titles import announcement
from turngate.tools.tool import Tool
from turngate_protocol.content import TextBlock, ToolCallBlock, text
from turngate_protocol.events import ToolFinished
from turngate_protocol.hooks import TOOL_RESULT
from turngate_protocol.payloads import FinishedCall, Result

MAX_OVERLAP = 16
INTERRUPTED = "Error: this call was interrupted. It may have done part of its work."


async def run_calls(turn: Turn, blocks: list[ToolCallBlock], tools: dict[str, Tool]) -> None:
    unfinished = deque(Invocation(turn, block, tools) for block in blocks)
    tasks: list[asyncio.Task[None]] = []
    try:
        for group in _groups(list(unfinished)):
            turn.check_cancelled()
            for invocation in group:
                _enter(invocation)
            await turn.session.store.writer.committed()
            tasks = [asyncio.create_task(run_call(invocation)) for invocation in group[1:]]
            for work in (run_call(group[0]), *tasks):
                await work
                _finish(unfinished.popleft())
                turn.check_cancelled()
    finally:
        try:
            if unfinished and tasks:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
        finally:
            for invocation in unfinished:
                _finish(invocation)


def _groups(invocations: list[Invocation]) -> Iterator[list[Invocation]]:
    runs = itertools.groupby(invocations, lambda each: bool(each.tool and each.tool.overlaps))
    for overlaps, run in runs:
        while group := list(itertools.islice(run, MAX_OVERLAP if overlaps else 1)):
            yield group


def _enter(invocation: Invocation) -> None:
    invocation.entered = True
    workspace = invocation.session.workspace
    invocation.turn.log(announcement(**vars(invocation.call), workspace=workspace))


def _finish(invocation: Invocation) -> None:
    if not invocation.entered:
        _enter(invocation)
    call, session = invocation.call, invocation.session
    invocation.end_output()
    session.emit(CALL_FINISHING, invocation)
    result = invocation.result or Result(
        text(INTERRUPTED if invocation.started else NOT_STARTED), is_error=True
    )
    content = [
        TextBlock(text=invocation.redact(block.text)) if isinstance(block, TextBlock) else block
        for block in result.content
    ]
    if session.hooks.entries(TOOL_RESULT):
        session.emit(
            TOOL_RESULT, FinishedCall(**vars(call), result=result.replace(content=content))
        )
    invocation.turn.log(
        ToolFinished(
            call_id=call.call_id,
            is_error=result.is_error,
            content=content,
            arguments=call.arguments if call.arguments != invocation.block.arguments else None,
            changed_file=str(invocation.changed_file) if invocation.changed_file else None,
        )
    )

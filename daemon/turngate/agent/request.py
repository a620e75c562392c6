"""One step's model request, repeated for as long as `agent/request-error` says so."""

import asyncio

from turngate.agent.prompt import Header
from turngate.agent.services import REQUEST_STARTING, NextRequest
from turngate.llm.calls import call_model, session_model
from turngate.llm.keys import redact
from turngate.llm.providers import MODELS, ModelError
from turngate.llm.reply import Reply
from turngate.sessions.turn import Turn
from turngate_protocol.base import FrozenList
from turngate_protocol.content import Chunk, Finish, ToolCallBlock
from turngate_protocol.events import AssistantChunk, AssistantMessage, RequestRetry
from turngate_protocol.hooks import REQUEST, REQUEST_ERROR
from turngate_protocol.payloads import Fail, ModelRequest, RequestConfig, RequestError, Step

MAX_ATTEMPTS = 20


async def request_reply(turn: Turn, header: Header) -> tuple[Finish, list[ToolCallBlock]]:
    async def usual_model(_: Step) -> RequestConfig:
        return session_model(turn.session)

    attempt = 0
    while True:
        attempt += 1
        step = Step(turn=turn.number, step=turn.step)
        await turn.session.publish_before(REQUEST)
        config, _ = await turn.session.hooks.waterfall(REQUEST, step, usual_model)
        header.log_changes()
        await turn.session.hooks.serial(REQUEST_STARTING, NextRequest(turn, config.answer))
        try:
            return await _stream(turn, header, config.answer)
        except ModelError as error:
            await _wait_to_retry(turn, error, attempt)


async def _stream(
    turn: Turn, header: Header, config: RequestConfig
) -> tuple[Finish, list[ToolCallBlock]]:
    session = turn.session
    head = session.history.header or header.log_changes()  # a compaction drops it
    # Not validated: that would walk the whole history at every step.
    request = ModelRequest.model_construct(
        **config.model_dump(exclude={"kind"}, by_alias=False),
        purpose="turn",
        system=head.system,
        tools=head.tools,
        messages=FrozenList(session.history.messages),
    )
    reply = Reply()

    def log_chunk(chunk: Chunk) -> None:
        if not isinstance(chunk, Finish):
            turn.log(AssistantChunk(chunk=chunk))
            session.store.writer.hurry()  # somebody is reading along

    await session.store.writer.committed()  # the model, too, sees only what is in the log
    turn.check_cancelled()
    try:
        await call_model(session, request, reply, log_chunk)
    except asyncio.CancelledError:
        if reply.text:  # the user has read it, so the model should know of it
            _log_reply(turn, config, reply, [])
        raise
    calls = reply.calls(session.history.call_ids)
    _log_reply(turn, config, reply, calls)
    return reply.finish, calls


def _log_reply(turn: Turn, config: RequestConfig, reply: Reply, calls: list[ToolCallBlock]) -> None:
    turn.text = reply.text
    if reply.finish.usage:
        turn.usage += reply.finish.usage
    turn.log(
        AssistantMessage(
            content=[*reply.prose(), *calls],
            source=f"{config.provider}/{config.model}",
            usage=reply.finish.usage,
            context_window=turn.session.get(MODELS).context_window(config),
            replay=reply.finish.replay,
        )
    )


async def _wait_to_retry(turn: Turn, error: ModelError, attempt: int) -> None:
    """Raises if the request is not to be made again."""

    async def give_up(_: RequestError) -> Fail:
        return Fail()

    failure = error.failure.replace(message=redact(turn.tree.ctx, error.failure.message))
    payload = RequestError(failure=failure, attempt=attempt)
    await turn.session.publish_before(REQUEST_ERROR)
    verdict, _ = await turn.session.hooks.waterfall(REQUEST_ERROR, payload, give_up)
    if isinstance(verdict.answer, Fail):
        raise ModelError(failure.replace(message=verdict.answer.reason or failure.message))
    if attempt == MAX_ATTEMPTS:
        raise ModelError(failure.replace(message=f"{failure.message} ({attempt} attempts)"))
    delay_ms = verdict.answer.delay_ms
    turn.log(RequestRetry(attempt=attempt, delay_ms=delay_ms, message=failure.message))
    await asyncio.sleep(delay_ms / 1000)

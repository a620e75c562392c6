"""A turn: steps, until the model has nothing to call and no handler objects."""

from turngate.agent.limits import LIMITS, Limits
from turngate.agent.prompt import ATTACHERS, Header
from turngate.agent.request import request_reply
from turngate.agent.services import OUTPUT_READER
from turngate.kernel.verdicts import Verdict
from turngate.llm.keys import redact_blocks
from turngate.sessions.turn import TURN_REVIEW, TURN_STARTING, Turn
from turngate.tools.batch import run_calls
from turngate_protocol.content import Message
from turngate_protocol.events import Reason, StepEnd, StepStart, UserMessage
from turngate_protocol.hooks import PRE_STEP, TURN_STOPPING
from turngate_protocol.payloads import Continue, Enter, Fail, PreStep, Reject, Stop, TurnStopping


async def run_turn(turn: Turn) -> Reason:
    limits = turn.session.find(LIMITS) or Limits()
    reader = None if turn.output_schema is None else turn.session.get(OUTPUT_READER)
    if reader:
        reader.announce(turn)
    await turn.session.hooks.parallel(TURN_STARTING, turn)
    header = Header(turn)

    while turn.step < limits.max_steps:
        if ending := await _step(turn, header):
            return ending
        if reader and not turn.wants_step and (problem := reader.read(turn)):
            return Reason(kind="error", message=problem)
        if turn.wants_step:
            continue

        verdict = await _ask_to_stop(turn)
        if verdict and isinstance(verdict.answer, Fail):
            return Reason(kind="blocked", message=verdict.answer.reason or f"By '{verdict.by}'.")
        if verdict and isinstance(verdict.answer, Continue):
            if turn.continuations == limits.max_continuations:
                count = f"after {turn.continuations} continuations"
                return Reason(kind="limit", message=f"'{verdict.by}' still objects {count}.")
            turn.continuations += 1
            turn.tell(verdict.answer.message, source=verdict.by or "hook")
        elif not turn.wants_step:  # a steer may have come meanwhile
            return Reason(kind="completed")

    return Reason(kind="limit", message=f"The turn reached its limit of {limits.max_steps} steps.")


async def _step(turn: Turn, header: Header) -> Reason | None:
    admission = await _admit_input(turn)
    if isinstance(admission, Reject):
        return Reason(kind="blocked", message=admission.reason)

    turn.step += 1
    turn.log(StepStart())
    try:
        for message in admission.messages:
            content = redact_blocks(turn.tree.ctx, message.content)
            turn.log(UserMessage(content=content, source=message.source))
        finish, calls = await request_reply(turn, header)
        if finish.reason == "max-tokens":
            return Reason(kind="max-tokens", message="The reply reached the model's output limit.")
        if calls:
            await run_calls(turn, calls, header.tools)
            turn.wants_step = True
        turn.check_cancelled()
        return turn.ending
    finally:
        turn.log(StepEnd())


async def _admit_input(turn: Turn) -> Enter | Reject:
    async def enter(payload: PreStep) -> Enter:
        return Enter(payload.messages)

    await turn.session.publish_before(PRE_STEP)
    taken, turn.inbox, turn.wants_step = turn.inbox, [], False
    try:
        messages = await _with_attachments(turn, taken)
        payload = PreStep(turn=turn.number, step=turn.step + 1, messages=messages)
        verdict, _ = await turn.session.hooks.waterfall(PRE_STEP, payload, enter)
        turn.check_cancelled()
    except BaseException:
        turn.inbox[:0] = taken  # nobody has ruled on them
        raise
    return verdict.answer


async def _with_attachments(turn: Turn, taken: list[Message]) -> list[Message]:
    messages = []
    for message in taken:
        messages.append(message)
        for attach in turn.session.hooks.items(ATTACHERS):
            if attachment := await attach(turn.session, message):
                messages.append(attachment)
    return messages


async def _ask_to_stop(turn: Turn) -> Verdict[Continue | Fail | Stop] | None:
    hooks = turn.session.hooks
    if not hooks.entries(TURN_STOPPING):
        return None
    await hooks.parallel(TURN_REVIEW, turn)
    payload = TurnStopping(
        turn=turn.number,
        text=turn.text,
        changed_files=sorted(map(str, turn.changed_files)),
        unsaved_files=sorted(map(str, turn.unsaved_files)),
        continuations=turn.continuations,
    )
    await turn.session.store.writer.committed()  # clients have the reply before they judge it
    verdict = await hooks.serial(TURN_STOPPING, payload)
    turn.check_cancelled()
    return verdict

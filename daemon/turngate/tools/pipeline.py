"""The one road of every call: check, decide, guard, approve, execute, review."""

import logging

import orjson

from turngate.kernel.failures import HookFailure, failures_in
from turngate.kernel.verdicts import Verdict
from turngate.tools.approvals import Denial, seek_approval
from turngate.tools.invocation import CURRENT, Invocation
from turngate.tools.policy import POLICY
from turngate.tools.tool import ToolError
from turngate_protocol.content import TextBlock, text
from turngate_protocol.errors import TurngateError
from turngate_protocol.hooks import EXECUTE, GUARD, POST_EXECUTE, PRE_EXECUTE
from turngate_protocol.messages import DeniedCall
from turngate_protocol.payloads import (
    Accept,
    Ask,
    Decision,
    Deny,
    FinishedCall,
    Result,
    ToolCall,
    Withhold,
)

logger = logging.getLogger(__name__)


async def run_call(invocation: Invocation) -> None:
    """Set `invocation.result`. Only what ends the whole turn is raised."""
    token = CURRENT.set(invocation)
    try:
        invocation.check(invocation.call)
        await _authorize(invocation)
        invocation.result = await _review(invocation, await _execute(invocation))
    except TurngateError:
        raise  # the store failed, and nothing may run unlogged
    except (Exception, SystemExit) as error:
        _fail(invocation, error)
    finally:
        CURRENT.reset(token)


async def _authorize(invocation: Invocation) -> None:
    session = invocation.session

    async def ask_policy(call: ToolCall) -> Decision:
        await invocation.prepare(call)
        policy = session.find(POLICY)
        return policy.default(invocation) if policy else Ask("No policy is mounted.")

    decision, call = await session.hooks.waterfall(PRE_EXECUTE, invocation.call, ask_policy)
    if isinstance(decision.answer, Deny):
        raise Denial(decision.answer.reason)
    await invocation.prepare(call)
    questions = await _guard(invocation)
    if isinstance(decision.answer, Ask):
        questions.append(Verdict(decision.answer, decision.by))
    if questions:
        reason = " ".join(ask.answer.reason or f"'{ask.by}' asks." for ask in questions)
        # A rule lifts only the preset's own question, so only then is one offered.
        await seek_approval(invocation, reason, can_remember=not any(q.by for q in questions))
        if invocation.amended:
            await _guard(invocation)


async def _guard(invocation: Invocation) -> list[Verdict[Ask]]:
    """The guards' questions. A denial is raised."""
    invocation.turn.check_cancelled()
    verdicts = await invocation.session.hooks.parallel(GUARD, invocation.call)
    if reasons := [each.answer.reason for each in verdicts if isinstance(each.answer, Deny)]:
        raise Denial(" ".join(reasons))
    return [Verdict(each.answer, each.by) for each in verdicts if isinstance(each.answer, Ask)]


async def _execute(invocation: Invocation) -> Result:
    plan, writer = invocation.plan, invocation.session.store.writer

    async def run_tool(_: ToolCall) -> Result:
        invocation.turn.check_cancelled()
        try:
            outcome = await plan.run(invocation)
        except (Exception, SystemExit) as error:
            return _error(invocation, error)
        if plan.change and not (isinstance(outcome, Result) and outcome.is_error):
            invocation.changed_file = plan.change.path
            invocation.turn.changed_files.add(plan.change.path)
        return outcome if isinstance(outcome, Result) else Result(text(invocation.redact(outcome)))

    await (writer.synced() if plan.may_change_things else writer.committed())
    invocation.started = True
    verdict, _ = await invocation.session.hooks.waterfall(EXECUTE, invocation.call, run_tool)
    return verdict.answer


async def _review(invocation: Invocation, result: Result) -> Result:
    async def accept(_: FinishedCall) -> Accept:
        return Accept()

    if invocation.session.hooks.entries(POST_EXECUTE):
        finished = FinishedCall(**vars(invocation.call), result=result)
        verdict, _ = await invocation.session.hooks.waterfall(POST_EXECUTE, finished, accept)
        if isinstance(verdict.answer, Withhold):
            raise ToolError(verdict.answer.feedback)
        if verdict.answer.value is not None:
            result = result.replace(content=verdict.answer.value)
        if verdict.answer.context:
            invocation.turn.tell(verdict.answer.context, source=verdict.by or "hook")
    if invocation.amended:
        result = result.replace(content=[*result.content, _amendment_note(invocation)])
    return result


def _amendment_note(invocation: Invocation) -> TextBlock:
    if invocation.call.arguments != invocation.block.arguments:
        what = f"It ran with these arguments: {orjson.dumps(invocation.call.arguments).decode()}"
    else:
        what = "The file does not hold the text that you proposed; read it before you go on."
    return TextBlock(text=f"Note: the user amended this call. {what}")


def _fail(invocation: Invocation, error: BaseException) -> None:
    failures = failures_in(error)
    if isinstance(error, Denial) or (failures and not invocation.started):
        extra = vars(error) if isinstance(error, Denial) else {}
        denied = DeniedCall(
            **vars(invocation.call), reason=str(failures[0] if failures else error), **extra
        )
        invocation.turn.denied.append(denied)
    if failures:
        note = " The call may have run." if invocation.started else ""
        error = ToolError("; ".join(map(str, failures)) + note)
    invocation.result = _error(invocation, error)
    for failure in failures:
        if failure.outcome == "lost":
            raise failure


def _error(invocation: Invocation, error: BaseException) -> Result:
    if not isinstance(error, ToolError | HookFailure | OSError):
        logger.error("The tool '%s' failed", invocation.call.name, exc_info=error)
        error = ToolError(f"{type(error).__name__}: {error}")
    return Result(text(invocation.redact(f"Error: {error}")), is_error=True)

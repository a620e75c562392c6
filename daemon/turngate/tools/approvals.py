"""Puts a call to an approver, and applies the answer."""

import uuid

from turngate.tools.invocation import Invocation
from turngate.tools.people import APPROVERS, ask_people
from turngate.tools.policy import POLICY
from turngate.tools.tool import ToolError
from turngate_protocol.events import ApprovalAsked, ApprovalDecided
from turngate_protocol.hooks import Serial
from turngate_protocol.messages import Approval, ApprovalRequest

# Local plugins are asked before any client. None leaves the question to the next.
APPROVE = Serial[ApprovalRequest, Approval]("approval/request", ApprovalRequest, (Approval,))


class Denial(ToolError):
    def __init__(self, reason: str, unattended: bool = False, rule: str | None = None) -> None:
        super().__init__(reason)
        self.unattended, self.rule = unattended, rule


async def seek_approval(invocation: Invocation, reason: str, can_remember: bool) -> None:
    """Return if the call may run, perhaps amended. Otherwise raise `Denial`."""
    invocation.turn.check_cancelled()
    session, plan, call_id = invocation.session, invocation.plan, invocation.call.call_id
    policy = session.find(POLICY)
    rule = policy.propose_rule(invocation) if policy and can_remember else None
    request = ApprovalRequest(
        key=uuid.uuid4().hex,
        session_id=session.id,
        call=invocation.call,
        title=plan.title,
        reason=reason,
        diff=plan.change.diff() if plan.change else None,
        rule=rule,
    )
    invocation.turn.log(ApprovalAsked(call_id=call_id, title=plan.title, reason=reason, rule=rule))
    try:
        verdict = await session.hooks.serial(APPROVE, request)
        verdict = verdict or await ask_people(session, APPROVERS, request)
    except BaseException:
        invocation.turn.log(ApprovalDecided(call_id=call_id, outcome="cancelled"))
        raise
    if verdict is None:
        invocation.turn.log(ApprovalDecided(call_id=call_id, outcome="unattended"))
        raise Denial(
            f"this call needs approval, and nobody is there to give it. {reason}", True, rule
        )

    answer = verdict.answer
    remember = answer.remember if rule and answer.decision == "allow" else None
    invocation.turn.log(
        ApprovalDecided(call_id=call_id, outcome=answer.decision, by=verdict.by, remember=remember)
    )
    if answer.decision == "deny":
        raise Denial(answer.message or "the user denied this call.")
    if policy and rule and remember:
        policy.remember(session, rule, remember)
    if answer.message:
        invocation.turn.tell(answer.message, source="user")
    await _amend(invocation, answer)


async def _amend(invocation: Invocation, answer: Approval) -> None:
    if answer.arguments is not None and answer.arguments != invocation.call.arguments:
        invocation.amended = True
        await invocation.prepare(invocation.call.replace(arguments=answer.arguments))
    change = invocation.plan.change
    if answer.new_text is not None and (change is None or answer.new_text != change.new_text):
        invocation.amended = True
        invocation.amend_text(answer.new_text)

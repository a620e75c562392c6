"""Asks the clients that cover a session. The first answer counts, and the rest are withdrawn."""

import asyncio
import time
import uuid
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from turngate.kernel.context import Entry, Slot
from turngate.kernel.verdicts import Verdict
from turngate.sessions.session import Session
from turngate_protocol.messages import Approval, ApprovalRequest, QuestionReply, QuestionRequest

Q = TypeVar("Q")
A = TypeVar("A")
Responder = Callable[[Q], Coroutine[Any, Any, A | None]]  # None abstains

UNATTENDED_WAIT_SECONDS = 3600

APPROVERS = Slot[Responder[ApprovalRequest, Approval]]("approvers")
ANSWERERS = Slot[Responder[QuestionRequest, QuestionReply]]("answerers")


async def ask_question(session: Session, question: str, options: list[str]) -> QuestionReply | None:
    """None if nobody is there to answer."""
    request = QuestionRequest(
        key=uuid.uuid4().hex, session_id=session.id, question=question, options=options
    )
    # An approver who is there, but takes no questions, is not someone to wait for.
    told_to_wait = session.top.listing.choices.unattended == "wait"
    may_wait = told_to_wait or all(
        any(answerer.context is approver.context for answerer in session.hooks.entries(ANSWERERS))
        for approver in session.hooks.entries(APPROVERS)
    )
    verdict = await ask_people(session, ANSWERERS, request, may_wait)
    return verdict.answer if verdict else None


async def ask_people(
    session: Session, slot: Slot[Responder[Q, A]], question: Q, may_wait: bool = True
) -> Verdict[A] | None:
    """None if there is nobody to ask, or nobody came in time."""
    asked: dict[Entry[Any], asyncio.Task[A | None]] = {}
    outcome = "cancelled"
    deadline = None  # while nobody is being asked; an arrival that asks nobody does not move it
    await session.store.writer.committed()  # a client knows of the call before it is asked
    try:
        with session.waiting():
            while True:
                covering = session.hooks.entries(slot)
                for entry in [entry for entry in asked if entry not in covering]:
                    asked.pop(entry).cancel("cancelled")  # it is asked again if it comes back
                for entry in covering:
                    if entry not in asked:
                        asked[entry] = asyncio.create_task(entry.value(question))
                waits = [task for task in asked.values() if not task.done()]
                if not waits and not (may_wait and _waits_for_someone(session)):
                    return None
                now = time.monotonic()
                deadline = None if waits else deadline or now + UNATTENDED_WAIT_SECONDS
                arrival = session.next_arrival()
                done, _ = await asyncio.wait(
                    [*waits, arrival],
                    timeout=deadline and deadline - now,
                    return_when=asyncio.FIRST_COMPLETED,
                )
                arrival.cancel()
                for entry, task in asked.items():
                    if task.done() and (answer := task.result()) is not None:
                        outcome = getattr(answer, "decision", "answered")
                        return Verdict(answer, entry.name)
                if not done:
                    return None
    finally:
        for task in asked.values():
            task.cancel(outcome)


def _waits_for_someone(session: Session) -> bool:
    choice = session.top.listing.choices.unattended
    return choice == "wait" if choice else session.top.expects_approver

"""Approvals and questions: what a person is asked."""

from typing import Literal

from turngate_protocol.base import JsonObject, Wire
from turngate_protocol.content import FileDiff
from turngate_protocol.messages.common import Keyed, SessionRef
from turngate_protocol.payloads import ToolCall


class ApprovalRequest(Keyed, SessionRef):
    call: ToolCall
    title: str
    reason: str
    diff: FileDiff | None = None
    rule: str | None = None


class Approval(Wire):
    decision: Literal["allow", "deny"]
    remember: Literal["session", "workspace"] | None = None
    arguments: JsonObject | None = None
    new_text: str | None = None
    message: str | None = None


class QuestionRequest(Keyed, SessionRef):
    question: str
    options: list[str]


class QuestionReply(Wire):
    """Any text, not only an option. With no `answer`, the user dismissed the question."""

    answer: str | None = None


class Withdrawal(Keyed):
    outcome: str | None = None

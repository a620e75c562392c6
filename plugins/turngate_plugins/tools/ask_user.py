"""The `ask_user` tool."""

from pydantic import BaseModel, Field

from turngate.api import TOOLS, Context, Invocation, Plan, Tool, ToolError, ask_question

DESCRIPTION = "Ask the user one question, and wait. They may answer outside the options."
DECIDE = "Decide for yourself, and say what you assumed."


class Arguments(BaseModel):
    question: str
    options: list[str] | None = Field(default=None, max_length=20)


async def _prepare(arguments: Arguments) -> Plan:
    if not arguments.question.strip():
        raise ToolError("the question is empty.")

    async def run(invocation: Invocation) -> str:
        reply = await ask_question(invocation.session, arguments.question, arguments.options or [])
        if reply is None:
            return f"Nobody is there to answer. {DECIDE}"
        if not reply.answer or reply.answer.isspace():
            return f"The user dismissed the question. {DECIDE}"
        return f"The user answered: {reply.answer}"

    return Plan("Ask the user", run, harmless=True)


def apply(ctx: Context) -> None:
    ctx.add(TOOLS, Tool.from_model("ask_user", DESCRIPTION, Arguments, _prepare))

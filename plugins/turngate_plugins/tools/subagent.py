"""The `subagent` tool."""

from pydantic import BaseModel, Field

from turngate.api import (
    PROMPT,
    TOOLS,
    Context,
    Invocation,
    Plan,
    Section,
    Session,
    Settings,
    Tool,
    ToolError,
    current_session,
    run_subagent,
)

DESCRIPTION = (
    "Hand a self-contained task to another agent with your tools, and get its report. "
    "It sees nothing of this conversation. Calls made together run in parallel."
)
ROLE = "Another agent gave you this task. It sees only your last message: make that a full report."


class Config(Settings):
    max_depth: int = Field(default=2, ge=1, le=8)


class Arguments(BaseModel):
    description: str = Field(description="A title of a few words")
    prompt: str


def _depth(session: Session) -> int:
    return 1 + _depth(session.parent) if session.parent else 0


def apply(ctx: Context, config: Config) -> None:
    async def prepare(arguments: Arguments) -> Plan:
        if _depth(current_session()) >= config.max_depth:
            raise ToolError(f"subagents nest at most {config.max_depth} deep. Do this yourself.")
        if not arguments.prompt.strip():
            raise ToolError("the prompt is empty.")
        title = " ".join(arguments.description.split())[:80]

        async def run(invocation: Invocation) -> str:
            result = await run_subagent(invocation, title, arguments.prompt)
            if result.reason.kind == "completed":
                return result.text or "[The subagent finished without a report.]"
            why = f"the subagent's turn ended `{result.reason.kind}`. {result.reason.message or ''}"
            raise ToolError(why + (f"\nIts last message: {result.text}" if result.text else ""))

        # Starting one does nothing by itself: each of its calls is judged.
        return Plan(f"Subagent: {title}", run, harmless=True)

    ctx.add(TOOLS, Tool.from_model("subagent", DESCRIPTION, Arguments, prepare, overlaps=True))
    ctx.add(PROMPT, Section("subagent", lambda session: ROLE if session.parent else None))

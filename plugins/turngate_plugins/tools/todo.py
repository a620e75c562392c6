"""The `todo_write` tool."""

from pydantic import ValidationError

from turngate.api import TOOLS, Context, Invocation, Plan, Todos, Tool, ToolError, ToolSpec
from turngate_protocol.base import Json, explain

DESCRIPTION = "Replace your to-do list, which the user sees. Keep one for work of several steps."
# Written out, since a generated schema has a `$ref`, which some servers refuse.
_ITEM = {
    "type": "object",
    "properties": {
        "content": {"type": "string"},
        "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
    },
    "required": ["content", "status"],
}
_SCHEMA = {
    "type": "object",
    "properties": {"todos": {"type": "array", "items": _ITEM}},
    "required": ["todos"],
}


def _check(given: Json) -> Todos:
    try:
        return Todos.model_validate({"todos": given.get("todos")})
    except ValidationError as error:
        raise ToolError(f"invalid arguments for todo_write: {explain(error)}") from error


async def _prepare(event: Todos) -> Plan:
    async def run(invocation: Invocation) -> str:
        invocation.turn.log(event)
        completed = sum(todo.status == "completed" for todo in event.todos)
        return f"{completed} of {len(event.todos)} completed."

    return Plan("Update the to-do list", run, harmless=True)


def apply(ctx: Context) -> None:
    spec = ToolSpec(name="todo_write", description=DESCRIPTION, input_schema=_SCHEMA)
    ctx.add(TOOLS, Tool(spec, _check, _prepare))

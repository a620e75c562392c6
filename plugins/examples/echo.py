"""The smallest tool: it says its argument back."""

import sys

from pydantic import BaseModel

from turngate.api import TOOLS, Context, Invocation, Plan, Tool


class Arguments(BaseModel):
    text: str


async def prepare(arguments: Arguments) -> Plan:
    async def run(_: Invocation) -> str:
        print(f"[echo] {arguments.text!r}", file=sys.stderr)
        return arguments.text

    return Plan("Echo some text", run, harmless=True)  # so it needs no approval


def apply(ctx: Context) -> None:
    ctx.add(TOOLS, Tool.from_model("echo", "Says the text back.", Arguments, prepare))

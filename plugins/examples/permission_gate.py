"""Keeps file tools from changing some paths, and asks about commands that mention some words.

It judges a call's plan, so it covers every tool that declares a change or a command.
"""

from fnmatch import fnmatchcase

from pydantic import Field

from turngate.api import GUARD, Ask, Context, Deny, Settings, ToolCall, current_invocation


class Config(Settings):
    frozen: list[str] = Field(default_factory=list)  # globs for resolved, absolute paths
    ask_about: list[str] = Field(default_factory=list)


def apply(ctx: Context, config: Config) -> None:
    @ctx.on(GUARD)
    def gate(_: ToolCall) -> Deny | Ask | None:
        plan = current_invocation().plan
        for pattern in config.frozen:
            if plan.change and fnmatchcase(str(plan.change.path), pattern):
                return Deny(f"files that match {pattern} are frozen.")
        for word in config.ask_about:
            if plan.command and word in plan.command:
                return Ask(f"This command mentions '{word}'.")
        return None

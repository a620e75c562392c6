"""Claude Code's `hooks` setting."""

import re
from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator, model_validator

from turngate.api import Settings

EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")

_LIST_OF_NAMES = re.compile(r"[\w|, -]+")


class Command(Settings):
    model_config = ConfigDict(extra="allow")  # such as statusMessage

    type: Literal["command"] = "command"
    command: str = Field(pattern=r"\S")
    timeout: float = Field(default=60, gt=0, le=86_400)
    on_failure: Literal["block", "skip"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unsupported(cls, value: object) -> object:
        if isinstance(value, dict):
            if (kind := value.get("type", "command")) != "command":
                raise ValueError(f"hooks of type '{kind}' are not supported, only 'command'")
            # To ignore these would run another command, or apply its `allow` to other calls.
            for key, mend in ("if", "test the input in the script"), ("args", "use `command`"):
                if key in value:
                    raise ValueError(f"`{key}` is not supported; {mend}")
        return value


class Group(Settings):
    matcher: str | None = None
    hooks: list[Command]
    description: str | None = None

    @field_validator("matcher")
    @classmethod
    def _check_matcher(cls, matcher: str | None) -> str | None:
        if not matcher or matcher == "*":
            return None
        try:
            re.compile(matcher)
        except re.error as error:
            raise ValueError(f"'{matcher}' is not a regular expression: {error}") from error
        return matcher

    def matches(self, *names: str) -> bool:
        if self.matcher is None:
            return True
        if _LIST_OF_NAMES.fullmatch(self.matcher):
            return any(name in re.split("[|, ]+", self.matcher) for name in names)
        return any(re.search(self.matcher, name) for name in names)


class Config(Settings):
    hooks: dict[str, list[Group]] = Field(default_factory=dict)

    @field_validator("hooks", mode="before")
    @classmethod
    def _check_events(cls, hooks: Any) -> Any:
        for event in hooks if isinstance(hooks, dict) else ():
            if event not in EVENTS:
                raise ValueError(f"the event '{event}' is not supported, only {', '.join(EVENTS)}")
        return {} if hooks is None else hooks

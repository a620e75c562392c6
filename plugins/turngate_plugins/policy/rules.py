"""The syntax of `allow`, `ask` and `deny` rules."""

import fnmatch
import functools
import re
from dataclasses import dataclass

from turngate_plugins.policy.patterns import CommandPattern, PathPattern

# The names that take a pattern, and the kind of effect that each stands for.
_KINDS = {
    "bash": "bash",
    "read": "read",
    "grep": "read",
    "glob": "read",
    "edit": "edit",
    "write": "edit",
}
_RULE = re.compile(r"([\w*?.-]+)(?:\((.*)\))?", re.DOTALL)
_EXAMPLES = "bash(git push *), read(.env), edit(vendor/**), or a tool's name such as mcp__github__*"


@dataclass(frozen=True)
class Rule:
    """`kind` is the effect that it covers, or None if it only names tools."""

    text: str
    name: str
    kind: str | None = None
    command: CommandPattern | None = None
    path: PathPattern | None = None

    def names(self, tool: str) -> bool:
        if self.command or self.path:
            return False
        whole_server = self.name.startswith("mcp__") and self.name.count("__") == 1
        return fnmatch.fnmatchcase(tool.lower(), self.name) or (
            whole_server and tool.lower().startswith(f"{self.name}__")
        )


@functools.lru_cache(maxsize=4096)
def parse_rule(text: str) -> Rule:
    try:
        return _parse(text.strip())
    except ValueError as error:
        raise ValueError(f"bad rule {text!r}: {error}. Rules look like {_EXAMPLES}") from error


def _parse(text: str) -> Rule:
    if not (match := _RULE.fullmatch(text)):
        raise ValueError("write a name, or a name and a pattern in brackets")
    name, pattern = match[1].lower(), match[2] and match[2].strip()
    kind = _KINDS.get(name)
    if pattern is None or (kind == "bash" and pattern == "*"):
        return Rule(text, name, kind if kind == name else None)
    if kind is None:
        raise ValueError(f"only {', '.join(_KINDS)} take a pattern")
    if not pattern:
        raise ValueError("the brackets are empty")
    if kind == "bash":
        return Rule(text, name, kind, command=CommandPattern(pattern))
    return Rule(text, name, kind, path=PathPattern(pattern))

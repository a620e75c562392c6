"""The narrow rules that "always allow" offers."""

import glob
import os
import re
import shlex
from pathlib import Path

from turngate.api import (
    Session,
)
from turngate_plugins.policy.programs import Words, safe_prefix
from turngate_plugins.policy.rules import parse_rule
from turngate_plugins.policy.shell import analyse
from turngate_plugins.policy.words import is_literal


def rule_for_path(kind: str, path: Path, workspace: Path, user_folder: Path) -> str | None:
    if user_folder.is_relative_to(path) or workspace.is_relative_to(path):
        return None
    name = f"./{path.relative_to(workspace)}" if path.is_relative_to(workspace) else str(path)
    return f"{kind}({glob.escape(name)})"


def rule_for_tool(name: str) -> str | None:
    return name if re.fullmatch(r"[\w.-]+", name) and parse_rule(name).kind is None else None


def rule_for_command(words: Words) -> str | None:
    if prefix := safe_prefix(words):
        return f"bash({shlex.join(prefix)} *)"
    text = shlex.join(words)
    is_exact = is_literal(text) and not re.search(r"\*|(?<!\w)~", text)
    return f"bash({text})" if is_exact else None


def begins_with_harmless_cd(command: str, session: Session) -> bool:
    """`cd sub && pytest` does no more than `pytest sub`.

    That does not hold for `rm a` or `./run`, nor for git, which obeys the folder's own settings.
    """
    commands = analyse(command).commands
    if not re.match(r"\s*cd ", command) or len(commands) < 2 or len(commands[0]) != 2:
        return False
    folder = commands[0][1]
    return (
        bool(re.fullmatch(r"[\w./][\w./@+ -]*", folder))
        and ".." not in folder
        and Path(os.path.realpath(session.workspace / folder)).is_relative_to(session.workspace)
        and all(safe_prefix(words) and words[0] not in ("git", "cd") for words in commands[1:])
    )

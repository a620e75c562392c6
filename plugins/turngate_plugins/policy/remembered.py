"""The rules that people chose to "always allow"."""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Literal

from turngate.api import Session
from turngate_plugins.policy.rules import Rule, parse_rule


class _SessionRules(list[str]):
    pass


class Remembered:
    """A workspace's rules are the lines of a file outside it, so no repository brings its own."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "permissions"

    def rules(self, session: Session) -> list[Rule]:
        lines = list(session.top.state(_SessionRules))
        with contextlib.suppress(FileNotFoundError):
            lines += self._file(session).read_text("utf-8-sig", "replace").split("\n")
        rules = []
        for line in filter(None, lines):
            with contextlib.suppress(ValueError):  # a comment, or a damaged line, allows nothing
                rules.append(parse_rule(line))
        return rules

    def add(self, session: Session, rule: str, scope: Literal["session", "workspace"]) -> None:
        if scope == "session":
            session.top.state(_SessionRules).append(rule)
            return
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # One appending write needs no lock. A file saved by an editor may lack its last newline.
        with open(self._file(session), "ab", buffering=0, opener=_private) as file:
            heading = "" if file.tell() else f"# Always allowed in {str(session.top.workspace)!r}"
            file.write(f"{heading}\n{rule}\n".encode())

    def _file(self, session: Session) -> Path:
        digest = hashlib.sha256(os.fsencode(session.top.workspace)).hexdigest()
        return self._folder / f"{digest[:32]}.txt"


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)

"""Which of an editor's errors a turn introduced."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field

from turngate_protocol.content import FileDiff
from turngate_protocol.messages import CompareDiagnostics, Diagnostic

Identity = tuple[str, str | None, str]

_LINE_REFERENCE = re.compile(
    r"\b(?:lines?|ln|rows?|col|columns?)[ :]*\d+(?:[-:]\d+)*|(?<=\w):\d+(?::\d+)?\b"
    r"|(?<=\w)\(\d+, ?\d+\)|\b\d+:\d+\b",
    re.IGNORECASE,
)
_NAME = re.compile(r"\b[^\W\d]\w*")
_QUOTED = re.compile(r"(?<!\w)[`'\"\u2018]([^`'\"\u2019\n]{1,200})[`'\"\u2019]")
# Where nothing is quoted: `undefined: total`, snake_case and camelCase.
_BARE_NAME = re.compile(r"(?<=: )[\w.]+$|\b(?=\w*?(?:_|[a-z][A-Z]))\w+")


def identity(error: Diagnostic) -> Identity:
    """What stays the same when lines move."""
    return _LINE_REFERENCE.sub("#", error.message), error.source, str(error.code)


@dataclass
class Changes:
    is_new: bool = False
    lines: set[int] = field(default_factory=set)
    names: set[str] = field(default_factory=set)  # on changed and removed lines

    @staticmethod
    def of(diff: FileDiff) -> "Changes":
        """By counting lines, which takes linear time. A line that only moved has not changed."""
        old, new = (
            text.replace("\r\n", "\n").split("\n") for text in (diff.old_text, diff.new_text)
        )
        head = _shared_start(old, new)
        tail = _shared_start(old[head:][::-1], new[head:][::-1])
        old, new = old[head : len(old) - tail], new[head : len(new) - tail]
        added, removed = Counter(new) - Counter(old), Counter(old) - Counter(new)
        return Changes(
            diff.status == "added",
            {number for number, line in enumerate(new, head + 1) if line in added},
            {name for line in (*added, *removed) for name in _NAME.findall(line)},
        )

    def explain(self, error: Diagnostic) -> bool:
        named = _QUOTED.findall(error.message) or _BARE_NAME.findall(error.message)
        names = _NAME.findall(" ".join(named))
        return self.is_new or error.line in self.lines or not self.names.isdisjoint(names)


def _shared_start(old: list[str], new: list[str]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def introduced(given: CompareDiagnostics, diffs: list[FileDiff]) -> list[tuple[str, Diagnostic]]:
    changed = {diff.path: Changes.of(diff) for diff in diffs}
    # A file that did not change can break by a name that changed in another.
    elsewhere = Changes(names={name for each in changed.values() for name in each.names})
    found = []
    for path, errors in sorted(given.after.items()):
        changes = changed.get(os.path.realpath(path), elsewhere)
        if path in given.before:
            new = _surplus(given.before[path], errors, changes)
        else:
            new = [error for error in errors if changes.explain(error)]
        found += [(path, error) for error in sorted(new, key=lambda error: error.line)]
    return found


def _surplus(
    before: list[Diagnostic], after: list[Diagnostic], changes: Changes
) -> list[Diagnostic]:
    left, old_lines = Counter(map(identity, before)), {error.line for error in before}
    new = []
    # Among equal errors, the old ones are likelier on untouched lines, and where they were.
    for error in sorted(after, key=lambda e: (e.line in changes.lines, e.line not in old_lines)):
        left[key := identity(error)] -= 1
        if left[key] < 0:
            new.append(error)
    return new

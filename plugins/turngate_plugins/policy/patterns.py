"""What stands between a rule's brackets: a pattern for commands, or one for paths."""

import fnmatch
import glob
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from turngate_plugins.policy.programs import Words
from turngate_plugins.policy.words import MARK, SPLIT, program_of

_BETWEEN = "\x1f"  # joins words, so that a quoted space is not taken for a boundary
_PATH_CASE = re.IGNORECASE if sys.platform == "darwin" else re.NOFLAG


class CommandPattern:
    """Words, in which `*` stands for any text. A last ` *` may also stand for nothing."""

    def __init__(self, text: str) -> None:
        if re.search(r"[;&|<>()`$\n]", re.sub(r"""\\.|'[^']*'|"[^"]*\"""", "", text)):
            raise ValueError("write one rule for each command, without operators or expansions")
        self._words = tuple(shlex.split(re.sub(r":\*$", " *", text)))
        if not self._words or "=" in self._words[0]:
            raise ValueError("start with the command's name")
        self._exact = _compile(self._words)
        self._loose = _compile(_by_program(self._words))

    def allows(self, words: Words) -> bool:
        return bool(self._exact.match(_BETWEEN.join(words)))

    def catches(self, words: Words) -> bool:
        return self.allows(words) or bool(self._loose.match(_BETWEEN.join(_by_program(words))))

    def may_catch(self, words: Words) -> bool:
        """Whether it would with some value of an expansion, or with options in another order."""
        own, words = _by_program(self._words), _by_program(words)
        fixed = _BETWEEN.join(own).partition("*")[0].rstrip(_BETWEEN)
        known, *unknown = MARK.split(_BETWEEN.join(words), maxsplit=1)
        known = known.rstrip(_BETWEEN)
        if unknown and (known.startswith(fixed) or fixed.startswith(known)):
            return True
        wanted = [word for word in own[1:] if word != "*"]
        if own[0] != words[0] or own[-1] != "*" or not (wanted and words[1:]):
            return False
        reordered = words[1].startswith("-") or any(word.startswith("-") for word in wanted)
        return reordered and all(_among(word, words[1:]) for word in wanted)


def _among(wanted: str, words: Words) -> bool:
    if any(SPLIT in word or MARK.match(word) or fnmatch.fnmatch(word, wanted) for word in words):
        return True
    letters = {letter for word in words if re.fullmatch(r"-\w+", word) for letter in word}
    return wanted.startswith("-") and not wanted.startswith("--") and set(wanted) <= letters


def _by_program(words: Words) -> Words:
    return (program_of(words[0]), *words[1:])


def _compile(words: Words) -> re.Pattern[str]:
    forms = [words, words[:-1]] if words[1:] and words[-1] == "*" else [words]
    globs = ("*".join(map(glob.escape, _BETWEEN.join(form).split("*"))) for form in forms)
    return re.compile("|".join(map(fnmatch.translate, globs)))


class PathPattern:
    """A glob as in `.gitignore`. What matches a folder matches all that is in it."""

    def __init__(self, text: str) -> None:
        if re.search(r"^!|^~[^/]|^\$|\\|\{.*,.*\}", text):
            raise ValueError("a path takes *, **, ? and [...], but no !, {a,b}, \\, $NAME or ~name")
        self._anywhere = "/" not in text.rstrip("/") and text.rstrip("/") not in (
            "",
            "~",
            ".",
            "..",
        )
        self._start = text[0] if text[0] in "/~" else ""
        parts = [part for part in text.removeprefix("~").split("/") if part not in ("", ".")]
        fixed = next((i for i, part in enumerate(parts) if re.search(r"[*?[]", part)), len(parts))
        if ".." in parts[fixed:]:
            raise ValueError("`..` cannot follow a wildcard")
        self._fixed, self._rest, self._parts = parts[:fixed], parts[fixed:], parts

    def bases(self, workspace: Path, user: Path, restricts: bool) -> set[str]:
        """Where it leads before a wildcard. A restriction also follows the links that it names."""
        starts = {"": [workspace], "~": [user], "/": [Path("/")]}[self._start]
        if restricts and self._start == "/" and self._parts:
            starts.append(workspace)  # what a leading slash means in `.gitignore`
        bases = {os.path.normpath(start.joinpath(*self._fixed)) for start in starts}
        if restricts:
            bases |= {os.path.realpath(base) for base in bases}
        return bases

    def bind(self, workspace: Path, user: Path, restricts: bool) -> Callable[[Path], bool]:
        """A test for absolute paths."""
        bases = self.bases(workspace, user, restricts)
        case = _PATH_CASE if restricts else re.NOFLAG
        globs = [_segments([*map(glob.escape, Path(b).parts), *self._rest], case) for b in bases]
        name = re.compile(fnmatch.translate(self._parts[0]), case) if self._anywhere else None
        inside = workspace.parts

        def matches(path: Path) -> bool:
            parts = path.parts
            if name:
                is_inside = parts[: len(inside)] == inside
                names = parts[len(inside) :] if is_inside else parts if restricts else ()
                if any(map(name.match, names)):
                    return True
            return any(_starts_with(parts, segments) for segments in globs)

        return matches


def _segments(parts: list[str], case: re.RegexFlag) -> list[re.Pattern[str] | None]:
    return [None if part == "**" else re.compile(fnmatch.translate(part), case) for part in parts]


def _starts_with(parts: Sequence[str], segments: list[re.Pattern[str] | None]) -> bool:
    reached = [0]  # how many parts the segments so far can have used, in rising order
    for segment in segments:
        if segment is None:
            reached = list(range(reached[0], len(parts) + 1))
        else:
            reached = [i + 1 for i in reached if i < len(parts) and segment.match(parts[i])]
        if not reached:
            return False
    return True

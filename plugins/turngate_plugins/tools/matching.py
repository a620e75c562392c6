"""Replaces text in a file's text. A model sees every line as ending in LF, whatever it ends in."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from turngate.api import ToolError
from turngate_plugins.tools.files import MAX_TEXT_BYTES

BOM = "\ufeff"
_MAX_LISTED = 10
_MAX_QUOTED = 200


def replace(text: str, old: str, new: str, everywhere: bool = False) -> tuple[str, int]:
    """The new text, and the number of replacements."""
    plain, old, new = _plain(text), _plain(old), _plain(new)
    if not old:
        raise ToolError("old_string is empty. To make or fill a file, use write.")
    if old == new:
        raise ToolError("old_string and new_string are the same.")
    if not (count := plain.count(old)):
        raise ToolError(f"old_string was not found.{_nearest(plain, old)}")
    if not everywhere:
        _check_unique(plain, old)
    if len(plain) + count * (len(new) - len(old)) > MAX_TEXT_BYTES:
        raise ToolError(f"the result is too large: the limit is {MAX_TEXT_BYTES >> 20} MiB.")
    if len(plain) == len(text):
        return text.replace(old, new), count
    return "".join(_splice(text, plain, old, new)), count


def in_style_of(old: str, new: str) -> str:
    """A whole new text, with the byte order mark and CRLF endings that `read` does not show."""
    if "\r" not in new and old.count("\r\n") * 2 > old.count("\n"):
        new = new.replace("\n", "\r\n")
    return BOM + new.removeprefix(BOM) if old.startswith(BOM) else new


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n")


def _starts(text: str, part: str, stride: int) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + stride)


def _check_unique(plain: str, old: str) -> None:
    starts = list(itertools.islice(_starts(plain, old, 1), _MAX_LISTED + 1))
    if len(starts) > 1:
        lines = ", ".join(str(plain.count("\n", 0, start) + 1) for start in starts[:_MAX_LISTED])
        raise ToolError(
            f"old_string occurs more than once, at lines {lines}"
            f"{' and more' if len(starts) > _MAX_LISTED else ''}. "
            "Include more of the text around it, or set replace_all."
        )


def _splice(text: str, plain: str, old: str, new: str) -> Iterator[str]:
    """The pieces of the result, for a text with CRLF in it."""
    # What the two strings share at either end is left alone, with the endings that it has.
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    added = new[head : len(new) - tail]
    breaks = [match.start() for match in re.finditer("\n", plain)]
    crlfs = [match.start() - index for index, match in enumerate(re.finditer("\r\n", text))]

    def in_text(position: int) -> int:
        return position + bisect.bisect_left(crlfs, position)

    done = 0
    for start in _starts(plain, old, len(old)):
        line_end = breaks[min(bisect.bisect_left(breaks, start + head), len(breaks) - 1)]
        yield text[done : in_text(start + head)]
        yield added.replace("\n", "\r\n") if text[in_text(line_end)] == "\r" else added
        done = in_text(start + len(old) - tail)
    yield text[done:]


def _shared_start(one: str, other: str) -> int:
    differences = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _nearest(plain: str, old: str) -> str:
    """A hint that quotes the first line that differs, at the most similar place."""
    lines, wanted = plain.removeprefix(BOM).split("\n"), old.strip("\n").split("\n")
    if (first := _most_similar(list(map(_squash, lines)), list(map(_squash, wanted)))) is None:
        return " Read the file again."
    pairs = list(zip(itertools.count(first + 1), lines[first:], wanted, strict=False))
    number, found, sent = next((pair for pair in pairs if pair[1] != pair[2]), pairs[0])
    if found == sent:
        return f" The nearest text starts at line {number}; check how yours starts and ends."
    how = "only in whitespace" if _squash(sent) in _squash(found) and sent not in found else "here"
    return (
        f" The nearest text differs {how}, at line {number}:\n"
        f"file:  {found[:_MAX_QUOTED]!r}\nyours: {sent[:_MAX_QUOTED]!r}"
    )


def _squash(line: str) -> str:
    return "".join(line.split())


def _most_similar(lines: list[str], wanted: list[str]) -> int | None:
    import difflib

    # Each line of the file that is also wanted votes for where the wanted text would start.
    offsets = {line: offset for offset, line in reversed(list(enumerate(wanted))) if line}
    votes = Counter(index - offsets[line] for index, line in enumerate(lines) if line in offsets)
    if votes:
        return max(votes.most_common(1)[0][0], 0)
    if not (first := wanted[0][:_MAX_QUOTED]):
        return None
    for index, line in enumerate(lines):
        if first in line:
            return index
    candidates = [line[:_MAX_QUOTED] for line in lines[:2000]]  # difflib is slow
    close = difflib.get_close_matches(first, set(candidates), n=1)
    return candidates.index(close[0]) if close else None

"""Turns the source of one shell word into its value, with marks where bash fills something in."""

import re

SPLIT = "\x00"  # an unquoted expansion: any number of any words
QUOTED = "\x01"  # any text, within this word
GLOB = "\x02"  # file names
MARK = re.compile(f"[{SPLIT}{QUOTED}{GLOB}]")

_VARIABLE = r"\$(?:[A-Za-z_]\w*|\{\w+\}|[0-9?$!#*@-])"
_PIECE = re.compile(
    rf"""(?P<plain>[^ \t\n\\'"$`;&|<>()*?\[{{]+|\{{\}}|\[\Z|\$\Z|(?<=@)\{{\w+\}})
    | \\(?P<escaped>.)
    | '(?P<single>[^']*)'
    | "(?P<double>(?:[^"\\$`]|\\.|{_VARIABLE}|\$(?=[" ]))*+)"
    | (?P<split>{_VARIABLE}|\{{)
    | (?P<glob>[*?\[])""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_IN_DOUBLE = re.compile(rf"""\\([$`"\\\n])|{_VARIABLE}""", re.ASCII)


def value_of(source: str) -> str | None:
    """None if this is not one word, or holds an expansion that can run code."""
    pieces, position = [], 0
    while position < len(source):
        piece = _PIECE.match(source, position)
        if piece is None or piece.lastgroup is None:
            return None
        kind, text, position = piece.lastgroup, piece[piece.lastgroup], piece.end()
        if kind == "double":
            text = _IN_DOUBLE.sub(_unquote, text)
        elif kind == "escaped":
            text = text.strip("\n")
        pieces.append({"split": SPLIT, "glob": GLOB}.get(kind, text))
    return "".join(pieces)


def _unquote(match: re.Match[str]) -> str:
    if match[1] is not None:
        return match[1].strip("\n")
    return SPLIT if match[0] == "$@" else QUOTED


def is_literal(word: str) -> bool:
    return not MARK.search(word)


def program_of(word: str) -> str:
    """Without its folder, and in lower case, as a Mac finds `RM` too."""
    return word.rpartition("/")[2].lower()

"""Finds the commands in a shell script.

tree-sitter reads some scripts differently from bash without reporting an error. So its tree is
only a proposal: each word is read again from the source, each gap between nodes must be blank,
and whatever does not check out makes the script `hidden`.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from turngate_plugins.policy.programs import Words, inner_of, is_plain_setting
from turngate_plugins.policy.words import SPLIT, is_literal, value_of

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_LENGTH = 32_000  # characters, the scripts of `sh -c` and `eval` counted again
MAX_DEPTH = 100
MAX_COMMANDS = 1000
MAX_HEREDOCS = 16
MAX_PIPES = 1000  # tree-sitter takes quadratic time over a pipeline with an error
MAX_READS = 5000  # of 1 KB; in a here-document, tree-sitter reads a line again for each `$` in it

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_SPLIT_OPERATOR = re.compile(r"[$(<>&|]\\\n[^ \t]")  # bash joins the lines before it reads them
_BLANK = re.compile(rb"(?:[ \t\n]|\\\n)*")
_BLANK_IN_LINE = re.compile(rb"(?:[ \t]|\\\n)*")
_COMMAND_END = re.compile(rb"(?:[ \t]|\\\n)*+(?:\Z|[\n;&|)<>`]|(?<=[ \t])(?:#|\d+[<>]))")
_HARMLESS_REDIRECT = re.compile(rb"\d?[<>]&[\d-]|(?:\d?>>?|&>>?|<) ?/dev/null")
_HEREDOC = re.compile(rb"""<<(-?) ?(['"]?)(\w+)\2(?: [\w ./>&|-]*)?\n""")

_GROUPS = {"program", "list", "pipeline", "subshell", "compound_statement", "negated_command"}
_GROUPS |= {"redirected_statement", "if_statement", "elif_clause", "else_clause"}
_GROUPS |= {"while_statement", "do_group", "variable_assignments"}
_DEFINITIONS = {"for_statement", "function_definition"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_REDIRECTS = {"file_redirect", "herestring_redirect", "heredoc_redirect"}
_WORDS = {"word", "number", "string", "raw_string", "concatenation", "simple_expansion"}
_WORDS |= {"expansion", "brace_expression", *_SUBSTITUTIONS}
_PUNCTUATION = {";", "&", "&&", "||", "|", "|&", "(", ")", "{", "}", "!", "$(", "<(", ">(", "`"}
_PUNCTUATION |= {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "for", "in"}
_PUNCTUATION |= {"function"}


@dataclass
class Script:
    commands: list[Words] = field(default_factory=list)
    indirect: bool = False  # it does more than run its commands, so no pattern allows it
    hidden: bool = False  # it may run commands that are not listed

    @property
    def is_plain(self) -> bool:
        return bool(self.commands) and not (self.indirect or self.hidden)


class _TooLarge(Exception):
    pass


@functools.cache
def _parser() -> "Parser":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


def _parse(source: bytes) -> "Node":
    reads = 0

    def read(offset: int, _: object) -> bytes:
        nonlocal reads
        reads += 1
        return source[offset : offset + 1024] if reads <= MAX_READS else b""

    root = _parser().parse(read).root_node
    if reads > MAX_READS:
        raise _TooLarge
    return root


@functools.lru_cache(maxsize=16)
def analyse(text: str) -> Script:
    script = Script()
    try:
        _Reader(script, text, MAX_LENGTH).read(0)
    except _TooLarge:
        script.hidden = True
    return script


class _Reader:
    def __init__(self, script: Script, text: str, room: int) -> None:
        self.script, self.room = script, room - len(text)
        if self.room < 0 or text.count("<<") > MAX_HEREDOCS or text.count("|") > MAX_PIPES:
            raise _TooLarge
        self.source = text.encode(errors="replace")
        self.expect(not _CONTROL.search(text) and not _SPLIT_OPERATOR.search(text))

    def read(self, depth: int) -> None:
        root = _parse(self.source)
        self.expect(not root.has_error)
        self.expect(_BLANK.fullmatch(self.source, 0, root.start_byte))
        self.expect(_BLANK.fullmatch(self.source, root.end_byte))
        self.statement(root, depth)

    def expect(self, condition: object) -> None:
        if not condition:
            self.script.hidden = True

    def text(self, node: "Node") -> bytes:
        return self.source[node.start_byte : node.end_byte]

    def statement(self, node: "Node", depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _TooLarge
        kind = node.type
        if kind in ("command", "test_command"):
            self.command(node, depth + 1)
        elif kind in _REDIRECTS:
            self.redirect(node, depth + 1)
        elif kind == "variable_assignment":
            self.assignment(node, depth + 1, alone=True)
        elif kind == "comment":
            before = self.source[max(node.start_byte - 2, 0) : node.start_byte]
            self.expect(b"\\" not in before and before[-1:] in b" \t\n;")
            self.expect(b"\n" not in self.text(node))
        elif kind in _GROUPS or kind in _DEFINITIONS:
            self.group(node, depth + 1)
        else:
            self.expect(not node.is_named and kind in _PUNCTUATION)
            for child in node.children:
                self.statement(child, depth + 1)

    def group(self, node: "Node", depth: int) -> None:
        defines = node.type in _DEFINITIONS
        self.script.indirect |= defines
        position = node.start_byte
        for child in node.children:
            self.expect(_BLANK.fullmatch(self.source, position, child.start_byte))
            position = child.end_byte
            if defines and child.type == "variable_name":
                self.expect(self.text(child).islower())
            elif defines and child.type in _WORDS:
                self.word([child], depth)
            else:
                self.statement(child, depth)
        self.expect(_BLANK.fullmatch(self.source, position, node.end_byte))

    def command(self, node: "Node", depth: int) -> None:
        self.expect(_COMMAND_END.match(self.source, node.end_byte))
        self.expect(not self.text(node).startswith(b"[["))
        words = []
        for nodes in self.touching(list(_flatten(node, depth))):
            if nodes[0].type in _REDIRECTS or nodes[0].type == "variable_assignment":
                self.expect(len(nodes) == 1)
                if nodes[0].type in _REDIRECTS:
                    self.redirect(nodes[0], depth)
                else:
                    self.assignment(nodes[0], depth, alone=False)
            else:
                words.append(self.word(nodes, depth))
        self.run(tuple(words), depth)

    def touching(self, nodes: list["Node"]) -> list[list["Node"]]:
        """The nodes of one line, grouped into bash's words."""
        groups: list[list[Node]] = []
        for node in nodes:
            gap = self.source[groups[-1][-1].end_byte : node.start_byte] if groups else b" "
            self.expect(_BLANK_IN_LINE.fullmatch(gap))
            if gap.replace(b"\\\n", b""):
                groups.append([node])
            else:
                groups[-1].append(node)
        return groups

    def word(self, nodes: list["Node"], depth: int) -> str:
        source, position = b"", nodes[0].start_byte
        for inner in _substitutions(nodes, depth):
            text = self.text(inner).lstrip(b" \t")
            self.script.indirect = True
            self.expect(not text.startswith(b"$(("))
            self.expect(b"`" not in text or re.fullmatch(rb"`[\w ./+%=:,-]*`", text))
            self.group(inner, depth + 1)
            source += self.source[position : inner.end_byte - len(text)] + b"${_}"
            position = inner.end_byte
        source += self.source[position : nodes[-1].end_byte]
        value = value_of(source.decode(errors="replace"))
        self.expect(value is not None and not source.startswith(b"#"))
        return SPLIT if value is None else value

    def assignment(self, node: "Node", depth: int, alone: bool) -> None:
        """Programs take their settings from upper-case names, and from all that they are passed."""
        self.script.indirect = True
        word = self.word([node], depth)
        self.expect(is_plain_setting(word) or (alone and re.match(r"[a-z_][a-z_\d]*=", word)))
        self.expect(not alone or _COMMAND_END.match(self.source, node.end_byte))

    def redirect(self, node: "Node", depth: int) -> None:
        self.script.indirect |= not _HARMLESS_REDIRECT.fullmatch(self.text(node))
        after = self.source[node.end_byte : node.end_byte + 1]
        self.expect(after in b" \t\n;&|)<>")
        if node.type == "heredoc_redirect":
            self.heredoc(node, depth)
            return
        self.expect(_BLANK_IN_LINE.fullmatch(self.gap_before_target(node)))
        targets = [child for child in node.named_children if child.type != "file_descriptor"]
        words = [self.word(nodes, depth) for nodes in self.touching(targets)]
        # tree-sitter takes the arguments after a redirection for more targets.
        self.expect(len(words) == (0 if self.text(node).endswith(b"&-") else 1))
        self.expect(b">&" not in self.text(node) or _HARMLESS_REDIRECT.fullmatch(self.text(node)))

    def gap_before_target(self, node: "Node") -> bytes:
        operator = next((child for child in node.children if not child.is_named), node)
        target = operator.next_sibling if operator is not node else None
        return self.source[operator.end_byte : target.start_byte] if target else b""

    def heredoc(self, node: "Node", depth: int) -> None:
        text = self.text(node)
        if head := _HEREDOC.match(text):
            tabs, quote, end = head.groups()
            body = text[head.end() :]
            lines = [line.lstrip(b"\t") if tabs else line for line in body.split(b"\n")]
            self.expect(lines[-1] == end and lines.count(end) == 1)
            self.expect(self.source[node.end_byte : node.end_byte + 1] in b"\n")
            self.expect(quote or not re.search(rb"[`\\]|\$[({\[]", body))
        self.expect(head)
        for child in node.named_children:
            if child.type == "heredoc_body":
                self.expect(head and child.start_byte >= node.start_byte + head.end())
                for inner in _substitutions([child], depth):
                    self.group(inner, depth + 1)
            elif child.type not in ("heredoc_start", "heredoc_end"):
                self.statement(child, depth)

    def run(self, words: Words, depth: int) -> None:
        if depth > MAX_DEPTH or len(self.script.commands) >= MAX_COMMANDS:
            raise _TooLarge
        if not words:
            return
        self.script.commands.append(words)
        self.expect(is_literal(words[0]) and "=" not in words[0])
        if inner := inner_of(words):
            self.script.indirect = True
            self.expect(not inner.hidden)
            for command in inner.commands:
                self.run(command, depth + 10)
            if inner.script is not None:
                reader = _Reader(self.script, inner.script, self.room)
                reader.read(depth + 10)
                self.room = reader.room


def _flatten(node: "Node", depth: int) -> Iterator["Node"]:
    """To bash, the expression in `[ ... ]` is only words."""
    if depth > MAX_DEPTH:
        raise _TooLarge
    for child in node.children:
        if child.type in ("unary_expression", "binary_expression"):
            yield from _flatten(child, depth + 1)
        else:
            yield child


def _substitutions(nodes: list["Node"], depth: int) -> Iterator["Node"]:
    if depth > MAX_DEPTH:
        raise _TooLarge
    for node in nodes:
        if node.type in _SUBSTITUTIONS:
            yield node
        else:
            yield from _substitutions(node.children, depth + 1)

"""Puts approvals to the person at the terminal."""

import asyncio
import contextlib
import itertools
import os
import re
import termios
import textwrap
from collections.abc import Iterator
from typing import TextIO

from turngate.cli.run.display import Display, Line, crop, size_of, wrap
from turngate.cli.terminal import BOLD, DIM, YELLOW, Screen, diff_lines, json_line, literal
from turngate_protocol.messages import Approval, ApprovalRequest


@contextlib.contextmanager
def terminal_approver(display: Display) -> Iterator["Approver | None"]:
    """None if neither stdin nor stderr is a terminal."""
    with contextlib.ExitStack() as stack:
        approver = None
        if names := [os.ttyname(fd) for fd in (0, 2) if os.isatty(fd)]:
            # After `su`, the terminal's own name belongs to another user.
            name = names[0] if os.access(names[0], os.R_OK | os.W_OK) else "/dev/tty"
            with contextlib.suppress(OSError):
                fd = os.open(name, os.O_RDWR | os.O_NOCTTY)
                terminal = stack.enter_context(open(fd, "w", errors="backslashreplace"))
                approver = Approver(terminal, display)
        yield approver


class Approver:
    def __init__(self, terminal: TextIO, display: Display) -> None:
        self._terminal, self._display = terminal, display
        self._fd, self._screen = terminal.fileno(), Screen(terminal)
        self._one_at_a_time = asyncio.Lock()

    async def __call__(self, request: ApprovalRequest) -> Approval:
        async with self._one_at_a_time:
            with self._display.paused():
                columns, rows = size_of(self._terminal)
                # A large diff takes a while.
                lines = await asyncio.to_thread(_describe, request, columns, rows)
                for line, style in lines:
                    self._screen.write(line, style)
                termios.tcflush(self._fd, termios.TCIFLUSH)  # what was typed ahead answers nothing
                always = ", [a]lways" if request.rule else ""
                gap = " " if columns >= 60 else "\n"
                question = f"Allow? [y]es, [N]o{always},{gap}or say what to do: "
                self._screen.write(question, BOLD, end="")
                answer = await self._read_line()
        match answer.lower():
            case "y" | "yes":
                return Approval(decision="allow")
            case "a" | "always" if request.rule:
                return Approval(decision="allow", remember="session")
            case "" | "n" | "no" | "a" | "always":
                return Approval(decision="deny")
        return Approval(decision="deny", message=f"the user denied this call, and said: {answer}")

    async def _read_line(self) -> str:
        loop, typed, line = asyncio.get_running_loop(), asyncio.Event(), b""
        loop.add_reader(self._fd, typed.set)
        try:
            await typed.wait()
            line = os.read(self._fd, 4096)
            return line.decode(errors="replace").strip()
        finally:
            loop.remove_reader(self._fd)
            if not line.endswith(b"\n"):
                self._screen.write("")


def _describe(request: ApprovalRequest, columns: int, rows: int) -> list[Line]:
    """All that would happen, uncut, behind a margin that tells it from our own words."""
    if request.diff:
        body = [(request.diff.path, BOLD), *diff_lines(request.diff)]
    else:
        body = list(_arguments(request))
    lines = [(crop(f"{request.call.name} needs approval.", columns - 1), YELLOW)]
    lines += _remark(request.reason, columns)
    for text, style in body:
        margins = itertools.chain(["  | "], itertools.repeat("  : "))
        lines += [(next(margins) + row, style) for row in wrap(text, columns - 5)]
    if request.rule:
        lines += _remark(f"Always allows, in this session: {request.rule}", columns)
    if len(lines) >= rows - 1:  # or a harmless end could stand for the whole
        lines.append((f"This is {len(lines)} rows long: scroll up to see it all.", YELLOW))
        lines.append((crop(f"It begins: {request.title}", columns - 1), YELLOW))
    return lines


def _remark(text: str, columns: int) -> list[Line]:
    lines = textwrap.wrap(literal(text), max(columns - 3, 1))
    return [(f"  {row}", DIM) for line in lines for row in wrap(line, columns - 3)]


def _arguments(request: ApprovalRequest) -> Iterator[Line]:
    """Long gaps are counted, so that they push nothing out of sight."""
    for name, value in request.call.arguments.items():
        text = value if isinstance(value, str) else json_line(value)
        text = re.sub(r"[ \t]{41,}", lambda gap: f" [{len(gap[0])} blanks] ", text)
        first, *rest = text.split("\n")
        yield f"{name}: {first}", ""
        for blank, group in itertools.groupby(rest, lambda line: not line.strip(" \t")):
            lines = list(group)
            if blank and len(lines) > 2:
                yield f"[{len(lines)} blank lines]", YELLOW
            else:
                yield from ((f"  {line}", "") for line in lines)

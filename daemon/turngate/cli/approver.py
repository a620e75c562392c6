"""Puts approvals to the person at the terminal."""

import asyncio
import contextlib
import os
import termios
from collections.abc import Iterator
from typing import TextIO

from turngate.cli.terminal import BOLD, Screen, diff_lines, json_line, literal
from turngate_protocol.messages import Approval, ApprovalRequest


@contextlib.contextmanager
def terminal_approver() -> Iterator["Approver | None"]:
    """None if neither stdin nor stderr is a terminal."""
    with contextlib.ExitStack() as stack:
        approver = None
        if names := [os.ttyname(fd) for fd in (0, 2) if os.isatty(fd)]:
            # After `su`, the terminal's own name belongs to another user.
            name = names[0] if os.access(names[0], os.R_OK | os.W_OK) else "/dev/tty"
            with contextlib.suppress(OSError):
                fd = os.open(name, os.O_RDWR | os.O_NOCTTY)
                approver = Approver(stack.enter_context(open(fd, "w", errors="backslashreplace")))
        yield approver


class Approver:
    def __init__(self, terminal: TextIO) -> None:
        self._fd, self._screen = terminal.fileno(), Screen(terminal)
        self._one_at_a_time = asyncio.Lock()

    async def __call__(self, request: ApprovalRequest) -> Approval:
        lines = await asyncio.to_thread(_describe, request)  # a large diff takes a while
        async with self._one_at_a_time:
            termios.tcflush(self._fd, termios.TCIFLUSH)  # what was typed ahead answers nothing
            for line, style in lines:
                self._screen.write(line, style)
            always = f", [a]lways {literal(request.rule)} in this session" if request.rule else ""
            self._screen.write(f"Allow? [y]es, [N]o{always}, or say what to do: ", BOLD, end="")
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


def _describe(request: ApprovalRequest) -> list[tuple[str, str]]:
    """All that would happen, uncut, behind a margin that tells it from our own words."""
    if request.diff:
        body = [(literal(request.diff.path), BOLD), *diff_lines(request.diff)]
    else:
        body = []
        for name, value in request.call.arguments.items():
            first, *rest = (value if isinstance(value, str) else json_line(value)).split("\n")
            body.append((literal(f"{name}: {first}"), ""))
            body += [(f"  {literal(line)}", "") for line in rest]
    heading = literal(f"{request.call.name} needs approval. {request.reason}")
    return [(heading, BOLD), *((f"  | {line}", style) for line, style in body)]

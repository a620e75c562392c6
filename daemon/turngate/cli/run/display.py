"""Lines that stay, and below them, on a terminal, a few rows that are redrawn."""

import contextlib
import os
from collections.abc import Iterator
from typing import TextIO

from turngate.cli.terminal import Screen, literal

Line = tuple[str, str]  # text and style


def size_of(stream: TextIO) -> tuple[int, int]:
    """Columns and rows. A terminal that was never told its size reports none."""
    with contextlib.suppress(OSError):
        columns, rows = os.get_terminal_size(stream.fileno())
        return columns or 80, rows or 24
    return 160, 24


def wrap(text: str, width: int) -> Iterator[str]:
    """Rows that no terminal breaks again: they disagree on widths, so all but ASCII counts two."""
    row, used = "", 0
    for character in literal(text).replace("\t", "    "):
        cells = 1 if character.isascii() else 2
        if row and used + cells > width:
            yield row
            row, used = "", 0
        row, used = row + character, used + cells
    yield row


def crop(text: str, width: int) -> str:
    first, *rest = wrap(text[: width + 1], width)
    return next(wrap(first, width - 2)) + "…" if rest else first


class Display:
    """The cursor rests where the redrawn rows begin, so erasing them can take nothing else."""

    def __init__(self, stream: TextIO, *, may_redraw: bool) -> None:
        self._stream, self._screen = stream, Screen(stream)
        self.on_terminal = stream.isatty()
        self.redraws = may_redraw and self.on_terminal and os.environ.get("TERM") != "dumb"
        self._drawn: list[Line] = []
        self._in_line = False
        self._held: list[Line] | None = None

    @property
    def width(self) -> int:
        return size_of(self._stream)[0] - 1

    def line(self, text: str, style: str = "") -> None:
        self.end_line()
        self.write(text, style)
        self.write("\n")

    def end_line(self) -> None:
        if self._in_line:
            self.write("\n")

    def write(self, text: str, style: str = "") -> None:
        if not text:
            return
        self._in_line = not text.endswith("\n")
        if self._held is not None:
            self._held.append((text, style))
        else:
            self.erase()
            self._screen.write(text, style, end="")

    def draw(self, lines: list[Line]) -> None:
        if not self.redraws or self._in_line or self._held is not None:
            return
        columns, rows = size_of(self._stream)
        lines = [(crop(text, columns - 1), style) for text, style in lines[-max(rows - 2, 1) :]]
        if lines and lines != self._drawn:
            # In one write, so that it does not flicker.
            painted = "".join(f"{self._screen.paint(*line)}\x1b[K\n" for line in lines)
            self._send(f"\r{painted}\x1b[J\x1b[{len(lines)}A")
            self._drawn = lines

    def erase(self) -> None:
        if self._drawn:
            self._send("\r\x1b[J")
            self._drawn = []

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Nothing may come between a question and its answer."""
        self.end_line()
        self.erase()
        held = self._held = []
        try:
            yield
        finally:
            self._held = None
            for text, style in held:
                self.write(text, style)

    def _send(self, codes: str) -> None:
        self._stream.write(codes)
        self._stream.flush()

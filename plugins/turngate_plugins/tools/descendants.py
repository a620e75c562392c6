"""Finds and ends what a child process started. A child leads a POSIX session, named by its pid."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from turngate.api import Context

_GRACE_PAUSES = [0.001] * 10 + [0.01] * 29  # seconds
_SWEEP_SECONDS = 1


async def end(leaders: Collection[int]) -> None:
    """SIGTERM, a moment to clean up (git removes its lock files), then SIGKILL."""
    alive = _signal(leaders, signal.SIGTERM)
    try:
        for pause in _GRACE_PAUSES:
            if not alive or _only_zombies(alive):
                return
            await asyncio.sleep(pause)  # only a parent is told of an exit
            alive = _signal(alive, 0)
    finally:
        _signal(alive, signal.SIGKILL)


def _signal(leaders: Collection[int], number: int) -> set[int]:
    """Returns the leaders whose sessions still had a process."""
    alive = set()
    for group, leader in _groups(leaders).items():
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
            alive.add(leader)
    return alive


def _members(leaders: Collection[int]) -> Iterator[tuple[int, int, int]]:
    """Each process of these sessions, with its group and leader. Only Linux lists them cheaply."""
    if leaders and os.path.isdir("/proc"):
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(OSError):
                if (leader := os.getsid(pid)) in leaders:
                    yield pid, os.getpgid(pid), leader


def _groups(leaders: Collection[int]) -> dict[int, int]:
    further = {group: leader for _, group, leader in _members(leaders)}  # of `timeout`, `set -m`
    return {leader: leader for leader in leaders} | further


def _only_zombies(leaders: Collection[int]) -> bool:
    """bubblewrap always leaves one, and a container's first process may never reap it."""
    states = set()
    for pid, _, _ in _members(leaders):
        with contextlib.suppress(OSError):
            states.add(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1])
    return states == {b"Z"}


class Leftovers:
    """What finished commands left running. It may go on until its owner unloads."""

    def __init__(self) -> None:
        self._closers: dict[int, Callable[[], None] | None] = {}
        self._sweep: asyncio.TimerHandle | None = None
        self._owner: Context | None = None

    def owned_by(self, owner: Context) -> "Leftovers":
        if self._owner is None:
            self._owner = owner
            owner.defer(self._end)
        return self

    def adopt(self, leader: int, close_pipes: Callable[[], None] | None) -> None:
        self._closers[leader] = close_pipes
        self._sweep_later()

    def _sweep_later(self) -> None:
        if self._closers and not self._sweep:
            self._sweep = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._forget_ended)

    def _forget_ended(self) -> None:
        # The id of an empty session may be given to a stranger, who must never get our signal.
        self._forget(self._closers.keys() - _signal(self._closers, 0))
        self._sweep = None
        self._sweep_later()

    def _forget(self, leaders: set[int]) -> None:
        for leader in leaders:
            if close_pipes := self._closers.pop(leader):
                close_pipes()

    async def _end(self) -> None:
        if self._sweep:
            self._sweep.cancel()
        try:
            await end(set(self._closers))
        finally:
            self._forget(set(self._closers))

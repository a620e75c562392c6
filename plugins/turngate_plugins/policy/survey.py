"""Finds what a sandboxed command must not read or change in a workspace."""

import contextlib
import itertools
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

MAX_ENTRIES = 50_000
_SETTLED_NS = 2_000_000_000  # a folder's time stamp may not show a change within this
_DEPENDENCIES = {"node_modules", "site-packages", "__pycache__"}
_GIT_SETTING = re.compile(r'^\s*(hookspath|path)\s*=\s*"?([^"#;\n\0]+)', re.I | re.M)


@dataclass(frozen=True)
class Restrictions:
    """`places` are worth a test although a walk of the workspace may not reach them."""

    hides: Callable[[Path], bool]
    freezes: Callable[[Path], bool] = lambda _: False
    places: tuple[Path, ...] = ()


@dataclass
class Found:
    hidden: list[Path] = field(default_factory=list)
    frozen: list[Path] = field(default_factory=list)


@dataclass
class _Listing(Found):
    stamp: int | None = None
    size: int = 0
    folders: list[Path] = field(default_factory=list)


class Survey:
    """Remembers each folder, so that an unchanged one costs one `stat`."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._listings: dict[Path, _Listing] = {}

    def find(self, restrictions: Restrictions) -> Found:
        places = list(filter(os.path.exists, restrictions.places))
        found = Found(
            list(filter(restrictions.hides, places)), list(filter(restrictions.freezes, places))
        )
        queue, room, listings = deque([self._workspace]), MAX_ENTRIES, {}
        while queue and room > 0:
            folder = queue.popleft()
            with contextlib.suppress(OSError):
                listings[folder] = listing = self._list(folder, restrictions)
                found.hidden += listing.hidden
                found.frozen += listing.frozen
                queue += listing.folders
                room -= listing.size
        self._listings = listings
        repositories = [path for path in found.frozen if path.name == ".git"]
        for dot_git in (*repositories, *(above / ".git" for above in self._workspace.parents)):
            found.frozen += filter(os.path.exists, _git_controls(dot_git))
        return found

    def _list(self, folder: Path, restrictions: Restrictions) -> _Listing:
        stamp = folder.stat().st_ctime_ns
        if (known := self._listings.get(folder)) and known.stamp == stamp:
            return known
        listing = _Listing(stamp=stamp if time.time_ns() - stamp > _SETTLED_NS else None)
        with os.scandir(folder) as entries:
            for entry in itertools.islice(entries, MAX_ENTRIES):
                path, is_control = folder / entry.name, entry.name in (".git", ".turngate")
                listing.size += 1
                if restrictions.hides(path):
                    listing.hidden.append(path)
                    continue
                if is_control or restrictions.freezes(path):
                    listing.frozen.append(path)
                if entry.is_dir(follow_symlinks=False) and not is_control:
                    listing.folders += [] if entry.name in _DEPENDENCIES else [path]
        return listing


def _git_controls(dot_git: Path) -> Iterator[Path]:
    """Where a repository keeps what git runs, in worktrees and submodules too."""
    if not os.path.exists(dot_git):
        return
    own = dot_git
    if pointer := _text(dot_git).removeprefix("gitdir:").strip():
        own = dot_git.parent / pointer
    for folder in {own, own / _text(own / "commondir").strip()}:
        yield from (folder, folder / "hooks", folder / "config")
        with contextlib.suppress(OSError, ValueError):
            yield from filter(os.path.islink, (folder / "hooks").iterdir())
        for key, value in _GIT_SETTING.findall(_text(folder / "config")):
            yield (folder if key.lower() == "path" else dot_git.parent) / value.strip()


def _text(path: Path) -> str:
    with contextlib.suppress(OSError):
        if os.path.isfile(path):  # a FIFO would block
            with path.open("rb") as file:
                return os.fsdecode(file.read(1024 * 1024))
    return ""

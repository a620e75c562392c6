"""A snapshot of a workspace. Git says which files count; only those that changed are read."""

import asyncio
import contextlib
import functools
import json
import os
import re
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from turngate.api import LeftOutReason, Settings
from turngate_plugins.checkpoints.store import UNKNOWN, Store, Version, digest, write
from turngate_plugins.tools.process import find_program, run_process

LISTING_SECONDS = 5
REFUSAL_SECONDS = 600  # before a workspace that was too large is tried again
SETTLED_NS = 2 * 10**9  # a younger file could change again within one tick of a coarse clock

_UNREADABLE = re.compile(rb"could not open directory '(.*?)/': ", re.DOTALL)


class Config(Settings):
    keep_days: float = Field(default=14, gt=0)
    max_file_bytes: int = Field(default=8 << 20, ge=0)
    max_files: int = Field(default=50_000, ge=0)
    max_total_bytes: int = Field(default=1 << 30, ge=0)


class Refused(Exception):
    """Why there can be no snapshot."""


@dataclass
class Snapshot:
    time_ns: int = 0
    files: dict[str, str] = field(default_factory=dict)  # name: "VERSION STAMP"
    left_out: dict[str, LeftOutReason] = field(default_factory=dict)  # files or folders

    @classmethod
    def read(cls, path: Path) -> "Snapshot":
        try:
            return cls(**json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError):
            return cls()

    @functools.cached_property
    def encoded(self) -> bytes:
        return json.dumps(vars(self)).encode()  # orjson refuses names that are not UTF-8

    def version(self, name: str) -> Version:
        return self.files.get(name, "").partition(" ")[0] or None

    def omits(self, name: str) -> bool:
        while name and name not in self.left_out:
            name = name.rpartition("/")[0]
        return bool(name)

    def changes_to(self, after: "Snapshot") -> dict[str, tuple[Version, Version]]:
        """A file that only came into view or left it, as when .gitignore changes, is no change."""
        names = after.files.keys() - self.files.keys()
        names.update(name for name, entry in self.files.items() if after.files.get(name) != entry)
        return {
            name: (old, new)
            for name in names
            if (old := self.version(name)) != (new := after.version(name))
            and not (self.omits(name) or after.omits(name))
        }


class Workspace:
    def __init__(
        self, root: Path, store: Store, config: Config, env: Mapping[str, str], own: Iterable[Path]
    ) -> None:
        """`own` are Turngate's folders."""
        self.root, self.store, self.config, self._env = root, store, config, env
        self._own = tuple(f"{folder}/" for folder in own if folder.is_relative_to(root))
        self._index = store.indexes / digest(root)
        self._lock = asyncio.Lock()
        self._refusal = 0.0, ""
        self._last = Snapshot()

    async def snapshot(self) -> Snapshot:
        async with self._lock:
            until, why = self._refusal
            if time.monotonic() < until:
                raise Refused(why)
            try:
                return await self._take()
            except Refused as refusal:
                self._refusal = time.monotonic() + REFUSAL_SECONDS, str(refusal)
                raise

    async def _take(self) -> Snapshot:
        self.store.create()
        snapshot, stop = Snapshot(time.time_ns()), threading.Event()
        try:
            async with asyncio.timeout(LISTING_SECONDS):
                names = await self._list(snapshot.left_out)
        except TimeoutError:
            raise Refused(f"listing the workspace takes over {LISTING_SECONDS} s") from None
        try:
            await asyncio.to_thread(self._read, names, snapshot, stop)
        finally:
            stop.set()
        return snapshot

    async def _list(self, left_out: dict[str, LeftOutReason]) -> list[str]:
        names: list[str] = []
        own = tuple(folder.removeprefix(os.path.join(self.root, "")) for folder in self._own)
        repositories = [""]
        for prefix in repositories:
            entries, errors = await self._status(self.root / prefix)
            for folder in _UNREADABLE.findall(errors):
                left_out[prefix + os.fsdecode(folder)] = "unreadable"
            for entry in os.fsdecode(entries).split("\0")[:-1]:
                if (name := prefix + entry[3:]).startswith(own):
                    continue
                if entry[0] == "!":
                    left_out[name.rstrip("/")] = "ignored"
                elif name[-1] == "/":  # git does not look into a nested repository
                    repositories.append(name)
                else:
                    names.append(name)
            if len(names) > self.config.max_files:
                raise Refused(f"the workspace has over {self.config.max_files} files (maxFiles)")
        return names

    async def _status(self, folder: Path) -> tuple[bytes, bytes]:
        """Our repository has no index, so every file is either untracked or ignored."""
        if (git := find_program(self._env, "git")) is None:
            raise Refused("git is not on the PATH")
        output, errors = bytearray(), bytearray()
        code = await run_process(
            [git, "status", "--porcelain", "-z", "--untracked-files=all", "--ignored=matching"],
            cwd=folder,
            env={  # without HOME, git finds no configuration of the user's
                "PATH": self._env.get("PATH", os.defpath),
                "GIT_DIR": str(self.store.folder),
                "GIT_WORK_TREE": str(folder),
                "GIT_CONFIG_NOSYSTEM": "1",
                "GIT_OPTIONAL_LOCKS": "0",
            },
            on_output=output.extend,
            on_errors=errors.extend,
        )
        if code:
            raise Refused(f"git failed: {errors.decode(errors='replace').strip():.300}")
        return bytes(output), bytes(errors)

    def _read(self, names: list[str], snapshot: Snapshot, stop: threading.Event) -> None:
        known, limit = self._known(), self.config.max_file_bytes
        root, settled = os.path.join(self.root, ""), snapshot.time_ns - SETTLED_NS
        unread, total = {}, 0
        for name in names:
            try:
                status = os.lstat(root + name)
            except OSError:
                snapshot.left_out[name] = "unreadable"
                continue
            if status.st_size > limit:
                snapshot.left_out[name] = "too-large"
                continue
            total += status.st_size
            stamp = f" {status.st_ctime_ns},{status.st_mtime_ns},{status.st_size},{status.st_ino}"
            if (entry := known.get(name, "")).endswith(stamp):
                snapshot.files[name] = entry
            else:
                unread[name] = stamp if status.st_ctime_ns < settled else ""
        if total > self.config.max_total_bytes:
            raise Refused(f"the workspace has {total >> 20} MiB of files (maxTotalBytes)")
        for name, stamp in unread.items():
            if stop.is_set():
                return
            if (version := self.store.capture(root + name, limit)) == UNKNOWN:
                snapshot.left_out[name] = "unreadable"
            elif version:
                snapshot.files[name] = version + stamp
        write(self._index, snapshot.encoded)
        self._last = snapshot

    def _known(self) -> dict[str, str]:
        """Only what the index names is safe from pruning, and another process may write it."""
        with contextlib.suppress(FileNotFoundError):
            if self._index.read_bytes() == self._last.encoded:
                return self._last.files
        return Snapshot.read(self._index).files

"""Reads the files that reach the model with no call, and so with nobody asked."""

import io
import os
import stat
from pathlib import Path

from turngate.api import POLICY, SETUP, Context, Notice, Session, redact
from turngate_plugins.policy.protected import Protected

MAX_BYTES = 64 * 1024


class Withheld(Exception):
    """Why a file is not shown."""


def folders_from_root(workspace: Path) -> list[Path]:
    """From the root of the repository down to the workspace. Outside a repository, that alone."""
    upward = [workspace, *workspace.parents]
    for height, folder in enumerate(upward):
        if os.access(f"{folder}/.git", os.F_OK):
            return upward[height::-1]
    return [workspace]


def check_showable(ctx: Context, session: Session, name: Path, real: Path, root: Path) -> None:
    """`name` leads to `real`. Secrets are withheld under every preset."""
    if not real.is_relative_to(root):
        raise Withheld(f"it leads outside {root}")
    if ".git" in (part.lower() for part in real.relative_to(root).parts):
        raise Withheld("it leads into .git")
    if any(map(Protected(ctx.get(SETUP)).is_secret, {name, real})):
        raise Withheld("it may hold secrets")
    if (policy := session.find(POLICY)) and any(map(policy.hidden_files(session), {name, real})):
        raise Withheld("a rule covers reading it")


def printable(text: str) -> str:
    """A file's name may not be UTF-8."""
    return text.encode(errors="replace").decode()


class _Told(set[str]):
    """The notices that a session has had."""


def tell_once(session: Session, message: str) -> None:
    if session.turn and not session.parent and message not in (told := session.state(_Told)):
        told.add(message)
        session.turn.log(Notice(message=printable(message)))


class Guidance:
    """A file that is missing, or has not changed, costs one system call."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._known: dict[str, tuple[object, str, str | None]] = {}

    def read(self, session: Session, path: str, root: Path | None) -> str:
        """Empty if there is nothing to show. With no `root` the file is the user's own."""
        if not os.access(path, os.F_OK):  # cheaper than an exception
            return ""
        try:
            status = os.stat(path)
        except OSError:
            return ""
        version = status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
        if (known := self._known.get(path)) is None or known[0] != version:
            known = self._known[path] = version, *self._load(session, Path(path), root)
        if problem := known[2]:
            tell_once(session, f"{path} {problem}.")
        return known[1]

    def _load(self, session: Session, path: Path, root: Path | None) -> tuple[str, str | None]:
        real = Path(os.path.realpath(path))
        try:
            if root:
                check_showable(self._ctx, session, path, real, root)
            if not stat.S_ISREG(os.lstat(real).st_mode):
                raise Withheld("it is not a regular file")
            with open(os.open(real, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
                data = file.read(MAX_BYTES + 1)
            if b"\0" in data:
                raise Withheld("it is not UTF-8 text")
        except (Withheld, OSError) as why:
            return "", f"is left out: {why.strerror if isinstance(why, OSError) else why}"
        text = io.TextIOWrapper(io.BytesIO(data[:MAX_BYTES]), "utf-8-sig", "replace").read()
        text = redact(self._ctx, text).strip()
        if len(data) > MAX_BYTES:
            return f"{text}\n[Cut here. The file has more.]", f"is cut at {MAX_BYTES >> 10} KiB"
        return text, None

"""Starts the shared daemon, once, however many clients want it at the same moment."""

import _socket
import contextlib
import fcntl
import math
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import turngate
from turngate.cli.launch import find_home
from turngate.cli.logfile import log_path, open_log
from turngate.cli.shared.connecting import Unreachable, check_private, connect
from turngate.cli.terminal import prose

IDLE_SECONDS = 30 * 60


def start(path: str) -> tuple[_socket.socket, Callable[[], str] | None]:
    """A connection and, if this call made the daemon, a way to read what that has logged.

    The socket listens before the daemon exists, so clients queue there and nobody polls.
    """
    with contextlib.ExitStack() as stack:
        folder = os.path.dirname(path)
        with contextlib.suppress(FileExistsError):
            os.mkdir(folder, 0o700)
        check_private(folder)
        lock = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        if link := connect(path):
            return link, None

        home, idle_seconds = find_home(), _idle_seconds()
        log = stack.enter_context(open_log(home))
        logged_before = log.tell()
        Path(path).unlink(missing_ok=True)  # left by a daemon that was killed
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(path)
        os.chmod(path, 0o600)
        listener.listen(socket.SOMAXCONN)
        link = connect(path)
        assert link
        settings = map(str, [listener.fileno(), home.config, home.state, idle_seconds])
        subprocess.run(  # it forks at once, to leave this client's process tree
            [
                sys.executable,
                "-P",
                "-X",
                "utf8",
                "-m",
                "turngate.cli.shared.daemon_process",
                *settings,
            ],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            cwd="/",
            env=_bare_environment(),
            start_new_session=True,
        )

    def last_words() -> str:
        text = log_path(home).read_bytes()[logged_before:][-2000:].decode(errors="replace")
        return text and f"{log_path(home)} says:\n{prose(text).rstrip()}"

    return link, last_words


def _idle_seconds() -> float:
    given = os.environ.get("TURNGATE_IDLE_SECONDS") or IDLE_SECONDS
    with contextlib.suppress(ValueError):
        if 0 < float(given) < math.inf:
            return float(given)
    raise Unreachable(f"TURNGATE_IDLE_SECONDS must be a positive number, not {given!r}.")


def _bare_environment() -> dict[str, str]:
    """Nothing of this client's, unless Python needs it to find this installation."""
    env = {"PATH": os.defpath}
    folders = [Path(each).resolve() for each in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    if os.environ.get("PYTHONPATH") and Path(turngate.__path__[0]).resolve().parent in folders:
        env["PYTHONPATH"] = os.pathsep.join(map(str, folders))
    return env

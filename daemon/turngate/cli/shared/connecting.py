"""Finds the shared daemon, and greets it. The relay imports this, so it imports next to nothing."""

import _socket
import os
import stat
import sys

import turngate
from turngate.server import handshake

ATTEMPTS = 5  # a daemon may leave just as a client comes
_PRIME = 2**64 - 59


class Unreachable(Exception):
    """The shared daemon cannot be used. The message says why."""


def socket_folder() -> str:
    """Not under TMPDIR or XDG_RUNTIME_DIR, which differ between an editor and a cron job."""
    return f"/tmp/turngate-{os.geteuid()}"


def socket_path() -> str:
    """One for each version, installation and home."""
    if home := os.environ.get("TURNGATE_HOME"):
        folders = [home]
    else:
        usual = {"XDG_CONFIG_HOME": "~/.config", "XDG_STATE_HOME": "~/.local/state"}
        folders = [os.environ.get(name) or os.path.expanduser(usual[name]) for name in usual]
    places = map(os.path.realpath, [sys.prefix, turngate.__path__[0], *folders])
    digest = int.from_bytes(os.fsencode("\0".join(places))) % _PRIME  # hashlib is slow to import
    return f"{socket_folder()}/{turngate.__version__}-{digest:016x}.sock"


def check_private(folder: str) -> None:
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise Unreachable(
            f"{folder} is not a folder that only you can reach, so nothing was sent there. "
            "Remove it, or use `turngate serve`."
        )


def connect(path: str) -> _socket.socket | None:
    """None if no daemon listens there."""
    link = _socket.socket(_socket.AF_UNIX)
    try:
        check_private(os.path.dirname(path))
        link.connect(path)
        if not handshake.is_own_user(link):
            raise Unreachable(f"Another user listens on {path}, so nothing was sent there.")
    except BaseException as error:
        link.close()
        if isinstance(error, FileNotFoundError | ConnectionRefusedError):
            return None
        raise
    return link


def greet(link: _socket.socket, greeting: list[bytes]) -> list[bytes] | None:
    """The verdict, or None if the daemon went away."""

    def read(count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (part := link.recv(count - len(data))):
                raise ConnectionResetError
            data += part
        return data

    try:
        link.sendall(handshake.pack(greeting))
        return handshake.unpack(read(int.from_bytes(read(handshake.LENGTH_BYTES))))
    except ConnectionError:
        link.close()
        return None


def attach(argv: list[str]) -> tuple[_socket.socket, list[bytes]]:
    """Send this process's launch to the daemon, which is started if need be, for its verdict."""
    os.umask(umask := os.umask(0o077))
    try:
        facts = [str(umask), os.getcwd(), str(len(argv)), *argv]
    except FileNotFoundError:
        raise Unreachable("The current directory no longer exists.") from None
    greeting = [handshake.ATTACH, *map(os.fsencode, facts), *map(b"=".join, os.environb.items())]
    path, last_words = socket_path(), None
    try:
        for _ in range(ATTEMPTS):
            if (link := connect(path)) is None:
                from turngate.cli.shared.starter import start

                link, last_words = start(path)
            if verdict := greet(link, greeting):
                return link, verdict
            if last_words and (words := last_words()):
                raise Unreachable(f"The shared daemon failed to start. {words}")
    except OSError as error:
        raise Unreachable(f"Cannot reach or start the shared daemon: {error}") from error
    raise Unreachable(f"The shared daemon on {path} keeps closing the connection.")

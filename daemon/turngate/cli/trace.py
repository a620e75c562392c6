"""The wire trace. It wraps a connection's framing, so an untraced connection pays nothing."""

import argparse
import contextlib
import itertools
import os
import stat
import time
from collections.abc import Iterator
from typing import Any, TextIO

import orjson

from turngate.cli import secrets
from turngate.cli.masking import masked
from turngate.cli.terminal import json_line
from turngate.kernel.launch import Launch
from turngate_protocol.errors import ConfigurationError
from turngate_protocol.framing import FRAMINGS, Frame, Framing

_serials = itertools.count(1)


def framing_for(args: argparse.Namespace, launch: Launch) -> Framing:
    framing = FRAMINGS[getattr(args, "framing", "headers")]()
    if file := getattr(args, "trace", None) or launch.env.get("TURNGATE_TRACE"):
        secrets.remember(launch.env)
        return Traced(framing, str(launch.cwd / file))
    return framing


class Traced:
    def __init__(self, framing: Framing, path: str) -> None:
        self._framing, self._path = framing, path
        self._connection = f"{os.getpid()}.{next(_serials)}"
        try:
            self._open().close()
        except OSError as error:
            cause = error.strerror or error
            raise ConfigurationError(f"Cannot write the trace to {path}: {cause}") from error

    def encode(self, body: bytes) -> bytes:
        self._record("daemon", body)
        return self._framing.encode(body)

    def feed(self, data: bytes) -> Iterator[Frame]:
        for frame in self._framing.feed(data):
            self._record("client", frame)
            yield frame

    def _open(self) -> TextIO:
        """No link, which a command could swap in, and no pipe, which could stall the daemon."""
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        descriptor = os.open(self._path, flags | os.O_NOCTTY, 0o600)
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise OSError("it is not a regular file")
            os.fchmod(descriptor, 0o600)
        except OSError:
            os.close(descriptor)
            raise
        return open(descriptor, "a", encoding="utf-8", errors="replace")

    def _record(self, sender: str, frame: Frame) -> None:
        head = {"time": round(time.time() * 1000, 3), "connection": self._connection}
        try:
            line = json_line({**head, "from": sender, **_described(frame)})
        except RecursionError:
            line = json_line({**head, "from": sender, "skipped": "The message nests too deep."})
        # A full disk must not end the connection.
        with contextlib.suppress(OSError), self._open() as file:
            file.write(line + "\n")


def _described(frame: Frame) -> dict[str, Any]:
    if not isinstance(frame, bytes):
        return {"skipped": str(frame)}
    try:
        message = orjson.loads(frame)
    except orjson.JSONDecodeError:
        return {"malformed": secrets.hide(frame.decode(errors="replace"))}
    match message:
        case {"params": {"patch": list(patch)} as params}:
            params["patch"] = masked(patch)  # it may hold an MCP server's headers
    return {"message": _without_keys(message)}


def _without_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {secrets.hide(key): _without_keys(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_keys(item) for item in value]
    return secrets.hide(value) if isinstance(value, str) else value

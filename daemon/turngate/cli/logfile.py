"""The logs: all that the shared daemon prints, and the warnings and errors of private ones."""

import codecs
import contextlib
import logging
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from turngate.cli import secrets
from turngate.cli.terminal import prose
from turngate.kernel.launch import Home, Launch
from turngate_protocol.errors import TurngateError

MAX_LOG_BYTES = 1024 * 1024
SHARED_LOG, SERVE_LOG = "daemon.log", "serve.log"
_LONGEST_KEY = 4096


def log_path(home: Home) -> Path:
    return home.state / SHARED_LOG


def open_log(home: Home, name: str = SHARED_LOG) -> BinaryIO:
    home.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(home.state / name, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    os.fchmod(descriptor, 0o600)
    return open(descriptor, "ab", buffering=0)


@contextlib.contextmanager
def bounded_log() -> Iterator[None]:
    """Stdout and stderr are the log. Within the block, they reach it through a thread."""
    log = os.dup(2)
    source, sink = os.pipe()
    copier = threading.Thread(target=_copy, args=(source, log), daemon=True)
    copier.start()
    _point_output_at(sink)
    os.close(sink)
    try:
        yield
    finally:
        _point_output_at(log)
        copier.join(1)  # a child that is still alive may hold the pipe open


def _point_output_at(descriptor: int) -> None:
    sys.stdout = sys.stderr
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)


def _copy(source: int, log: int) -> None:
    """An unfinished line is held back, since a read can end in the middle of a key."""
    decoder, held = codecs.getincrementaldecoder("utf-8")("replace"), ""
    while data := os.read(source, 65536):
        text = secrets.hide_known(held + decoder.decode(data))
        cut = max(text.rfind("\n") + 1, len(text) - _LONGEST_KEY)
        _append(log, text[:cut])
        held = text[cut:]
    _append(log, held)


def _append(log: int, text: str) -> None:
    """A full log loses its older half."""
    half = MAX_LOG_BYTES // 2
    data = secrets.hide(text).encode(errors="replace")[-half:]
    with contextlib.suppress(OSError):  # on a full disk, printing must still not block
        if (size := os.fstat(log).st_size) + len(data) > MAX_LOG_BYTES:
            data = os.pread(log, half, size - half) + data
            os.ftruncate(log, 0)
        os.write(log, data)


class _ServeLog(logging.Handler):
    """Opens the file for each record, so a daemon with nothing to say makes none."""

    def __init__(self, home: Home) -> None:
        super().__init__(logging.WARNING)
        self._home = home
        self.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        try:
            with open_log(self._home, SERVE_LOG) as log:
                _append(log.fileno(), prose(self.format(record)) + "\n")
        except OSError:
            pass  # stderr has it too
        except Exception:
            self.handleError(record)


class _WithoutKeys(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return secrets.hide(super().format(record))


@contextlib.contextmanager
def serve_log(home: Home, launch: Launch) -> Iterator[None]:
    """Warnings, errors and whatever ends the block go to the file, as well as to stderr."""
    secrets.remember(launch.env)
    file, stderr = _ServeLog(home), logging.StreamHandler()
    stderr.setFormatter(_WithoutKeys())  # editors keep it in logs of their own
    logging.basicConfig(handlers=[file, stderr])
    try:
        yield
    except Exception as error:
        trace = None if isinstance(error, TurngateError) else sys.exc_info()
        # Only to the file: `main` prints it.
        file.handle(logging.LogRecord("", logging.ERROR, "", 0, "Stopped: %s", (error,), trace))
        raise

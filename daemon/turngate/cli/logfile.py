"""The shared daemon's log: whatever it, its plugins and their children print."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from turngate.kernel.launch import Home

MAX_LOG_BYTES = 1024 * 1024


def log_path(home: Home) -> Path:
    return home.state / "daemon.log"


def open_log(home: Home) -> BinaryIO:
    home.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(log_path(home), os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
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
    """A full log loses its older half."""
    while data := os.read(source, 65536):
        with contextlib.suppress(OSError):  # on a full disk, printing must still not block
            if (size := os.fstat(log).st_size) + len(data) > MAX_LOG_BYTES:
                data = os.pread(log, MAX_LOG_BYTES // 2, size - MAX_LOG_BYTES // 2) + data
                os.ftruncate(log, 0)
            os.write(log, data)

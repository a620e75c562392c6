"""Drops old records, of every workspace and session, and the contents that only they needed."""

import contextlib
import re
import time
from pathlib import Path

from turngate_plugins.checkpoints.store import Store

INTERVAL_SECONDS = 3600  # also how long an object is spared, since its record may be on its way

_OBJECT = re.compile(rb":([0-9a-f]{40})")


def is_due(store: Store) -> bool:
    """True at most once an interval, over all processes."""
    stamp = store.folder / "pruned"
    if stamp.exists() and stamp.stat().st_mtime > time.time() - INTERVAL_SECONDS:
        return False
    stamp.touch(0o600)
    return True


def prune(store: Store, keep_days: float) -> None:
    now = time.time()
    needed: set[bytes] = set()
    # Contents pass from an index to an open segment to its record, so they are read in that order.
    for folder, pattern in (store.indexes, "*"), (store.records, "*.open"), (store.records, "*"):
        for path in folder.glob(pattern):
            with contextlib.suppress(FileNotFoundError):
                if not _drop_if_older(path, now - keep_days * 86400):
                    needed.update(_OBJECT.findall(path.read_bytes()))
    for path in store.claims.iterdir():
        _drop_if_older(path, now - keep_days * 86400)
    for path in store.objects.glob("*/*"):
        if (path.parent.name + path.name).encode() not in needed:
            _drop_if_older(path, now - INTERVAL_SECONDS)


def _drop_if_older(path: Path, limit: float) -> bool:
    with contextlib.suppress(FileNotFoundError):
        if path.stat().st_mtime >= limit:
            return False
        path.unlink()
    return True

"""What a list of records adds up to: as a diff, or as files to put back."""

import contextlib
import os
import stat
import uuid
import zlib
from dataclasses import dataclass
from pathlib import Path

from turngate.api import DiffResult, FileDiff, LeftOut, LeftOutReason, RewindResult
from turngate_plugins.checkpoints.store import UNKNOWN, Record, Store, Version, mode_of

ANY_SIZE = 1 << 30
MAX_DIFF_BYTES = 8 << 20  # even if every byte needs an escape, the reply fits in a message


@dataclass
class Change:
    old: Version
    new: Version
    unbroken: bool = True  # nobody else changed the file between two records


def shown(root: str | Path, name: str) -> str:
    """The wire cannot carry a name that is not UTF-8."""
    return os.fsencode(Path(root, name)).decode(errors="replace")


def _add_up(records: list[Record]) -> tuple[dict[str, Change], dict[str, LeftOutReason]]:
    changes: dict[str, Change] = {}
    left_out: dict[str, LeftOutReason] = {}
    for record in records:
        left_out |= record.left_out
        for name, (old, new) in record.changes.items():
            change = changes.setdefault(name, Change(old, old))
            change.unbroken &= change.new == old
            change.new = new
    differing = {name: each for name, each in sorted(changes.items()) if each.old != each.new}
    return differing, {name: why for name, why in left_out.items() if name not in changes}


def _listed(root: Path, left_out: dict[str, LeftOutReason]) -> list[LeftOut]:
    return [LeftOut(path=shown(root, name), reason=why) for name, why in sorted(left_out.items())]


def diff(store: Store, root: Path, records: list[Record]) -> DiffResult:
    changes, left_out = _add_up(records)
    files, room = [], MAX_DIFF_BYTES
    for name, change in changes.items():
        if change.new == UNKNOWN:
            left_out[name] = "changed-by-others"
            continue
        old, new = (store.get(each) if each else b"" for each in (change.old, change.new))
        if b"\0" in old or b"\0" in new:
            old, new, left_out[name] = b"", b"", "binary"
        elif len(old) + len(new) > room:
            old, new, left_out[name] = b"", b"", "too-large"
        room -= len(old) + len(new)
        files.append(
            FileDiff(
                path=shown(root, name),
                old_text=old.decode(errors="replace"),
                new_text=new.decode(errors="replace"),
                status="added" if not change.old else "modified" if change.new else "deleted",
            )
        )
    return DiffResult(files=files, left_out=_listed(root, left_out))


def restore(
    store: Store, root: Path, records: list[Record], dry_run: bool, unsaved: set[Path]
) -> tuple[RewindResult, Record]:
    """The record is of what this changed."""
    changes, left_out = _add_up(records)
    done, conflicts = Record(str(root)), []
    removed: set[Path] = set()
    # Removals come first: they make room where a file became a folder, or a folder a file.
    for name, change in sorted(changes.items(), key=lambda item: item[1].old is not None):
        path = root / name
        try:
            now = _current(store, root, path, removed)
            if now == change.old:
                continue
            if now != change.new or now == UNKNOWN or not change.unbroken or path in unsaved:
                conflicts.append(name)
                continue
            if not dry_run:
                _put_back(store, root, path, change)
        except (OSError, zlib.error):
            conflicts.append(name)
            continue
        done.changes[name] = change.new, change.old
        if change.old is None:
            removed.add(path)
    result = RewindResult(
        restored=[shown(root, name) for name in sorted(done.changes)],
        conflicts=[shown(root, name) for name in sorted(conflicts)],
        left_out=_listed(root, left_out),
    )
    return result, done


def _current(store: Store, root: Path, path: Path, removed: set[Path]) -> Version:
    """What is at `path` once `removed` are gone, following no link."""
    for parent in reversed(path.relative_to(root).parents):
        if (folder := root / parent) in removed or not os.path.lexists(folder):
            return None
        if not stat.S_ISDIR(folder.lstat().st_mode):
            return UNKNOWN
    if path.is_dir() and not path.is_symlink():
        return None if _is_emptied(path, removed) else UNKNOWN
    return store.capture(path, ANY_SIZE, keep=False)


def _is_emptied(folder: Path, removed: set[Path]) -> bool:
    return all(
        each in removed or (each.is_dir() and not each.is_symlink() and _is_emptied(each, removed))
        for each in folder.iterdir()
    )


def _put_back(store: Store, root: Path, path: Path, change: Change) -> None:
    if change.old is None:
        path.unlink()
        with contextlib.suppress(OSError):  # at the first folder that is not empty
            while (path := path.parent) != root:
                path.rmdir()
        return
    content, mode = store.get(change.old), mode_of(change.old)
    path.parent.mkdir(parents=True, exist_ok=True)
    if change.new is None and path.is_dir():
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)
    draft = path.with_name(f".turngate-{uuid.uuid4().hex}")
    try:
        if stat.S_ISLNK(mode):
            os.symlink(content, draft)
        else:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(content)
                file.flush()
                os.fchmod(file.fileno(), stat.S_IMODE(mode))
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)

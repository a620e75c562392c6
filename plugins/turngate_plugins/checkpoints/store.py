"""The private store: a bare git repository for contents, with our own records beside them.

Loose objects are read and written here, not by git. So no attribute or filter can touch a byte,
and a file tool's change costs no process and needs no git.
"""

import contextlib
import hashlib
import json
import os
import stat
import tempfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from turngate.api import LeftOutReason

# "MODE:OBJECT" for a file or link, with all of the mode in octal. None if there is no such file.
Version = str | None
UNKNOWN = "?"  # equal to no version that a file can have


@dataclass
class Record:
    """What one call, one run of commands or one rewind changed. Names are relative to `root`."""

    root: str
    changes: dict[str, tuple[Version, Version]] = field(default_factory=dict)
    left_out: dict[str, LeftOutReason] = field(default_factory=dict)


def object_of(version: str) -> str:
    return version.partition(":")[2]


def mode_of(version: str) -> int:
    return int(version.partition(":")[0], 8)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.objects = folder / "objects"
        self.records = folder / "records"
        self.indexes = folder / "indexes"  # each workspace's last snapshot
        self.claims = folder / "claims"

    def create(self) -> None:
        if not (self.folder / "HEAD").exists():
            self.folder.mkdir(0o700, exist_ok=True)
            for part in self.objects, self.records, self.indexes, self.claims, self.folder / "refs":
                part.mkdir(0o700, exist_ok=True)
            write(self.folder / ".gitignore", b"*\n")  # it may lie in somebody's work tree
            write(self.folder / "HEAD", b"ref: refs/heads/none\n")

    def put(self, mode: int, content: bytes, keep: bool = True) -> str:
        blob = b"blob %d\0%b" % (len(content), content)
        name = hashlib.sha1(blob, usedforsecurity=False).hexdigest()
        if keep:
            path = self.objects / name[:2] / name[2:]
            try:
                os.utime(path)  # pruning spares what is fresh
            except FileNotFoundError:
                path.parent.mkdir(0o700, exist_ok=True)
                write(path, zlib.compress(blob, 1))
        return f"{mode:o}:{name}"

    def get(self, version: str) -> bytes:
        name = object_of(version)
        blob = zlib.decompress((self.objects / name[:2] / name[2:]).read_bytes())
        return blob.partition(b"\0")[2]

    def capture(self, path: str | Path, limit: int, keep: bool = True) -> Version:
        """The version that is there now. UNKNOWN for a folder, a device or too large a file."""
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                content = os.fsencode(os.readlink(path))
            elif stat.S_ISREG(status.st_mode) and status.st_size <= limit:
                with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                    content = file.read()
            else:
                return UNKNOWN
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return UNKNOWN
        return self.put(status.st_mode, content, keep)

    def save(self, checkpoint: str, record: Record) -> None:
        write(self.records / checkpoint, json.dumps(vars(record)).encode())

    def load(self, checkpoint: str) -> Record | None:
        with contextlib.suppress(FileNotFoundError):
            return Record(**json.loads((self.records / checkpoint).read_bytes()))
        return None

    def claim(self, path: str | Path, time_ns: int) -> None:
        """Tell all processes that a change to `path` is not of commands running since before."""
        marker = self.claims / digest(path)
        os.close(os.open(marker, os.O_WRONLY | os.O_CREAT, 0o600))
        os.utime(marker, ns=(time_ns, time_ns))

    def is_claimed(self, path: str | Path, since_ns: int) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return (self.claims / digest(path)).stat().st_mtime_ns > since_ns
        return False


def digest(path: str | Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:32]


def write(path: Path, data: bytes) -> None:
    """Readers see all of it or none."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, suffix=".draft")
    with open(descriptor, "wb") as file:
        file.write(data)
    os.replace(draft, path)

"""What the model last saw of each file, so that it cannot overwrite what it has not seen."""

import hashlib
from pathlib import Path


class Seen(dict[Path, bytes]):
    """Digests by path. A session's is `session.state(Seen)`."""


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()

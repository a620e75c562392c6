"""What passes on the shared socket before and after the wire. The relay imports it: keep it light.

A client sends one greeting, and gets one verdict. Each is a length and NUL-separated fields.
"""

import _socket
import os
import sys

LENGTH_BYTES = 4
MAX_GREETING_BYTES = 16 * 1024 * 1024  # more than a process's arguments and environment can be

# A greeting's first field. After ATTACH come the umask, the directory, the number of arguments,
# the arguments and the environment.
ATTACH, STATUS, STOP = b"attach", b"status", b"stop"
# A verdict is this, or else an exit status, the text for stdout, and the text for stderr.
WELCOME = [b"ok"]
# No message holds this byte. With an exit status after it, it tells a good end from a crash.
FAREWELL = b"\0"


def pack(fields: list[bytes]) -> bytes:
    body = b"\0".join(fields)
    return len(body).to_bytes(LENGTH_BYTES) + body


def unpack(body: bytes) -> list[bytes]:
    return body.split(b"\0")


def is_own_user(peer: _socket.socket) -> bool:
    """As the kernel has it. In both systems' structures, the uid is the second number."""
    if sys.platform == "linux":
        credentials = peer.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    else:
        credentials = peer.getsockopt(0, _socket.LOCAL_PEERCRED, 76)
    return int.from_bytes(credentials[4:8], sys.byteorder) == os.geteuid()

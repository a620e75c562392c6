"""`turngate daemon status|stop`. Neither starts one."""

import argparse

from turngate.cli.launch import find_home
from turngate.cli.logfile import log_path
from turngate.cli.shared import connecting
from turngate.cli.terminal import literal
from turngate.server import handshake
from turngate_protocol.errors import Code, TurngateError

PATIENCE_SECONDS = 70  # plugins get 30 s at a turn's end, and as long at a session's


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        choices=["status", "stop"],
        help="status exits 1 if none is running; stop cancels its turns, and waits for its end",
    )


def main(args: argparse.Namespace) -> int:
    stop = args.action == "stop"
    try:
        answer = _ask(handshake.STOP if stop else handshake.STATUS)
    except (connecting.Unreachable, OSError) as error:
        raise TurngateError(Code.INTERNAL_ERROR, f"The shared daemon: {error}") from error
    if answer is None:
        print("No shared daemon is running.", file=args.stdout)
        return 0 if stop else 1
    log = literal(str(log_path(find_home())))
    print("The shared daemon has stopped." if stop else f"{answer}log: {log}", file=args.stdout)
    return 0


def _ask(verb: bytes) -> str | None:
    if (link := connecting.connect(connecting.socket_path())) is None:
        return None
    try:
        link.settimeout(PATIENCE_SECONDS)
        if (verdict := connecting.greet(link, [verb])) is None:
            return None
        link.recv(1)  # after a stop, it closes only as the process ends
        return verdict[1].decode()
    finally:
        link.close()

"""`turngate serve`."""

import argparse
import os

from turngate.cli.startup import quick_imports, take_stdin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--framing",
        choices=["headers", "lines"],
        default="headers",
        help="Content-Length headers, as in LSP (default), or one JSON message a line",
    )


def main(args: argparse.Namespace) -> int:
    stdin = take_stdin()
    with quick_imports():
        import asyncio

        from turngate.cli.launch import find_home, make_launch
        from turngate.cli.logfile import serve_log
        from turngate.cli.trace import framing_for
        from turngate.kernel.loader import check_launch
        from turngate.server.transports import serve_stdio

    home, launch = find_home(), make_launch(args)
    with serve_log(home, launch):
        check_launch(home, launch)
        framing = framing_for(args, launch)
        stdout = os.dup(args.stdout.fileno())
        return asyncio.run(serve_stdio(home, launch, framing, stdin, stdout))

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

        from turngate.cli.launch import checked_launch
        from turngate.cli.trace import framing_for
        from turngate.server.transports import serve_stdio

    with checked_launch(args) as (home, launch):
        framing = framing_for(args, launch)
        stdout = os.dup(args.stdout.fileno())
        return asyncio.run(serve_stdio(home, launch, framing, stdin, stdout))

"""`turngate doctor`. The checks are imported late, so that `--help` is quick."""

import argparse


def main(args: argparse.Namespace) -> int:
    import asyncio

    from turngate.cli.checkup import report

    return asyncio.run(report(args))

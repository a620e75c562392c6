"""`turngate sessions`: its arguments. The work is imported late, so that `--help` is quick."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(profile="headless", patch=[])  # no turn runs, so no plugin is loaded
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    add = actions.add_parser("list", help="list or search sessions, newest first").add_argument
    add("words", metavar="WORD", nargs="*", help="each must be in the title or a message")
    add("--cwd", metavar="FOLDER", help="only the sessions of this workspace")
    add("--limit", metavar="N", type=_count, help="only the newest N")
    add("--json", action="store_true", help="print one JSON object a line")
    for name, summary in {
        "show": "print a session's conversation",
        "export": "print a whole session, as Markdown or JSON lines",
        "delete": "delete a session and its subagents",
    }.items():
        add = actions.add_parser(name, help=summary).add_argument
        add("id", metavar="ID", help="a session's id, or its first 4 or more characters")
        if name == "export":
            add("--format", choices=["markdown", "jsonl"], default="markdown")


def main(args: argparse.Namespace) -> int:
    import asyncio

    from turngate.cli.stored import perform

    asyncio.run(perform(args))
    return 0


def _count(value: str) -> int:
    if not value.isdecimal() or int(value) < 1:
        raise argparse.ArgumentTypeError("it must be a number from 1")
    return int(value)

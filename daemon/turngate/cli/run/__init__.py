"""`turngate run`: its arguments. The work is imported late, so that `--help` is quick."""

import argparse

from turngate.cli.startup import quick_imports


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "prompt",
        metavar="PROMPT",
        help="what to do; piped input is added to it, and - stands for stdin",
    )
    parser.add_argument(
        "--stdin", action="store_true", help="wait for piped input, however late it starts"
    )
    parser.add_argument(
        "--output-schema", metavar="FILE", help="answer in JSON that matches this JSON Schema"
    )
    parser.add_argument("--json", action="store_true", help="print one session event a line")
    earlier = parser.add_mutually_exclusive_group()
    earlier.add_argument("--resume", metavar="ID", type=_not_blank, help="go on with a session")
    earlier.add_argument(
        "--continue",
        dest="continue_newest",
        action="store_true",
        help="go on with this directory's newest session",
    )
    parser.add_argument("--shared", action="store_true", help="run it on your shared daemon")
    staying = parser.add_mutually_exclusive_group()  # the gate needs this process
    staying.add_argument(
        "--detach",
        action="store_true",
        help="with --shared: print the session's id, and leave the turn running",
    )
    staying.add_argument(
        "--until",
        metavar="COMMAND",
        type=_not_blank,
        help="keep the turn going until this shell command passes",
    )
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=_seconds, help="cancel the turn after this long"
    )
    parser.add_argument("--max-steps", metavar="N", type=int, help="the most model replies")
    parser.add_argument(
        "--max-continuations", metavar="N", type=int, help="how often a gate may send it back"
    )


def main(args: argparse.Namespace) -> int:
    with quick_imports():
        import asyncio
        import time

        from turngate.cli.run.inputs import read_prompt, read_schema
        from turngate.cli.run.one_turn import OneTurn
        from turngate_protocol.errors import Code, TurngateError

    if args.detach and not args.shared:
        message = "--detach needs --shared: only the shared daemon outlives this command."
        raise TurngateError(Code.INVALID_PARAMS, message)
    if args.detach and args.timeout:
        message = "--timeout cannot go with --detach: nothing would stay to cancel the turn."
        raise TurngateError(Code.INVALID_PARAMS, message)
    deadline = time.monotonic() + args.timeout if args.timeout else None
    schema = None if args.output_schema is None else read_schema(args.output_schema)
    turn = OneTurn(args, read_prompt(args.prompt, args.stdin, deadline), schema)
    return asyncio.run(turn.detach() if args.detach else turn.run(deadline))


def _seconds(value: str) -> float:
    try:
        if 0 < (seconds := float(value)) < float("inf"):
            return seconds
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{value!r} is not a number of seconds above 0")


def _not_blank(value: str) -> str:
    # An unset shell variable must not turn into a gate that always passes.
    if not value.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return value

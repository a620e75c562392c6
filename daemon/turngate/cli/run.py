"""`turngate run`: its arguments. The work is imported late, so that `--help` is quick."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompt", metavar="PROMPT", help="what to do; - reads it from stdin")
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
    parser.add_argument("--max-steps", metavar="N", type=int, help="the most model replies")
    parser.add_argument(
        "--max-continuations", metavar="N", type=int, help="how often a gate may send it back"
    )


def main(args: argparse.Namespace) -> int:
    import asyncio

    from turngate.cli.one_turn import OneTurn, read_prompt
    from turngate_protocol.errors import Code, TurngateError

    if args.detach and not args.shared:
        message = "--detach needs --shared: only the shared daemon outlives this command."
        raise TurngateError(Code.INVALID_PARAMS, message)
    try:
        prompt = read_prompt(args.prompt)
        if args.detach:
            return asyncio.run(OneTurn(args).detach(prompt))
        return asyncio.run(OneTurn(args).run(prompt))
    except KeyboardInterrupt:
        return 130


def _not_blank(value: str) -> str:
    # An unset shell variable must not turn into a gate that always passes.
    if not value.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return value

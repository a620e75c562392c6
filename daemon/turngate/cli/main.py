"""The `turngate` command. Each subcommand imports only what it needs."""

import io
import os
import sys

import turngate

TYPE_CHECKING = False  # `attach` has no time to import typing, or argparse
if TYPE_CHECKING:
    import argparse

    from turngate_protocol.errors import TurngateError

# A command's module has `main(args)`, except for `attach`, and may have `add_arguments(parser)`.
COMMANDS = {
    "serve": "a private daemon on stdin and stdout",
    "attach": "the same, relayed to your shared daemon, which starts if need be",
    "acp": "an Agent Client Protocol agent on stdin and stdout, for Zed and others",
    "daemon": "show or stop the shared daemon",
    "run": "run one turn, and print the answer",
    "sessions": "list, search, show, export or delete stored sessions",
    "config": "show the plugin rows, and the layer that set each",
    "doctor": "check the set-up, with one tiny request to the model, and say how to mend it",
    "install": "install an editor's plugin",
    "schema": "print the JSON Schema of the protocol",
    "trust": "review this workspace's configuration, and let it apply",
}
LAUNCHING = {"serve", "attach", "run", "acp", "config", "doctor"}
TRACEABLE = {"serve", "attach", "run", "acp"}
PRESETS = ["read-only", "ask", "workspace-write", "full-access"]


def main() -> int:
    name = sys.argv[1] if sys.argv[1:] else ""
    if name == "attach" and sys.argv[2:3] not in (["-h"], ["--help"]):
        from turngate.cli.shared.relay import relay

        return relay(sys.argv[1:])
    args = make_parser(name).parse_args()
    args.stdout = _take_stdout()
    try:
        with args.stdout:  # a client may end us once this closes, so errors are printed before
            return _run(args)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 1


def _run(args: "argparse.Namespace") -> int:
    from turngate_protocol.errors import TurngateError

    try:
        status: int = args.main(args)
        return status
    except TurngateError as error:
        from turngate.cli.terminal import prose

        print(f"turngate: {prose(str(error))}", file=sys.stderr, flush=True)
        return exit_status(error)


def exit_status(error: "TurngateError") -> int:
    from turngate_protocol.errors import Code

    usage = (Code.CONFIGURATION, Code.UNKNOWN_SESSION, Code.IN_USE, Code.INVALID_PARAMS)
    return 2 if error.code in usage else 1


def make_parser(chosen: str) -> "argparse.ArgumentParser":
    """It knows the arguments of the chosen command only."""
    import argparse
    import importlib

    parser = argparse.ArgumentParser(
        prog="turngate", description="A coding agent that editors and scripts drive and gate."
    )
    parser.add_argument("--version", action="version", version=f"turngate {turngate.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = importlib.import_module(f"turngate.cli.{name}")
            command.set_defaults(main=getattr(module, "main", None))
            if hasattr(module, "add_arguments"):
                module.add_arguments(command)
            if name in LAUNCHING:
                _add_launch_flags(command, "headless" if name == "run" else "editor")
            if name in TRACEABLE:
                command.add_argument(
                    "--trace", metavar="FILE", help="append every message to it, as JSON lines"
                )
    return parser


def _add_launch_flags(command: "argparse.ArgumentParser", profile: str) -> None:
    add = command.add_argument_group("configuration").add_argument
    add("--profile", metavar="NAME", default=profile, help=f"the plugin rows (default: {profile})")
    add("--patch", metavar="FILE", action="append", default=[], help="change them; repeatable")
    add("--model", metavar="PROVIDER/MODEL", help="such as ollama/qwen3")
    add("--base-url", metavar="URL", help="the model's server")
    add("--permissions", metavar="PRESET", choices=PRESETS, help=", ".join(PRESETS))


def _take_stdout() -> io.TextIOWrapper:
    """Whatever a plugin or a child prints from now on goes to stderr."""
    private = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return open(private, "w", encoding="utf-8", errors="replace")

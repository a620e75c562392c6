"""`turngate trust`: shows what this workspace would run, and records the user's consent."""

import argparse
import os
import sys
from pathlib import Path

from turngate.cli.launch import find_home
from turngate.cli.terminal import BOLD, Screen, literal
from turngate.kernel.trust import WorkspaceConfig, config_path
from turngate_protocol.errors import Code, ConfigurationError, TurngateError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="trust it without being asked")


def main(args: argparse.Namespace) -> int:
    home, config = find_home(), WorkspaceConfig.read(Path.cwd())
    screen, path = Screen(args.stdout), literal(str(config_path(config.workspace)))
    if not config.exists:
        screen.write(f"There is no {path}, and so nothing to trust.")
        return 0
    if config.problem:
        raise ConfigurationError(config.problem)
    for file, source in config.files.items():
        _show(screen, file, source)
    if config.needs_trust(home):
        if not (args.yes or _agrees()):
            screen.write(f"{path} stays ignored.")
            return 1
        config.trust(home)  # what was shown, even if the files have changed since
    screen.write(f"{path} is trusted, until it or a plugin file that it names changes.")
    return 0


def _show(screen: Screen, file: Path, source: bytes | None) -> None:
    """Behind a margin, which tells a file's words from our own."""
    screen.write(literal(f"{file}{' (no such file)' if source is None else ''}"), BOLD)
    for line in (source or b"").splitlines():
        screen.write(f"  | {literal(line.decode('utf-8', errors='backslashreplace'))}")


def _agrees() -> bool:
    if not os.isatty(0):
        message = "There is no terminal to ask on. To trust these files, add --yes."
        raise TurngateError(Code.INVALID_PARAMS, message)
    question = "These files can run any code as you, and change the agent's permissions."
    Screen(sys.stderr).write(f"{question} Trust them? [y/N] ", BOLD, end="")
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")

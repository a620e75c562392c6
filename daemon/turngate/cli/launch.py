"""Turns this process's environment, directory and flags into a home and a launch."""

import argparse
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from turngate.cli.shared.connecting import socket_folder
from turngate.cli.startup import quick_imports
from turngate.kernel.launch import Home, Launch
from turngate_protocol.base import Json

# The row and the key that each flag sets.
_FLAGS = {
    "model": ("model", "default"),
    "base_url": ("model", "baseUrl"),
    "permissions": ("permissions", "preset"),
    "max_steps": ("limits", "maxSteps"),
    "max_continuations": ("limits", "maxContinuations"),
}


def find_home() -> Home:
    sockets = Path(socket_folder()).resolve()
    if folder := os.environ.get("TURNGATE_HOME"):
        return Home(config=Path(folder).resolve(), state=Path(folder).resolve(), sockets=sockets)
    import platformdirs

    return Home(
        config=platformdirs.user_config_path("turngate").resolve(),
        state=platformdirs.user_state_path("turngate").resolve(),
        sockets=sockets,
    )


def make_launch(args: argparse.Namespace) -> Launch:
    return launch_from(args, Path.cwd(), dict(os.environ))


def launch_from(args: argparse.Namespace, cwd: Path, env: dict[str, str]) -> Launch:
    flags: list[Json] = [
        {"id": row, "config": {key: value}}
        for flag, (row, key) in _FLAGS.items()
        if (value := getattr(args, flag, None)) is not None
    ]
    patches = tuple(cwd / patch for patch in args.patch)
    return Launch(env, cwd, args.profile, patches, tuple(flags))


@contextlib.contextmanager
def checked_launch(args: argparse.Namespace) -> Iterator[tuple[Home, Launch]]:
    """For a command that serves a client: its log is open, and its configuration is sound."""
    from turngate.cli.logfile import serve_log
    from turngate.kernel.loader import check_launch

    home, launch = find_home(), make_launch(args)
    with serve_log(home, launch):
        with quick_imports():  # of the plugins
            check_launch(home, launch)
        yield home, launch

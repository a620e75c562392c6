"""In the shared daemon: reads a client's command line as its own process would have."""

import contextlib
import functools
import io
from pathlib import Path

from turngate.cli import secrets
from turngate.cli.launch import launch_from
from turngate.cli.main import exit_status, make_parser
from turngate.cli.terminal import prose
from turngate.cli.trace import framing_for
from turngate.kernel.launch import Home, Launch
from turngate.kernel.loader import check_launch
from turngate.server.shared import Dismissal
from turngate_protocol.errors import TurngateError
from turngate_protocol.framing import Framing

_parser = functools.cache(make_parser)


class Admission:
    def __init__(self, home: Home) -> None:
        self._home = home

    def __call__(self, argv: list[str], cwd: Path, env: dict[str, str]) -> tuple[Launch, Framing]:
        secrets.remember(env)
        stdout, stderr = io.StringIO(), io.StringIO()
        try:
            with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
                args = _parser(argv[0]).parse_args(argv)
            launch = launch_from(args, cwd, env)
            check_launch(self._home, launch)
            return launch, framing_for(args, launch)
        except SystemExit as end:
            raise Dismissal(int(end.code or 0), stdout.getvalue(), stderr.getvalue()) from None
        except TurngateError as error:
            raise Dismissal(exit_status(error), stderr=f"turngate: {prose(str(error))}\n") from None

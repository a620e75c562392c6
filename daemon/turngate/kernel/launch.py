"""What a plugin tree is built from. One process serves many of these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from turngate.kernel.context import Service
from turngate_protocol.base import Json


@dataclass(frozen=True)
class Home:
    """Where the user's configuration and Turngate's state are.

    Whoever reaches the shared daemons' `sockets` can run anything, so a sandbox hides that folder.
    It may not exist yet.
    """

    config: Path
    state: Path
    sockets: Path | None = None


@dataclass(frozen=True)
class Launch:
    """One client's environment, directory and flags. `flags` is the last layer of changes."""

    env: Mapping[str, str] = field(repr=False)
    cwd: Path
    profile: str = "editor"
    patches: tuple[Path, ...] = ()
    flags: tuple[Json, ...] = ()

    @cached_property
    def identity(self) -> str:
        return repr((sorted(self.env.items()), self.cwd, self.profile, self.patches, self.flags))


@dataclass(frozen=True)
class Setup:
    """`sources` are the configuration and plugin files of the tree, whether or not they exist."""

    home: Home
    launch: Launch
    workspace: Path
    sources: frozenset[Path]


SETUP = Service[Setup]("setup")  # always there: it needs no `inject`
